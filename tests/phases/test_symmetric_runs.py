"""Whole runs on a posterior with six copies of one peak, and three of a peak where two coincide."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from exact.tools import log_normal
from jobs import fingerprint
from scipy import stats

import ptmpi

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOLERANCE, WIDTH = 4.5, 0.15
APART, PAIRED = np.array([-4.0, 0, 3]), np.array([-7.0, 6, 6])
PEAKS = np.array([*permutations(APART), *sorted(set(permutations(PAIRED)))])
WEIGHTS = np.repeat([0.76 / 6, 0.24 / 3], [6, 3])
LOG_EVIDENCE = -4 * np.log(20)


def log_terms(x):
    return np.log(WEIGHTS) + log_normal(x[:, None, 1:], PEAKS, WIDTH).sum(axis=-1)


def log_likelihood(x):
    return np.logaddexp.reduce(log_terms(x), axis=1) + log_normal(x[:, 0], 1, 0.5)


MODEL = ptmpi.Model(
    log_likelihood,
    dict.fromkeys(["offset", "a", "b", "c"], (-10, 10)),
    vectorized=True,
    derived={"gap": lambda x: x[:, 1] - x[:, 2]},
)


def run(**keywords):
    return ptmpi.sample(MODEL, **{"seed": 0, "progress": False} | keywords)


@cache
def default_run():
    return run()


def used_a_symmetry(result):
    return result.record.outcome.has_symmetry


def assert_follows_the_posterior(points, weights, ess):
    peak = log_terms(points).argmax(axis=1)
    shares = np.bincount(peak, weights, len(PEAKS)) / weights.sum()
    assert (np.abs(shares - WEIGHTS) < TOLERANCE * np.sqrt(WEIGHTS * (1 - WEIGHTS) / ess)).all()
    scores = np.column_stack([(points[:, 0] - 1) / 0.5, (points[:, 1:] - PEAKS[peak]) / WIDTH])
    levels = np.array([0.05, 0.5, 0.95])
    below = np.average(scores[..., None] < stats.norm.ppf(levels), axis=0, weights=weights)
    assert (np.abs(below - levels) < TOLERANCE * np.sqrt(levels * (1 - levels) / ess)).all()


def assert_right(result):
    assert result.converged, result.summary()
    assert used_a_symmetry(result)
    assert_follows_the_posterior(result.samples, np.ones(len(result.samples)), result.ess)
    assert_follows_the_posterior(*result.weighted(), result.ess)


def test_the_draws_the_weighted_points_and_the_evidence_are_of_every_copy():
    result = default_run()
    assert_right(result)
    assert result.log_evidence_error < 0.03
    assert abs(result.log_evidence - LOG_EVIDENCE) < TOLERANCE * result.log_evidence_error


@pytest.mark.slow
def test_the_ladders_evidence_is_of_every_copy():
    outcome = run(ess=15_000).record.outcome  # long enough for the hot rungs to give an evidence
    gap = abs(outcome.ladder_log_evidence - LOG_EVIDENCE)
    assert gap < TOLERANCE * outcome.ladder_log_evidence_error


def test_each_distinct_copy_is_one_mode_with_its_weight():
    result = default_run()
    peak = log_terms(result.samples).argmax(axis=1)
    assert len(result.modes) == len(PEAKS)
    for mode in result.modes:
        (own,) = set(peak[result.mode_numbers == mode.number])
        assert mode.weight == pytest.approx(WEIGHTS[own], abs=TOLERANCE * mode.weight_error)


def test_values_belong_to_the_draws_as_reordered():
    result = default_run()
    np.testing.assert_array_equal(
        result.derived["gap"], result.samples[:, 1] - result.samples[:, 2]
    )
    np.testing.assert_allclose(result.log_likelihood, log_likelihood(result.samples), atol=1e-9)
    best = result.best_fit
    assert best.log_likelihood == pytest.approx(log_likelihood(best.point[None])[0])


@pytest.mark.slow
def test_a_run_stopped_in_each_phase_equals_an_unbroken_one(output):
    whole = default_run()
    for event in whole.record.outcome.events[1:]:
        assert not run(output=output, max_evaluations=event.evaluations + 3000).converged
    assert fingerprint(run(output=output)) == fingerprint(whole)


@pytest.mark.slow
def test_dynamic_temperature_gives_every_copy_too():
    assert_right(run(method="dynamic-temperature", boost=2))


def test_two_sets_of_components_are_both_sampled_rightly():
    def pairs(x):
        return -np.square(np.sort(x.reshape(-1, 2, 2)) - [[-3, 2], [-1, 5]]).sum(axis=(1, 2)) / 0.08

    model = ptmpi.Model(pairs, dict.fromkeys("abcd", (-10, 10)), vectorized=True)
    result = ptmpi.sample(model, seed=0, progress=False)
    assert result.converged
    copy = (result.samples[:, ::2] < result.samples[:, 1::2]) @ [1, 2]
    error = np.sqrt(0.25 * 0.75 / result.ess)
    assert np.bincount(copy) / len(copy) == pytest.approx([0.25] * 4, abs=TOLERANCE * error)
    assert len(result.modes) == 4
    exact = np.log(4 * (2 * np.pi * 0.04) ** 2 / 20**4)
    assert abs(result.log_evidence - exact) < TOLERANCE * result.log_evidence_error
