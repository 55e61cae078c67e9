"""Three known corners of a parallelogram predict the fourth."""

import numpy as np
import pytest
from scipy import special, stats
from stepping import evaluator

import ptmpi
from ptmpi.density.blend import Blend
from ptmpi.density.mixture import Mixture, stack
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.recombination import recombine
from ptmpi.modes.reseeding import weigh
from ptmpi.target import Target

seeds = pytest.mark.parametrize("seed", range(3))
KNOWN, WIDTH = np.array([[-0.5, -0.4], [0.7, -0.2], [-0.3, 0.6]]), 0.02
FOURTH, FIFTH = KNOWN[1] + KNOWN[2] - KNOWN[0], KNOWN[0] + KNOWN[1] - KNOWN[2]


def recombined(others, masses, seed, known=KNOWN):
    """The known peaks have a mass of one between them, and `others` have `masses` besides."""
    centres, weights = np.vstack([known, *others]), np.full(len(known), 1 / len(known))

    def log_likelihood(x):
        terms = stats.norm.logpdf(x[:, None], centres, WIDTH).sum(axis=2)
        return special.logsumexp(terms, 1, np.append(weights, masses)) - stats.norm.logpdf(x).sum(1)

    model = ptmpi.Model(log_likelihood, dict.fromkeys("xy", stats.norm()), vectorized=True)
    mixture = Mixture(
        weights, known, np.tile(WIDTH * np.eye(2), (len(known), 1, 1)), np.array(30.0)
    )
    coverage = Coverage(1.0, Blend.of(stack([mixture])), 0.0, np.zeros(256))
    target, rng = Target(model, evaluator(model)), np.random.default_rng(seed)
    peaks, near = recombine(mixture, coverage, target, 1, rng)
    return peaks, near, target.calls, peaks and weigh(peaks, coverage, 2048, target, rng)


@seeds
def test_each_missing_corner_is_predicted_once_with_its_mass(seed):
    peaks, _, calls, (find, _) = recombined([FOURTH, FIFTH], [0.3, 0.1], seed)
    np.testing.assert_allclose(peaks.means, [FOURTH, FIFTH])
    np.testing.assert_allclose(peaks.weights, [0.75, 0.25])
    assert find.share == pytest.approx(0.4 / 1.4, abs=0.01)
    assert calls <= 12  # one for each triple


@seeds
def test_a_prediction_that_just_misses_becomes_a_start(seed):
    peaks, near, *_ = recombined([FOURTH + 6 * WIDTH], [0.3], seed)
    assert peaks is None
    np.testing.assert_allclose(near, [FOURTH])


@pytest.mark.parametrize("mass", [0, 1e-7])
def test_a_corner_of_no_weight_is_passed_over(mass):
    assert recombined([FOURTH], [mass], 0)[0] is None


def test_one_mode_predicts_nothing_and_costs_nothing():
    peaks, near, calls, _ = recombined([], [], 0, KNOWN[:1])
    assert (peaks, near.shape, calls) == (None, (0, 2), 0)
