"""Both estimators on exact draws, where the evidence is known in closed form."""

import numpy as np
import pytest
from scipy import stats

from ptmpi.estimate.bridge import bridge_estimate, bridge_terms, iterated_log_evidence
from ptmpi.estimate.mbar import reweight

DIM, PRECISION, WALKERS, REPEATS = 4, 400, 64, 200
BETAS = np.append(np.geomspace(1, 2e-3, 7), 0)
LOG_EVIDENCE = 7.5  # for the bridge


def exact_normalisers(betas):
    """For a standard normal prior and log L = -PRECISION |x|^2 / 2."""
    return -DIM / 2 * np.log1p(PRECISION * betas)


def ladder_draws(betas, steps, rng):
    radii = rng.chisquare(DIM, (steps, len(betas), WALKERS)) / (1 + PRECISION * betas[:, None])
    return -PRECISION * radii / 2


def error_of(influence):
    return influence.std(ddof=1) / np.sqrt(len(influence))


def assert_standard_normal(scores):
    count = len(scores)
    assert abs(np.mean(scores)) < 4 / np.sqrt(count)
    assert abs(np.std(scores) - 1) < 4 / np.sqrt(2 * count)
    assert abs(np.mean(np.abs(scores) < 1) - 0.683) < 4 * np.sqrt(0.683 * 0.317 / count)


def test_recursion_finds_every_rungs_normaliser():
    found = reweight(BETAS, ladder_draws(BETAS, 100, np.random.default_rng(0)))
    error = error_of(found.influence)
    assert error < 0.05
    assert found.log_normalisers == pytest.approx(exact_normalisers(BETAS), abs=4 * error)
    assert found.changes[-1] < 1e-4
    assert found.unbridged == 0


@pytest.mark.parametrize("repeats", [1, 5], ids=["independent", "each draw held for five steps"])
def test_recursions_error_covers_the_truth(repeats):
    rng, truth = np.random.default_rng(1), exact_normalisers(BETAS)[0]
    fits = [reweight(BETAS, ladder_draws(BETAS, 3, rng).repeat(repeats, 0)) for _ in range(REPEATS)]
    assert_standard_normal([(f.log_normalisers[0] - truth) / error_of(f.influence) for f in fits])


def test_hot_points_are_weighted_to_the_posterior():
    values = ladder_draws(BETAS, 100, np.random.default_rng(2))
    weights = reweight(BETAS, values).cold_weights
    inner = -2 * values * (1 + PRECISION) / PRECISION < stats.chi2.median(DIM)
    assert weights.sum() == pytest.approx(1)
    assert weights[:, 1:].sum() > 0.2
    assert weights[inner].sum() == pytest.approx(0.5, abs=4 * 0.5 * np.linalg.norm(weights))


def test_a_constant_shifts_the_evidence_by_itself():
    values = ladder_draws(BETAS, 5, np.random.default_rng(3))
    shift = reweight(BETAS, values - 1e9).log_normalisers - reweight(BETAS, values).log_normalisers
    assert shift == pytest.approx(-1e9 * BETAS, abs=1e-4)


def test_rungs_that_do_not_overlap_own_up_to_it():
    betas, rng = np.array([1.0, 0]), np.random.default_rng(4)
    values = -1e6 * rng.chisquare(DIM, (2, 2, WALKERS)) / (1 + 1e6 * betas[:, None]) / 2
    found = reweight(betas, values)
    assert 10 < abs(found.log_normalisers[0] + DIM / 2 * np.log1p(1e6)) < 2 * found.unbridged


def log_weights(width, rng, steps=40):
    """At proposals from a normal of this width, and at draws from a standard normal posterior."""
    points = np.array([width, 1])[:, None, None] * rng.standard_normal((2, steps, WALKERS))
    return LOG_EVIDENCE - points**2 / 2 + (points / width) ** 2 / 2 + np.log(width)


@pytest.mark.parametrize(
    ("width", "miss"),
    [(2, 0), (2, 2.5), (0.4, 0)],
    ids=["wide", "poor guess", "weights of infinite variance"],
)
def test_bridges_error_covers_the_truth(width, miss):
    rng, guess, scores = np.random.default_rng(5), LOG_EVIDENCE + miss, []
    for _ in range(REPEATS):
        sums = bridge_terms(*log_weights(width, rng), guess).sum(axis=1)
        value, influence = bridge_estimate(sums, guess)
        scores.append((value - LOG_EVIDENCE) / error_of(influence))
    assert_standard_normal(scores)


def test_bridge_counts_proposals_of_zero_likelihood():
    proposed = np.tile([[0.0], [-np.inf]], (1, WALKERS)) + np.log(2)
    sums = bridge_terms(proposed, np.full((2, WALKERS), np.log(2)), 1.0).sum(axis=1)
    assert bridge_estimate(sums, 1.0)[0] == pytest.approx(0, abs=1e-12)


def test_best_guess_is_near_the_evidence():
    proposed, held = log_weights(10, np.random.default_rng(6)).reshape(2, -1)
    error = error_of(bridge_estimate(bridge_terms(proposed, held, LOG_EVIDENCE), LOG_EVIDENCE)[1])
    assert iterated_log_evidence(proposed, held) == pytest.approx(LOG_EVIDENCE, abs=4 * error)
