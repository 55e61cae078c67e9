from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.rng import TILE, Purpose, TileRandom, stream, tiled_product, tiles_of
from ptmpi.space import CIRCLE, Space

quick = settings(derandomize=True, max_examples=40, deadline=None)


def spans(size):
    ends = st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True)
    return ends.map(lambda pair: range(*sorted(pair)))


def source_for(tiles, rungs, mine=slice(None)):
    streams = [stream(7, Purpose.COLD_STEP, 3, 1, tile) for tile in tiles]
    return TileRandom(streams, rungs, mine, shares_tuning=False)


def test_each_address_has_its_own_numbers_and_always_the_same():
    addresses = list(product([0, 1, 2**128], Purpose, [0, 1, 2**40], [0, 1], [0, 1]))

    def numbers(order):
        return {address: stream(*address).bit_generator.random_raw(16) for address in order}

    forwards, backwards = numbers(addresses), numbers(addresses[::-1])
    assert all((forwards[address] == backwards[address]).all() for address in addresses)
    assert len(np.unique(list(forwards.values()))) == 16 * len(addresses)


@quick
@given(spans(5), spans(4 * TILE))
def test_a_walkers_numbers_do_not_depend_on_who_draws_them(rungs, walkers):
    def draws(source):
        options = np.ones((1, 3, 1))
        return [
            source.normal(3),
            source.chi_squared(np.arange(3.0, 8)[source.mine]),
            source.choice(options),
            source.exponential(),
            source.integers(9, 2),
        ]

    mine, first = slice(rungs.start, rungs.stop), walkers.start % TILE
    parts = draws(source_for(tiles_of(walkers), 5, mine))
    for whole, part in zip(draws(source_for(range(4), 5)), parts, strict=True):
        np.testing.assert_array_equal(
            whole[mine, walkers.start : walkers.stop], part[:, first : first + len(walkers)]
        )


@quick
@given(spans(6), st.integers(1, 70))
def test_products_round_alike_for_any_run_of_tiles(tiles, dim):
    rng, rows = np.random.default_rng(dim), slice(tiles.start * TILE, tiles.stop * TILE)
    left, right = rng.standard_normal((2, 6 * TILE, dim)), rng.standard_normal((2, dim, dim))
    whole = tiled_product(left, right)
    np.testing.assert_allclose(whole, left @ right, atol=1e-12)
    np.testing.assert_array_equal(whole[:, rows], tiled_product(left[:, rows].copy(), right))


def test_each_rung_gets_its_own_degrees_of_freedom():
    dof = np.array([3.0, 40])
    for each, draws in zip(dof, source_for(range(200), 2).chi_squared(dof), strict=True):
        assert stats.kstest(draws, stats.chi2(each).cdf).pvalue > 1e-4


def test_choices_follow_their_weights_and_never_take_a_weightless_option():
    weights = np.array([0, 1, 0, 3.0, 0])
    counts = np.bincount(source_for(range(200), 1).choice(weights[None, :, None])[0], minlength=5)
    assert stats.binomtest(counts[1], counts.sum(), 0.25).pvalue > 1e-4
    assert not counts[weights == 0].any()


@quick
@given(st.floats(-1e3, 1e3))
def test_wrapping_moves_only_angles_and_by_whole_turns(value):
    line, angle = Space(np.array([False, True])).wrap(np.full(2, value))
    assert line == value
    assert abs(angle) <= CIRCLE / 2 + 1e-12
    assert np.cos(2 * np.pi * (value - angle) / CIRCLE) == pytest.approx(1)


def test_the_latent_prior_is_normal_on_lines_and_uniform_on_circles():
    space, circle = Space(np.array([False, True])), stats.uniform(-CIRCLE / 2, CIRCLE)
    latent = space.draw(np.random.default_rng(0), 5000)
    expected = stats.norm.logpdf(latent[:, 0]) + circle.logpdf(latent[:, 1])
    np.testing.assert_allclose(space.log_prior(latent), expected)
    assert stats.kstest(latent[:, 0], stats.norm.cdf).pvalue > 1e-4
    assert stats.kstest(latent[:, 1], circle.cdf).pvalue > 1e-4
