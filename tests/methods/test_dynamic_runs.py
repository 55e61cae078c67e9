"""Whole runs with method="dynamic-temperature". The benchmark repeats them at ess=50,000."""

from functools import cache

import numpy as np
import pytest
from jobs import slow
from scipy import stats

import ptmpi
from ptmpi.methods.flux import Flux


def gaussian(x):
    return -0.5 * np.square(x).sum(axis=1)


def laplace(x):
    return -np.sqrt(2) * np.abs(x).sum(axis=1)


def informed(x):
    """With a normal prior of variance two, the posterior has a width of one."""
    return gaussian(x) / 2


@cache
def run(function, dim, **keywords):
    prior = stats.norm(0, np.sqrt(2)) if function is informed else (-30, 30)
    model = ptmpi.Model(function, {f"x{n}": prior for n in range(dim)}, vectorized=True)
    return ptmpi.sample(model, method="dynamic-temperature", seed=1, progress=False, **keywords)


def check(result, name):
    return next(each for each in result.checks if each.name == name)


def assert_unit_widths(result):
    # Four standard errors of a Laplace's width, which is the less certain.
    np.testing.assert_allclose(result.samples.std(axis=0), 1, atol=4.5 / np.sqrt(result.ess))


@pytest.mark.parametrize("function", [gaussian, slow(informed), slow(laplace)])
def test_flux_undoes_a_fixed_boost(function):
    result = run(function, 5, reweighting="flux", boost=5, ess=5000)
    assert result.converged
    assert_unit_widths(result)
    points, weights = result.weighted()
    assert points[weights > 0].std() > 1.3
    assert np.sqrt(weights @ points**2).mean() == pytest.approx(1, abs=0.03)
    assert "approximate" in result.summary()
    assert result.log_evidence is None
    assert result.record.outcome.history[-1].boost == pytest.approx(5)
    assert set(result.record.outcome.acceptance) == {"dream"}


def test_samples_carry_their_own_likelihoods():
    result = run(gaussian, 5, reweighting="flux", boost=5, ess=5000)
    np.testing.assert_allclose(result.log_likelihood, gaussian(result.samples))


def test_published_recursion_leaves_widths_too_large_and_says_so():
    result = run(gaussian, 5, reweighting="published", boost=5)
    points, weights = result.weighted()
    assert 1.25 < result.samples.std() < points[weights > 0].std() - 0.04
    assert "too wide" in result.record.outcome.approximation
    assert result.record.outcome.recursion[-1] < 1e-3


@pytest.mark.parametrize(
    ("function", "boost"), [(gaussian, None), slow(gaussian, 5), slow(laplace, 5)]
)
def test_exact_finish_gives_the_posterior_and_evidence(function, boost):
    result = run(function, 5, boost=boost, ess=5000)
    assert result.converged
    assert check(result, "exact finish").passed
    assert not result.record.outcome.approximation
    assert_unit_widths(result)
    volume = np.sqrt(2 * np.pi) if function is gaussian else np.sqrt(2)
    assert abs(result.log_evidence - 5 * np.log(volume / 60)) < 4 * result.log_evidence_error


def test_finish_that_moves_the_answer_ends_the_run_unconverged(monkeypatch):
    monkeypatch.setattr(Flux, "weights", lambda flux: (np.ones(len(flux.visits)), (0.0,)))
    result = run.__wrapped__(gaussian, 5, boost=5)
    assert [each.name for each in result.checks if each.passed is False] == ["exact finish"]
    assert result.evaluations < 1_000_000
    assert_unit_widths(result)


@pytest.mark.slow
def test_collapsed_weights_end_the_run_unconverged():
    result = run(laplace, 15, reweighting="flux", boost=20)
    assert not result.converged
    assert "collapsed" in check(result, "boost weights").finding
    assert result.evaluations < 3_000_000


def test_multiplier_raises_the_boost_towards_a_higher_target():
    result = run(gaussian, 3, reweighting="flux", target_acceptance=0.6)
    history = result.record.outcome.history
    assert history[-1].boost > 1.5
    # Over all the rounds at that boost, as one round's rate scatters by 0.02.
    assert np.mean([each.acceptance for each in history if each.boost == history[-1].boost]) > 0.52
    assert_unit_widths(result)


def test_named_moves_are_the_boosted_ones():
    result = run(gaussian, 3, reweighting="flux", boost=3, moves=("stretch", "snooker"))
    assert set(result.record.outcome.acceptance) == {"stretch", "snooker"}
    assert_unit_widths(result)


def test_run_cut_short_of_its_finish_is_not_converged():
    whole = run(gaussian, 5, boost=5, ess=5000)
    boosted = [each.evaluations for each in whole.record.outcome.history if each.boost > 4.9]
    result = run(gaussian, 5, boost=5, ess=5000, max_evaluations=boosted[-1] - 1000)
    assert check(result, "exact finish").passed is False
    assert result.record.outcome.approximation
    assert len(result.samples)
