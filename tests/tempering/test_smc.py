import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.tempering.smc import next_beta
from ptmpi.weights import effective_count, normalised, resample

quick = settings(derandomize=True, max_examples=80, deadline=None)
NORMAL = np.random.default_rng(0).standard_normal(100_000)


@pytest.mark.parametrize("scale", [1e2, 1e9, 1e18])
def test_step_leaves_the_intended_share_of_a_gaussian(scale):
    # Weights exp(-a x^2 / 2) on normal draws leave sqrt(1 + 2a) / (1 + a) of them effective.
    a = scale * next_beta(0, -scale * NORMAL**2 / 2, 0.4)
    assert np.sqrt(1 + 2 * a) / (1 + a) == pytest.approx(0.4, abs=4 * 0.002)


def test_step_ignores_a_constant():
    values = -50 * NORMAL[:1000] ** 2
    assert next_beta(0.01, values - 1e9, 0.4) == pytest.approx(next_beta(0.01, values, 0.4), 1e-3)


def test_a_constant_likelihood_is_reached_in_one_step():
    assert next_beta(0, np.full(10, -1e9), 0.4) == 1


@quick
@given(st.floats(0, 0.999), st.lists(st.floats(-1e19, 1e19), min_size=1, max_size=30))
def test_every_step_makes_progress(beta, values):
    assert beta < next_beta(beta, np.array(values), 0.4) <= 1


@quick
@given(st.lists(st.integers(0, 50), min_size=1).filter(any), st.integers(0, 99), st.integers(0, 99))
def test_resampling_gives_each_point_its_due_to_within_one(weights, count, seed):
    weights = np.array(weights, dtype=float)
    chosen = resample(weights, count, np.random.default_rng(seed))
    copies = np.bincount(chosen, minlength=len(weights))
    assert len(chosen) == count
    assert (np.abs(copies - count * weights / weights.sum()) < 1).all()


def test_resampling_is_unbiased_in_every_position():
    rng, weights = np.random.default_rng(0), np.array([0.05, 0.25, 0.7])
    first = [resample(weights, 4, rng)[0] for _ in range(4000)]
    errors = np.sqrt(weights * (1 - weights) / 4000)
    assert (np.abs(np.bincount(first) / 4000 - weights) < 4 * errors).all()


def test_weights_survive_huge_logarithms():
    weights = normalised(np.array([-1e9, -1e9, -np.inf]))
    assert weights.tolist() == [0.5, 0.5, 0]
    assert effective_count(weights) == 2
