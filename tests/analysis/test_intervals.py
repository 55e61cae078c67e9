import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from synthetic_records import angle, parameter

from ptmpi.analysis.intervals import EVEN, interval, unwrap

NORMAL = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e200])
def test_a_gaussian_gives_its_known_quantiles(scale):
    found = interval(scale * (3 + NORMAL), parameter("x"))
    figures = (found.median, found.low, found.high, found.low_95, found.high_95, found.std)
    assert np.array(figures) / scale == pytest.approx([3, 2, 4, 1.04, 4.96, 1], abs=2e-3)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(0, 1), st.floats(1e-7, 0.1), st.floats(-400, 400), st.floats(0.1, 400))
def test_an_angle_is_summarised_alike_anywhere_on_its_circle(centre, width, low, period):
    values = low + period * ((centre + width * NORMAL) % 1)
    found = interval(values, angle("a", low, low + period))
    assert low - 1e-9 <= found.median <= low + period + 1e-9
    assert abs(((found.median - low) / period - centre + 0.5) % 1 - 0.5) < width / 100
    assert (found.high - found.low) / 2 == pytest.approx(width * period, rel=0.01)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.floats(0, 1, exclude_max=True), min_size=1, max_size=12))
def test_unwrapping_adds_whole_turns_and_spreads_least(turns):
    turns = np.round(turns, 6) % 1
    unwrapped = unwrap(turns, angle("a", 0, 1))
    np.testing.assert_allclose(unwrapped - turns, np.round(unwrapped - turns), atol=1e-12)
    least = min(((turns - cut) % 1).var() for cut in turns)
    assert unwrapped.var() <= least + 1e-9 or 12 * least > 1 - EVEN


@pytest.mark.parametrize("seed", range(5))
def test_an_unconstrained_angle_keeps_its_own_range(seed):
    found = interval(np.random.default_rng(seed).uniform(0, 360, 3000), angle("a", 0, 360))
    assert (found.low_95, found.high_95) == pytest.approx((9, 351), abs=5)


def test_undefined_values_are_left_out():
    assert interval(np.array([1, np.nan, 2, np.inf, 3]), parameter("x")).median == 2
    assert np.isnan(interval(np.full(3, np.nan), parameter("x")).median)
