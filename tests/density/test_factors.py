"""Blocks of parameters are found, and a product of them describes what one mixture cannot."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.density.base import WeightedSample
from ptmpi.density.blocks import LARGEST_BLOCK, find_blocks
from ptmpi.density.factors import Factors
from ptmpi.density.mixture import single
from ptmpi.density.split_merge import fit_mixture
from ptmpi.space import Space
from ptmpi.walkers import Walkers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
quick = settings(derandomize=True, max_examples=15, deadline=None)
COUNT, PEAKS, WIDTH = 3000, np.array([[-1.0, 0.5], [0.2, -1], [1, 1]]), 0.1


def sample_of(points):
    states = Walkers.plain(points, points, np.zeros(len(points)))
    return WeightedSample.of(states, np.ones(len(points))).with_total(1)


def blocks_of(points):
    return sorted(block.tolist() for block in find_blocks(sample_of(points)))


def pairs_of_peaks(rng, pairs):
    """Each pair of columns is in one of three peaks."""
    return rng.normal(PEAKS[rng.integers(3, size=(COUNT, pairs))], WIDTH).reshape(COUNT, -1)


@quick
@given(st.integers(0, 999))
def test_blocks_are_found_in_any_order_and_without_any_correlation(seed):
    rng = np.random.default_rng(seed)
    z, order = rng.normal(size=(8, COUNT)), rng.permutation(8)
    bent, funnel = [z[0], z[0] ** 2 + z[1] / 3], [z[2], np.exp(z[2]) * z[3], np.exp(z[2]) * z[4]]
    gap = z[5] + 10 * (rng.random(COUNT) < 0.2)
    points = np.column_stack([*bent, *funnel, gap, z[6], z[7]])[:, order]
    expected = [np.flatnonzero(np.isin(order, each)).tolist() for each in ([0, 1], [2, 3, 4], [5])]
    assert blocks_of(points) == sorted(expected)


@pytest.mark.parametrize("dim", [3, LARGEST_BLOCK + 6])
@pytest.mark.parametrize("shared", [0, 2])
def test_there_are_none_if_all_depend_on_each_other_or_none_do(dim, shared):
    rng = np.random.default_rng(0)
    assert blocks_of(rng.normal(size=(COUNT, dim)) + shared * rng.normal(size=(COUNT, 1))) == []


@pytest.mark.parametrize("seed", range(2))
def test_a_product_describes_thousands_of_modes_that_a_mixture_cannot(seed):
    rng, space = np.random.default_rng(seed), Space(np.zeros(16, dtype=bool))
    sample, exact = sample_of(pairs_of_peaks(rng, 8)), pairs_of_peaks(rng, 8)
    by_peak = stats.norm.pdf(exact.reshape(COUNT, 8, 1, 2), PEAKS, WIDTH).prod(axis=-1)
    truth = np.log(by_peak.mean(axis=-1)).sum(axis=-1)
    product = Factors.fit(find_blocks(sample), sample, None, space, rng)
    mixture = fit_mixture(single(np.zeros(16), np.eye(16), 30), sample, None, 8, space, rng)
    assert np.mean(truth - product.log_density(exact[None], space)) < 0.3
    assert np.mean(truth - mixture.log_density(exact, space)) > 3
