"""Limits, combinations, probabilities, chi-squared and the methods, against known answers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from synthetic_records import annealing, normal_points, parameter, result_of

import ptmpi
from ptmpi.record import Check, Event
from ptmpi.report.latex import interval_table


def words(result):
    return " ".join(result.summary().split())


def uniform(name, low, high):
    return parameter(name, low, high, uniform_in="value")


def test_one_sided_limits():
    points = np.abs(normal_points(3, 16, 2000)) * [1, -1, 0] + [0, 10, 5]
    points[..., 2] += normal_points(1, 16, 2000, seed=1)[..., 0] / 10
    result = result_of(points, [uniform(name, 0, 10) for name in "abc"])
    limit = stats.halfnorm.ppf(0.95)  # its standard error here is 0.01
    assert result.limits() == {
        "a": ("<", pytest.approx(limit, abs=0.04)),
        "b": (">", pytest.approx(10 - limit, abs=0.04)),
    }
    assert f"Its 95% limit is a < {result.limits()['a'][1]:.1f}." in words(result)
    assert rf"$> {result.limits()['b'][1]:.1f}$ (95\%)" in interval_table(result)


def test_a_limit_belongs_to_its_own_mode():
    points, mode = np.abs(normal_points(1, 16, 1000)), np.arange(16_000).reshape(16, -1) % 3 // 2
    points[mode == 1] = 50 + normal_points(1, 1, mode.sum())[0]
    result = result_of(points, [uniform("a", 0, 100)], mode=mode)
    assert result.limits(1)["a"][1] == pytest.approx(1.96, abs=0.07)
    assert result.limits(2) == {}
    for number in (0, 3, "a"):
        with pytest.raises(ptmpi.InputError, match="numbered 1 to 2"):
            result.limits(number)


@pytest.mark.parametrize("share", [1, 100], ids=["with every draw", "of 1%"])
def test_any_mode_has_its_limit(share):
    points = np.abs(normal_points(1, 16, 2000))
    mode = np.arange(32_000).reshape(16, -1) % share > 0
    points[mode] += 50
    result = result_of(points, [uniform("a", 0, 100)], mode=mode * 1)
    # Four standard errors for 320 draws.
    assert result.limits(len(result.modes)) == {"a": ("<", pytest.approx(1.96, abs=0.42))}


def test_two_thicknesses_and_a_product():
    noise = normal_points(6)
    top = np.random.default_rng(1).uniform(0, 199, noise.shape[:2])
    mass = np.exp(noise[..., 2])
    columns = [top, noise[..., 5], 199.94 - top + 0.03 * noise[..., 0], mass]
    columns.append((3 + 0.01 * noise[..., 1]) ** 2 / mass**2)
    names = ["top", "other", "bottom", "mass", "sine"]
    result = result_of(np.stack(columns, axis=-1), [parameter(name) for name in names])
    found = {each.expression: each.interval for each in result.combinations}
    assert list(found) == ["top + bottom", "mass * sine^0.5"]
    assert found["top + bottom"].median == pytest.approx(199.94, abs=0.003)
    assert found["top + bottom"].std == pytest.approx(0.03, rel=0.05)
    assert found["mass * sine^0.5"].median == pytest.approx(3, abs=0.001)
    assert "top + bottom 199.94" in words(result)
    assert "{top + bottom} & ${199.94" in interval_table(result)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(0.3, 3) | st.floats(-3, -0.3), min_size=1, max_size=3),
    st.integers(-150, 150),
)
def test_a_thin_direction_is_found_in_any_units(slopes, power):
    points = normal_points(len(slopes) + 3, 4, 250)
    points[..., 0] = 7 + 1e-3 * points[..., 0] - points[..., 1:-2] @ slopes
    found = result_of(points * 10.0**power, log_likelihood=points[..., 0]).combinations[-1]
    assert list(found.coefficients.values()) == pytest.approx([1, *slopes], abs=1e-3)
    assert found.interval.median / 10.0**power == pytest.approx(7, abs=3e-4)
    assert found.interval.std / 10.0**power == pytest.approx(1e-3, rel=0.2)


def test_a_plain_sum_is_given_although_a_third_term_is_tighter():
    points = normal_points(3) * [1e-3, 70, 0.1]
    points[..., 0] -= points[..., 1] + 2 * points[..., 2]
    found = [each.expression for each in result_of(points).combinations]
    assert found == ["x0 + x1", "x0 + x1 + 2 x2"]


def test_mild_correlations_and_separate_modes_make_no_combination():
    points, mode = normal_points(4), np.arange(4000).reshape(8, -1) % 2
    points[..., 1] += 3 * points[..., 0]
    assert result_of(points + 1000 * mode[..., None], mode=mode).combinations == []


def test_discrete_values_have_probabilities():
    points = normal_points(2, 64, 250)
    points[..., 0] = np.random.default_rng(1).choice([0.5, 2, 3], (64, 250), p=[0.2, 0.7, 0.1])
    derived = {"positive": points[..., 1] > 0, "constant": 0 * points[..., 1]}
    result = result_of(points, derived=derived)
    assert list(result.probabilities) == ["x0", "positive"]
    for each, value, share in zip(
        result.probabilities["x0"], (2, 0.5, 3), (0.7, 0.2, 0.1), strict=True
    ):
        error = np.sqrt(share * (1 - share) / 16_000)
        assert (each.value, each.probability) == (value, pytest.approx(share, abs=4 * error))
        assert each.error == pytest.approx(error, rel=0.3)
    assert "x0 2 0.70" in words(result) or "x0 2 0.69" in words(result)
    assert "x0 2 -1.5 +0 0.5 to 3 " in words(result)
    assert "$2$ ($P = 0." in interval_table(result)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.fixture(scope="module")
def line():
    x = np.arange(12.0)
    y = 2 + 0.5 * x + 0.2 * np.random.default_rng(0).standard_normal(12)
    model = ptmpi.Model(
        lambda c: -0.5 * (((c[:, :1] * x + c[:, 1:] - y) / 0.2) ** 2).sum(axis=1),
        {"slope": (-5, 5), "offset": (-5, 5)},
        vectorized=True,
        predict=ptmpi.Prediction(np.polyval, x, y, 0.2),
    )
    least = np.polyfit(x, y, 1, full=True)[1][0] / 0.2**2
    return ptmpi.sample(model, seed=1, progress=False), least


def test_chi_squared_is_that_of_least_squares(line):
    result, least = line
    (found,) = result.chi_squared
    assert (found.value, found.points) == (pytest.approx(least, abs=0.02), 12)
    assert result.best_log_likelihood == pytest.approx(-least / 2, abs=0.01)
    assert f"reduced chi-squared is {found.value / 10:.3f}, for 10 degrees" in words(result)


def changed(result, **changes):
    return ptmpi.Result(replace(result.record, outcome=replace(result.record.outcome, **changes)))


def test_the_methods_say_what_the_run_did(line):
    result = line[0]
    text, *references = result.methods().splitlines()
    assert f"64 walkers at each of {len(result.diagnostics().betas)} temperatures" in text
    assert f"{result.evaluations:,} likelihood evaluations" in text
    assert [each.split(",")[0] for each in references] == ["Del Moral", "Meng", "Syed", "Torrie"]
    other = changed(
        result,
        status="unconverged",
        events=(Event(0, "Warmup", ""),),
        betas=(1.0,),
        checks=(Check("replicate", None, ""), Check("outward push", False, "")),
        ladder_log_evidence=result.log_evidence,
    )
    text, reference = other.methods().splitlines()
    assert all(each in text for each in ("earlier run", "one temperature", "not converged", "MBAR"))
    assert reference.startswith("Shirts")
    assert "(" not in changed(result, events=()).methods()
    assert annealing().methods() == ""


def test_the_methods_name_a_symmetry_only_if_the_run_used_one(line):
    def two_peaks(x):
        return -0.5 * np.square((np.sort(x, axis=1) - [-1, 1]) / 0.1).sum(axis=1)

    model = ptmpi.Model(two_peaks, dict.fromkeys("ab", (-3, 3)), vectorized=True)
    assert "Exchangeable" in ptmpi.sample(model, ess=500, seed=1, progress=False).methods()
    worded = changed(line[0], events=(Event(0, "SMC", "a and b can be exchanged"),))
    assert "Exchangeable" not in worded.methods()
