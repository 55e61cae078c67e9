"""The SMC's extrapolation under a quadratic, against posteriors whose evidence is known."""

from dataclasses import replace

import numpy as np
import pytest
from exact import shapes
from scipy import stats
from stepping import evaluator, run_until

import ptmpi
from ptmpi.density.base import WeightedSample
from ptmpi.density.quadratic import Quadratic
from ptmpi.phases import extrapolation
from ptmpi.phases.state import SMC
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.target import Target

DRAWS, WIDTH = 512, 0.01


def at_the_prior(log_likelihood, priors):
    model, rng = ptmpi.Model(log_likelihood, priors, vectorized=True), np.random.default_rng(0)
    tools = Tools(Problem(model, Settings(seed=0)), Target(model, evaluator(model)), rng)
    return tools, tools.target(model.space.draw(rng, 1000))


def stages_from_the_prior(log_likelihood, priors, fitted_to=None):
    """From beta = 1e-5, under a quadratic through the values at prior draws."""
    tools, states = at_the_prior(log_likelihood, priors)
    model = tools.problem.model
    states = replace(states, log_likelihood=(fitted_to or log_likelihood)(states.points))
    quadratic = Quadratic.fit(WeightedSample.of(states), 1e-5, model.space, model.bounded)
    return list(extrapolation.stages(tools, quadratic, 1e-5, DRAWS))


def normal(x):
    return -np.square((x - 0.3) / WIDTH).sum(axis=1) / 2


@pytest.mark.parametrize("prior", [stats.norm(), stats.uniform(-3, 6)])
def test_each_stage_has_the_evidence_of_its_beta(prior):
    stages = stages_from_the_prior(normal, dict.fromkeys("abc", prior))
    assert stages[-1].beta == 1
    grid, step = np.linspace(-9, 9, 20_001, retstep=True)
    for stage in stages:
        each = prior.pdf(grid) @ np.exp(stage.beta * normal(grid[:, None])) * step
        assert stage.holds
        assert stage.log_evidence == pytest.approx(3 * np.log(each), abs=4 / np.sqrt(DRAWS))


@pytest.mark.parametrize(
    ("log_likelihood", "is_quadratic"),
    [
        (normal, True),
        (lambda x: normal(x) + 10 * x[:, 1] ** 3, False),
        (lambda x: np.maximum(normal(x), normal(-x)), False),
        (lambda x: np.where(np.abs(x[:, 0]) > 0.5, normal(x), -np.inf), False),
    ],
)
def test_third_differences_tell_a_quadratic_under_any_mix_of_priors(log_likelihood, is_quadratic):
    tools, states = at_the_prior(log_likelihood, {"a": stats.norm(), "b": (-3, 3), "c": (0, 1)})
    states = states[np.isfinite(states.log_likelihood)]
    assert extrapolation.seems_quadratic(tools, states, 0.01) == is_quadratic


def test_no_stage_is_tried_at_which_the_quadratics_own_error_would_matter():
    stages = stages_from_the_prior(
        lambda x: normal(x) + 70 * np.sin(99 * x[:, 0]), dict.fromkeys("abc", stats.norm())
    )
    assert 0.5 / 50 / 4 < stages[-1].beta < 0.5 / 50


def test_a_stage_has_a_whole_covariance_though_it_has_fewer_draws_than_parameters():
    tools, states = at_the_prior(normal, {f"x{n}": stats.norm() for n in range(20)})
    quadratic = Quadratic.fit(WeightedSample.of(states), 0, tools.space, np.zeros(20, bool))
    (stage,) = extrapolation.stages(tools, quadratic, 0.5, count=4)
    assert np.linalg.matrix_rank(stage.mixture.roots[0]) == 20


def test_a_stage_fails_at_a_spike_that_the_quadratic_never_saw():
    def with_a_spike(x):
        return np.logaddexp(normal(x), 50 + 25 * normal(x))

    stages = stages_from_the_prior(with_a_spike, dict.fromkeys("abc", stats.norm()), normal)
    assert stages[0].holds
    assert not stages[-1].holds


def test_it_takes_a_normal_to_the_posterior_in_under_half_of_the_calls(monkeypatch):
    rng, dim = np.random.default_rng(0), POLICY.extrapolation_dim
    part = shapes.placed(shapes.normal(dim), np.ones(dim), np.geomspace(0.01, 0.5, dim), rng)
    exact = shapes.boxed([part], [1], dim, mass=1.0)
    problem = Problem(exact.model(), Settings(seed=0))
    state = run_until(problem, lambda each: not isinstance(each.phase, SMC))
    fall = exact.log_likelihood(np.ones((1, dim))) - state.cold.log_likelihood
    assert fall.mean() == pytest.approx(dim / 2, abs=4 * np.sqrt(dim / 2 / len(fall)))
    monkeypatch.setattr(POLICY, "extrapolation_dim", np.inf)
    other = run_until(problem, lambda each: each.evaluations > 2 * state.evaluations)
    assert other.tuning.cold.beta < 1
