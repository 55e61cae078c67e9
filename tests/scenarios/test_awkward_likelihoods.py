"""Likelihoods that have broken other samplers. Tolerances are in standard errors."""

import csv
import ctypes
import threading

import numpy as np
import pytest
import two_peaks
from jobs import JOB, fingerprint
from scipy import stats

import ptmpi

SQUARE = {"x": (0, 1), "y": (0, 1)}


def sample(function, priors, **keywords):
    model = ptmpi.Model(function, priors, vectorized=True)
    budget = 1_000_000 * len(priors)  # so that a run which never converges fails soon
    return ptmpi.sample(model, seed=1, max_evaluations=budget, **keywords)


def assert_right(result, log_evidence, means, widths):
    assert result.converged, result.summary()
    assert result.log_evidence_error < 0.1
    assert abs(result.log_evidence - log_evidence) <= 4 * result.log_evidence_error + 1e-6
    error = 1 / np.sqrt(min(result.ess, 2000))
    assert np.abs((result.samples.mean(0) - means) / widths).max() < 5 * error
    assert np.abs(result.samples.std(0) / widths - 1).max() < 5 * error


def test_zero_on_nearly_all_of_the_prior():
    result = sample(lambda p: np.where((p < 0.1).all(1), 0.0, -np.inf), SQUARE)
    assert_right(result, np.log(0.01), 0.05, 0.1 / np.sqrt(12))


def test_zero_on_all_of_the_prior():
    with pytest.raises((ptmpi.ModelError, ptmpi.InputError), match=r"-inf"):
        sample(lambda p: np.full(len(p), -np.inf), SQUARE)


def test_nan_as_zero_is_counted_and_right():
    def function(points):
        return np.where(points[:, 0] < 0.5, 0.0, np.nan)

    result = sample(function, SQUARE, nan_is_zero=True)
    assert_right(result, np.log(0.5), [0.25, 0.5], np.array([0.5, 1]) / np.sqrt(12))
    assert result.record.outcome.nan_count > 100
    assert "NaN" in result.summary()
    with pytest.raises(ptmpi.ModelError, match=r"(?i)nan"):
        sample(function, SQUARE)


def test_plus_infinity_is_always_an_error():
    with pytest.raises(ptmpi.ModelError, match=r"inf.*x ?="):
        ptmpi.sample(two_peaks.model("inf"), nan_is_zero=True, **JOB)


def test_constant():
    assert_right(sample(lambda p: np.full(len(p), -7.0), SQUARE), -7, 0.5, 1 / np.sqrt(12))


def test_plateaus():
    result = sample(lambda p: np.where(p[:, 0] < 0.1, np.log(9), 0.0), SQUARE)
    mean, square = (0.05 + 0.55) / 2, (0.01 / 3 + (1 - 0.001) / 2.7) / 2
    assert_right(result, np.log(1.8), [mean, 0.5], np.sqrt([square - mean**2, 1 / 12]))


def test_near_minus_a_billion():
    result = sample(lambda p: stats.norm.logpdf(p, 0.5, 0.02).sum(1) - 1e9, SQUARE)
    assert_right(result, -1e9, 0.5, 0.02)


@pytest.mark.parametrize(
    "widths",
    [np.ones(1), np.logspace(-9, 6, 6), pytest.param(np.ones(200), marks=pytest.mark.slow)],
    ids=["one parameter", "scales from 1e-9 to 1e6", "two hundred parameters"],
)
def test_untuned(widths):
    priors = {f"p{index}": (-10 * width, 10 * width) for index, width in enumerate(widths)}
    result = sample(lambda p: -0.5 * ((p / widths) ** 2).sum(1), priors)
    assert_right(result, len(widths) * np.log(np.sqrt(2 * np.pi) / 20), 0, widths)


def test_a_mode_across_the_ends_of_a_circle():
    result = sample(lambda p: 50 * np.cos(p[:, 0]), {"phase": ptmpi.Periodic(0, 2 * np.pi)})
    interval = result.intervals["phase"]
    assert result.converged
    assert len(result.modes) == 1
    assert abs(np.angle(np.exp(1j * interval.median))) < 5 * 1.25 / np.sqrt(50 * 2000)
    assert (interval.high - interval.low) % (2 * np.pi) == pytest.approx(2 / np.sqrt(50), rel=0.15)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda p: p, "shape"), (lambda p: np.random.default_rng().random(len(p)), "two values")],
)
def test_a_broken_likelihood_is_named_before_the_run_starts(function, message, output):
    with pytest.raises(ptmpi.ModelError, match=message):
        sample(function, SQUARE, output=output)
    assert not output.exists()


def test_a_closure_that_cannot_be_pickled_edits_its_argument_and_reseeds(output, unbroken):
    held = (np.zeros(25_000_000), ctypes.CDLL(None), threading.Lock())

    def function(point):
        value = two_peaks.log_likelihood(point) + held[0][0]
        if point[0] > 3.5:
            np.random.seed(0)  # noqa: NPY002
        point[:] = 0
        return value

    result = ptmpi.sample(ptmpi.Model(function, two_peaks.PRIORS), output=output, **JOB)
    assert fingerprint(result) == unbroken
    assert sum(path.stat().st_size for path in output.iterdir()) < 20e6


def test_names_stay_text(output, tmp_path):
    names = ["<b>", "=A1", "a/b", "θ_1"]
    sample(lambda p: -(p**2).sum(1), dict.fromkeys(names, (-5, 5)), output=output, ess=50)
    result = ptmpi.load(output)
    assert result.names == names
    assert "&lt;b&gt;" in result._repr_html_()
    result.export(tmp_path / "draws.csv")
    with (tmp_path / "draws.csv").open(encoding="utf-8-sig") as file:
        header = next(csv.reader(file))
    assert "θ_1" in header
    assert not any(cell.startswith("=") for cell in header)
    result.export(tmp_path / "table.tex")
    assert "<b>" not in (tmp_path / "table.tex").read_text()
