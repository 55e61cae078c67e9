"""Mass that chains reach by one default kernel, and not by the others."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from stepping import evaluator

import ptmpi
from ptmpi.adapt.densities import fit_cold_rung, fit_rung, prior_rung
from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.density.base import WeightedSample
from ptmpi.kernels.base import Kernel, Proposal
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.target import Target
from ptmpi.tempering.segment import advance
from ptmpi.tempering.tuning import Tuning

CHAINS = 512


def after_steps(model, latent, steps, moves=None):
    """The problem, the rung and the segment of chains that are tuned to where they start."""
    problem = Problem(model, Settings(seed=1, walkers=CHAINS, moves=moves))
    walkers = Target(model, evaluator(model))(latent).reshape(1, -1)
    rung = replace(prior_rung(problem, latent), beta=1.0, weights=problem.kernel_set.first_weights)
    rung, _ = fit_rung(problem, rung, WeightedSample.of(walkers), 1, np.random.default_rng(0))
    segment = advance(problem, Tuning(rung, 1, steps), walkers, 0, steps, evaluator(model))
    return problem, rung, segment


def test_redrawing_one_parameter_reaches_its_other_peak():
    def log_likelihood(x):
        first = np.logaddexp(
            stats.norm.logpdf(x[:, 0], -1, 1e-3), stats.norm.logpdf(x[:, 0], 1, 0.1)
        )
        return first + stats.norm.logpdf(x[:, 1], 0, 1e-3) + 5 * (x[:, 0] > 0)

    model = ptmpi.Model(log_likelihood, {"a": stats.norm(), "b": stats.norm()}, vectorized=True)
    start = np.random.default_rng(0).normal([-1, 0], 1e-3, (CHAINS, 2))

    def crossed(moves):
        return (after_steps(model, start, 200, moves)[2].walkers.points[..., 0] > 0).mean()

    assert crossed(None) > 0.03
    assert crossed([name for name in POLICY.kernels if name != "redraw"]) == 0


def test_differences_of_quantiles_run_along_a_fixed_sum_of_uniform_parameters():
    model = ptmpi.Model(
        lambda x: stats.norm.logpdf(x.sum(axis=1), 1, 1e-5), dict.fromkeys("abcd", (0, 1)), True
    )
    start = np.random.default_rng(0).dirichlet(np.ones(4), CHAINS)

    def moved(moves):
        end = after_steps(model, model.to_latent(start), 200, moves)[2].walkers.points[0]
        return np.square(end - start).mean() / (2 * start.var())  # 1 for independent draws

    assert moved(None) > 0.1
    assert moved([name for name in POLICY.kernels if name != "quantile"]) < 0.02


@pytest.mark.parametrize("off", [None, "block", "factors"])
def test_blocks_change_their_peaks_one_at_a_time_where_whole_draws_fail(off, monkeypatch):
    """Twelve pairs, each in one of two peaks. The fit is to draws that are twice too wide."""
    rng, peaks = np.random.default_rng(0), np.array([[-1.0, 0.6], [1, -0.6]])

    def log_likelihood(x):
        terms = stats.norm.logpdf(x.reshape(-1, 12, 1, 2), peaks, 0.01).sum(axis=-1)
        return np.logaddexp.reduce(terms, axis=-1).sum(axis=-1)

    def draws(count, width):
        return rng.normal(peaks[rng.integers(2, size=(count, 12))], width).reshape(count, -1)

    monkeypatch.setattr(POLICY, "factors", off != "factors")
    model = ptmpi.Model(log_likelihood, {f"x{n}": stats.norm() for n in range(24)}, True)
    moves = {"mixture": 1} | ({} if off == "block" else {"block": 2})
    problem = Problem(model, Settings(seed=1, walkers=CHAINS, moves=moves))
    target, start = Target(model, evaluator(model)), draws(CHAINS, 0.01)
    pool = WeightedSample.of(target(draws(2000, 0.02)), np.ones(2000))
    rung = replace(prior_rung(problem, start), beta=1.0, weights=problem.kernel_set.first_weights)
    monkeypatch.setattr(POLICY, "transport_maps", False)
    tuning = Tuning(fit_cold_rung(problem, rung, pool, None, rng, 1), 1, 30)
    end = advance(problem, tuning, target(start).reshape(1, -1), 0, 30, evaluator(model)).walkers
    changed = (end.latent * start < 0).mean()
    assert changed > 0.15 if off is None else changed < 0.03


@pytest.mark.parametrize("is_on", [True, False])
def test_the_discrete_walk_reaches_rare_values_that_are_allowed_only_together(monkeypatch, is_on):
    monkeypatch.setattr(POLICY, "discrete_walk", is_on)
    priors = dict.fromkeys("abc", stats.bernoulli(0.001))

    def log_likelihood(x):
        return np.where(x.std(axis=1) > 0, -np.inf, 3 * np.log(999) * x[:, 0])

    model = ptmpi.Model(log_likelihood, priors, vectorized=True)
    start = np.minimum(np.random.default_rng(0).normal(size=(CHAINS, 3)), 3)
    share = after_steps(model, start, 200)[2].walkers.points.mean()
    assert share == pytest.approx(0.5 * is_on, abs=0.1)


class Jitter(Kernel):
    """Draws from the prior, but keeps the switch as it is."""

    def propose(self, context, random):
        latent = random.normal(2)
        latent[..., 0] = np.copysign(latent[..., 0], context.latent[..., 0])
        log_prior = context.space.log_prior
        return Proposal(latent, log_prior(context.latent) - log_prior(latent))


def test_steps_within_a_discrete_value_count_as_no_progress():
    priors = {"switch": stats.bernoulli(0.5), "x": stats.norm()}
    model = ptmpi.Model(lambda x: 0 * x[:, 0], priors, vectorized=True)
    start = np.random.default_rng(0).normal(size=(CHAINS, 2))

    problem, rung, segment = after_steps(model, start, 8, {Jitter(): 1, "mixture": 2})
    jumps = adapt_kernels(problem, rung, segment.trace.counts, slice(None)).squared_jumps
    assert jumps[0, :2] == pytest.approx([0, 1.5], abs=0.2)
    assert jumps[1, :2] == pytest.approx([1.5, 1.5], abs=0.4)


def test_such_steps_add_nothing_to_the_effective_size():
    """The switch flips only by rare draws from its prior, while its latent value never rests."""
    priors = {"switch": stats.bernoulli(0.5), "x": stats.norm()}
    model = ptmpi.Model(lambda x: 0 * x[:, 0], priors, vectorized=True)
    moves = {Jitter(): 0.96, "redraw": 0.04}
    result = ptmpi.sample(model, moves=moves, rungs=1, walkers=256, seed=1, progress=False)
    # It is redrawn at 2% of the steps, so its draws are worth 1 in 2 / 0.02 - 1.
    assert 0.2 / 99 < result.ess / result.evaluations < 1.3 / 99
