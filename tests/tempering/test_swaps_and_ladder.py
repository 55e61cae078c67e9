import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.tempering.ladder import respace, rungs_needed
from ptmpi.tempering.swaps import PASSES, swap_order, swap_rates

quick = settings(derandomize=True, max_examples=60, deadline=None)


def ladder(rungs):
    return np.append(np.geomspace(1, 1e-3, rungs - 1), 0)


@quick
@given(st.integers(2, 12), st.integers(1, 5), st.sampled_from([0, 1, 1e30]), st.integers(0, 999))
def test_swaps_permute_each_walkers_states(rungs, walkers, spread, seed):
    rng = np.random.default_rng(seed)
    values = spread * rng.standard_normal((rungs, walkers))
    order = swap_order(ladder(rungs), values, rng.exponential(size=(rungs - 1, walkers, 4)))
    assert (np.sort(order, axis=0) == np.arange(rungs)[:, None]).all()


def test_a_state_keeps_its_direction_while_swaps_succeed():
    order = swap_order(ladder(12), np.zeros((12, 1)), np.ones((11, 1, 4)))[:, 0]
    assert order[8] == 0
    assert order[3] == 11


@pytest.mark.parametrize("rungs", [2, 3, 4])
def test_passes_do_not_undo_each_other_on_a_plateau(rungs):
    exponentials = np.ones((rungs - 1, 1, PASSES // 2))
    assert swap_order(ladder(rungs), np.zeros((rungs, 1)), exponentials)[0, 0] != 0


def test_the_best_state_sinks_to_the_cold_rung():
    values = np.array([[-3e9], [-2e9], [-1e9], [0]])
    order = swap_order(ladder(4), values, np.ones((3, 1, 4)))
    assert order[:, 0].tolist() == [3, 2, 1, 0]


def test_swap_rate_is_that_of_two_gaussians():
    # In two dimensions -log L is exponential, and the rate is 2 r / (1 + r) for a beta ratio r.
    betas, shape = np.array([1, 0.25]), (200, 2, 100)
    values = -np.random.default_rng(0).exponential(size=shape) / betas[:, None]
    assert swap_rates(betas, values)[0] == pytest.approx(0.4, abs=4 * 0.5 / np.sqrt(20_000))


def exact_rates(betas, dim=10, prior_precision=1e-3):
    """Between tempered Gaussians, the rate is twice the chance that the hotter state is better."""
    precision = betas + prior_precision
    return 2 * stats.f.cdf(precision[1:] / precision[:-1], dim, dim)


@pytest.mark.parametrize("start", [np.linspace(1, 0, 12), np.append(0.02 ** np.arange(4.0), 0)])
def test_respacing_equalises_rejection(start):
    betas = start
    assert np.ptp(exact_rates(betas)) > 0.5
    for _ in range(12):
        betas = respace(betas, exact_rates(betas), 12)[0]
    assert np.ptp(exact_rates(betas)) < 0.02


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.integers(2, 40))
def test_a_new_ladder_falls_from_one_to_zero(rates, rungs):
    betas, positions = respace(ladder(len(rates) + 1), np.array(rates), rungs)
    assert (len(betas), betas[0], betas[-1]) == (rungs, 1, 0)
    assert (np.diff(betas) < 0).all()
    assert (np.diff(positions) > 0).all()


def test_an_even_ladder_stays_as_it_is():
    assert respace(ladder(7), np.full(6, 0.4), 7)[0] == pytest.approx(ladder(7))


def test_rungs_grow_with_the_summed_rejection():
    assert rungs_needed(np.ones(30)) == 2
    assert rungs_needed(np.full(40, 0.75)) == rungs_needed(np.full(20, 0.5)) > 10
