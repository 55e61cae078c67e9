import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_records import annealing, normal_points, parameter, result_of, two_modes

from ptmpi.record import Check, Effort
from ptmpi.report.numbers import plus_minus, rounded

FAILED = (Check("drift", False, "The mean moved by 7 errors.", "Run for longer."),)


def words(result):
    return " ".join(result.summary().split())


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (4.2307912, 0.000036, "4.230791 +/- 0.000036"),
        (55.12, 0.996, "55.1 +/- 1.0"),
        (-0.0001, 0.5, "0.00 +/- 0.50"),
        (123456.7, 2345, "123500 +/- 2300"),
        (1.23456e-9, 2.1e-12, "1.2346e-09 +/- 2.1e-12"),
        (6.02214e23, 3e19, "6.02214e+23 +/- 3.0e+19"),
        (-1e9 - 0.123, 0.02, "-1000000000.123 +/- 0.020"),
    ],
)
def test_figures_are_rounded_to_their_errors(value, error, text):
    assert plus_minus(value, error) == text


@settings(derandomize=True, max_examples=300)
@given(st.floats(-1e100, 1e100), st.floats(1e-100, 1e100))
def test_rounding_loses_under_a_twentieth_of_the_error(value, error):
    assert abs(float(rounded(value, error)) - value) <= 0.051 * error + 1e-15 * abs(value)


@pytest.mark.parametrize(
    ("changes", "opening", "phrase"),
    [
        ({}, "Converged ", "another seed"),
        ({"approximation": "Widths are low."}, "Converged, but approximate", "Widths are low."),
        ({"status": "unconverged", "checks": FAILED}, "Not converged", "Run for longer."),
        ({"status": "running", "checks": FAILED}, "Not finished", "do not quote"),
        ({"status": "running"}, "Not finished", "No check fails so far"),
        ({"status": "running", "phase": "warm-up"}, "Not finished", "warm-up had not ended"),
        ({"status": "stopped", "checks": ()}, "Stopped early", "Nothing was written"),
        ({"status": "stopped", "folder": Path("a")}, "Stopped early", "the same script again"),
        ({"status": "failed"}, "Failed", "Mend the cause"),
    ],
)
def test_the_verdict_comes_first(changes, opening, phrase):
    text = words(result_of(normal_points(), **changes))
    assert text.startswith(opening)
    assert phrase in text


def test_advice_is_given_once_and_only_to_a_job_that_has_ended():
    checks = (*FAILED, Check("size", False, "It is 12.", "Add walkers. Run for longer."))
    ended = words(result_of(normal_points(), status="unconverged", checks=checks))
    assert "Next: Run for longer. Add walkers. To go on" in ended
    running = words(result_of(normal_points(), status="running", checks=checks))
    assert "Not passed yet: drift, size. Next: Wait" in running


def test_the_suggested_command_can_be_pasted():
    folder = Path("runs/" + "a long name; $HOME " * 6)
    text = result_of(normal_points(), status="stopped", command=("m.py",), folder=folder).summary()
    assert shlex.split(text.split("`")[1]) == ["ptmpi", "resume", str(folder)]


def test_an_annealing_run_shows_no_intervals():
    text = words(annealing())
    assert "there are no draws" in text
    assert "median" not in text


def test_an_evidence_is_promised_only_while_one_may_come():
    assert "no estimate yet" in words(annealing())
    assert "needs the mixture move" in words(result_of(normal_points(), log_evidence=None))


def test_several_modes_are_tabled_with_a_warning():
    text = words(two_modes())
    assert "may describe no solution" in text
    assert "mode weight draws best log-likelihood period 1 0.693 +/- 0.010" in text
    assert "period 5.00000 -0.00097 +0.00103" in text
    assert "no solution" not in words(result_of(normal_points()))


def test_the_summary_names_what_qualifies_the_figures():
    points = np.abs(normal_points(1))
    result = result_of(
        points,
        [parameter("depth", 0, 50, uniform_in="value")],
        derived={"ratio": np.where(points[..., 0] > 1, np.nan, 1)},
        fixed={"mass": 1.5},
        nan_count=1234,
        log_evidence=None,
        evidence_note="A prior is improper.",
        effort=Effort(3, 0, 1, wall=600, ranks=128, usable_ranks=64),
    )
    text = words(result)
    assert "depth presses on its prior's lower bound, 0." in text
    assert "NaN in 1,234 of 50,000" in text
    assert "ratio is not finite" in text
    assert "mass = 1.5" in text
    assert "Evidence A prior is improper." in text
    assert "ladder not made" in text
    assert "10.0 min on 128 ranks: likelihood 75%, stepping 0%, waiting 25%" in text
    assert "up to 64 ranks; raise `walkers`" in text


def test_a_name_cannot_steer_the_terminal():
    assert "\x1b" not in result_of(normal_points(1), [parameter("a\x1b[2Jb")]).summary()


def test_json_holds_the_summary_s_figures():
    result = two_modes()
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (data["converged"], data["log_evidence"], data["draws"]) == (True, -12.3456, 8000)
    assert data["parameters"]["period"]["median"] == np.median(result.samples[:, 0])
    assert data["modes"][1]["best_point"]["period"] == result.modes[1].best_point[0]
    assert [check["passed"] for check in data["checks"]] == [True, None]


def test_json_has_null_for_what_is_not_finite():
    result = annealing(r_hat=np.float64(np.inf), ess=np.nan, evaluations=np.int64(5))
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (data["r_hat"], data["ess"], data["best_fit"]) == (None, None, None)
