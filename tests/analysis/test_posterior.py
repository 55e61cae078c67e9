import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_records import annealing, normal_points, result_of, two_modes

from ptmpi.analysis import thinning
from ptmpi.record import Check, ModeWeight
from ptmpi.result import Result


def test_flat_arrays_share_one_order():
    points = normal_points()
    mode = np.where(points[..., 0] > 1, 3, 8)
    result = result_of(points, mode=mode, derived={"sum": points.sum(axis=-1)})
    np.testing.assert_array_equal(result.chains, points)
    np.testing.assert_array_equal(result.samples, points.reshape(-1, 2))
    np.testing.assert_array_equal(result.derived["sum"], result.samples.sum(axis=1))
    np.testing.assert_array_equal(result.log_likelihood, -(result.samples**2).sum(axis=1) / 2)
    np.testing.assert_array_equal(result.mode_numbers, np.where(result.samples[:, 0] > 1, 2, 1))


def test_weighted_keeps_each_point_with_its_weight():
    points, weights = result_of(normal_points()).weighted()
    assert points.shape == (4500, 2)
    assert weights.sum() == pytest.approx(1)
    assert weights[points[:, 0] > 50].sum() == pytest.approx(0.25)


def test_making_a_result_reads_no_draws():
    record = replace(two_modes().record, read_draws=lambda: pytest.fail("read the draws"))
    assert Result(record).names == ["period", "phase"]


def test_a_run_without_draws_has_empty_arrays():
    result = annealing()
    assert result.samples.shape == (0, 2)
    assert [each.shape for each in result.weighted()] == [(0, 2), (0,)]
    assert (result.modes, result.intervals, result.log_evidence) == ((), {}, None)
    assert np.isnan(result.diagnostics().r_hat["x0"])


@pytest.mark.parametrize(
    "changes",
    [
        *({"status": status} for status in ("running", "stopped", "failed", "unconverged")),
        {"checks": ()},
        {"checks": (Check("drift", False, "It drifts."),)},
    ],
)
def test_any_doubt_is_not_converged(changes):
    assert result_of(normal_points()).converged is True
    assert result_of(normal_points(), **changes).converged is False


def test_each_mode_has_its_own_intervals_and_best_point():
    result = two_modes()
    for mode, period, weight in zip(result.modes, (5, 3), (0.7, 0.3), strict=True):
        assert mode.weight == pytest.approx(weight, abs=0.02)
        assert mode.intervals["period"].median == pytest.approx(period, abs=1e-4)
        assert mode.intervals["phase"].std == pytest.approx(0.1, rel=0.06)
        own = np.where(result.mode_numbers == mode.number, result.log_likelihood, -np.inf)
        np.testing.assert_array_equal(mode.best_point, result.samples[own.argmax()])


def test_a_mode_without_draws_keeps_its_weight():
    result = result_of(normal_points(), modes=(ModeWeight(0, 1, 1e-6), ModeWeight(5, 1e-6, 1e-7)))
    light = result.modes[1]
    assert (light.weight, light.best_point, light.intervals) == (1e-6, None, {})
    assert "no draws" in result.summary()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 6), st.integers(1, 300), st.integers(1, 20), st.integers(1, 200))
def test_thinning_is_even_across_rounds(walkers, length, rounds, limit):
    points = normal_points(1, walkers, length)
    groups = np.digitize(points[..., 0], [0, 1.5])
    thinner, start = thinning.Thinner(1, [limit] * 3), 0
    for draws in result_of(points, mode=groups, rounds=rounds).record.read_draws():
        thinner.add(draws, draws.mode, draws.mode, start)
        start += draws.mode.shape[1]
    for group, sample in enumerate(thinner.samples()):
        expected = points[:, :: sample.stride, 0].T[group == groups[:, :: sample.stride].T]
        np.testing.assert_array_equal(sample.values.ravel(), expected)
        assert len(expected) <= max(limit, walkers)
        assert sample.stride == 1 or np.sum(groups[:, :: sample.stride // 2] == group) > limit


def test_a_light_mode_is_not_thinned_away(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_VALUES", 0)
    monkeypatch.setattr(thinning, "FEWEST_DRAWS", 100)
    points = normal_points()
    mode = (points[..., 0] > 2.5) * 1
    found = result_of(points, mode=mode).thinned
    assert len(found.sample.values) <= 100
    assert len(found.by_mode[2].values) == mode.sum()


def test_summary_memory_does_not_grow_with_the_run(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_VALUES", 0)
    record = result_of(normal_points(4, 64, 100), rounds=1).record
    (draws,) = record.read_draws()

    def peak(rounds):
        def read_draws():
            return (replace(draws, points=draws.points.copy()) for _ in range(rounds))

        tracemalloc.start()
        Result(replace(record, read_draws=read_draws)).summary()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(400) < 1.5 * peak(20)
