"""The benchmarks' exact answers, and the judge that holds runs to them."""

import json
from dataclasses import replace
from types import SimpleNamespace

import judge
import numpy as np
import pytest
from exact import SUITES, make
from exact.errors import compare
from exact.verify import bridge_evidence, metropolis_drift

# For each suite's thorough check: the draws, components, steps and the precision of ln Z.
THOROUGH = {
    "fresh_a": (200_000, 64, 100, 0.02),
    "fresh_b": (200_000, 64, 100, 0.02),
    "fresh_c": (64_000, 24, 50, 0.03),
    "fresh_d": (64_000, 24, 50, 0.05),
    "fresh_e": (64_000, 24, 50, 0.05),
    "fresh_f": (64_000, 24, 50, 0.03),
    "fresh_g": (64_000, 24, 50, 0.03),
    "fresh_h": (64_000, 24, 50, 0.03),
}
# In standard errors. The drift is the largest of up to 155 comparisons for each target.
EVIDENCE_LIMIT, DRIFT_LIMIT = 4, 4.5


def checks():
    for suite, sizes in THOROUGH.items():
        for name in list(SUITES[suite])[:1]:
            yield pytest.param(name, 8000, 16, 20, 0.2, id=f"quick-{name}")
        for name in SUITES[suite]:
            yield pytest.param(name, *sizes, id=f"thorough-{name}", marks=pytest.mark.slow)


@pytest.mark.parametrize(("name", "n", "components", "steps", "precision"), list(checks()))
def test_an_exact_answer_agrees_with_its_likelihood(name, n, components, steps, precision):
    target, rng = make(name), np.random.default_rng(0)
    log_z, error = bridge_evidence(target, n, components, rng)
    assert error < precision
    own_error = (target.truth_ess or np.inf) ** -0.5
    assert abs(log_z - target.log_z) < EVIDENCE_LIMIT * np.hypot(error, own_error)
    drift, moved = metropolis_drift(target, n // 10, steps, rng)
    assert drift < DRIFT_LIMIT
    assert moved > 0.9


def test_the_checks_catch_a_wrong_answer():
    target, rng = make("product2"), np.random.default_rng(0)
    wider = replace(target, log_likelihood=lambda x: target.log_likelihood(x) / 2)
    log_z, error = bridge_evidence(wider, 8000, 16, rng)
    assert abs(log_z - target.log_z) > EVIDENCE_LIMIT * error
    assert metropolis_drift(wider, 800, 20, rng)[0] > DRIFT_LIMIT


def test_no_name_is_used_twice():
    names = [*SUITES, *judge.NAMES]
    assert len(set(names)) == len(names)


def result_of(target, samples, off=0.0, stated=0.01):
    return SimpleNamespace(
        samples=samples,
        ess=len(samples),
        modes=[],
        log_evidence=None if off is None else target.log_z + off,
        log_evidence_error=stated,
    )


def with_draws(name):
    target, rng = make(name), np.random.default_rng(0)
    return target, target.draw(20_000, rng), target.draw(4000, rng)


@pytest.mark.parametrize(
    ("off", "stated", "wrong"),
    [(0.04, 0.001, False), (0.3, 0.1, False), (-0.06, 0.01, True), (None, None, True)],
)
def test_an_evidence_is_wrong_beyond_both_limits(off, stated, wrong):
    target, exact, samples = with_draws("precise")
    assert compare(target, exact, result_of(target, samples, off, stated))["wrong"] is wrong


def test_a_shifted_marginal_and_a_cut_tail_are_wrong():
    target, exact, samples = with_draws("tail50")
    assert compare(target, exact, result_of(target, samples + 0.02))["wrong"]
    cut = samples[samples[:, 0] < np.quantile(exact[:, 0], 0.97)]
    errors = compare(target, exact, result_of(target, cut))
    assert errors["wrong"]
    assert errors["cdf_error"] < 0.06


@pytest.mark.parametrize(("name", "by_distance"), [("eggbox2", False), ("lattice2", True)])
def test_a_missed_mode_that_the_marginals_hide_is_wrong(name, by_distance):
    target, exact, samples = with_draws(name)
    assert not compare(target, exact, result_of(target, samples), by_distance)["wrong"]
    inner = samples[np.linalg.norm(samples - samples.mean(axis=0), axis=1).argmin()]
    rest = samples[np.linalg.norm(samples - inner, axis=1) > 1]
    errors = compare(target, exact, result_of(target, rest), by_distance)
    assert errors["wrong"]
    assert errors["cdf_error"] < 0.06


def test_the_table_holds_the_figures():
    run = {"case": "precise", "converged": True, "cpu_s": 2.0, "true_modes": 1, "ess": 1000}
    run |= {"squared": [0.002] * 4, "stated_error": 0.02, "cdf_error": 0.01, "wrong": False}
    lines = judge.table(
        [
            run | {"calls": 1000, "log_z_error": 0.01, "modes": 1},
            run | {"calls": 100_000, "log_z_error": -0.3, "modes": 3, "wrong": True},
            {"case": "precise", "converged": False, "calls": 10, "cpu_s": 0.1, "starved": True},
        ]
    ).splitlines()
    assert lines[2:] == [
        "| precise | 2 of 2 | 1 | 50,500 | 2.0 | 0.010 | -0.300 | 2.0 | 1 to 3 of 1 |",
        "| precise, starved | 0 of 1 | 0 | 10 | 0.1 | - | - | - | - |",
        "",
        "2 of 3 runs converged, and 1 of those were wrong. The geometric mean of the calls is "
        "1,000. Of the ln Z errors, 50% are positive, and 50% are within one stated error.",
    ]


@pytest.mark.slow
def test_the_command_appends_runs_and_starves_by_earlier_ones(tmp_path, capsys):
    file = tmp_path / "runs.jsonl"
    assert judge.main(["run", "ephemeris", "--seeds", "1", "--out", str(file)]) == 0
    judge.main(["run", "ephemeris", "--seeds", "2:3", "--starve", str(file), "--out", str(file)])
    full, *starved = map(json.loads, file.read_text().splitlines())
    assert full["converged"]
    assert [run["seed"] for run in starved] == [2, 3]
    assert all(0.1 <= run["budget"] / full["calls"] <= 1.1 for run in starved)
    capsys.readouterr()
    judge.main(["table", str(file)])
    assert "| ephemeris | 1 of 1 | 0 |" in capsys.readouterr().out
