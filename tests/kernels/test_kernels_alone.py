"""Each move by itself, as plain MCMC from a cold start. The benchmark repeats it at ess=50,000."""

import numpy as np
import pytest
from jobs import slow

import ptmpi

CORRELATION = 0.8
# The first of two unit normals is cut at zero; the second follows it by regression.
MEANS = np.sqrt(2 / np.pi) * np.array([1, CORRELATION])
WIDTHS = np.sqrt(1 - MEANS**2)


def log_likelihood(x):
    return -0.5 * (x[:, 0] ** 2 + (x[:, 1] - CORRELATION * x[:, 0]) ** 2 / (1 - CORRELATION**2))


def scaling(x, step, beta, rng):
    growth, shift = rng.normal(size=2)
    return [x[0] * np.exp(growth), x[1] + shift], growth


MODEL = ptmpi.Model(
    log_likelihood, {"a": (0, 10), "b": (-10, 10)}, True, groups=[["a"], ["b"]], jumps=[scaling]
)


@pytest.mark.parametrize(
    "move",
    ["mixture", *map(slow, ["snooker", "dream", "de", "stretch", "metropolis", "groups", "jumps"])],
)
def test_recovers_a_cut_gaussian(move):
    ess = 1000 if move == "jumps" else 5000
    result = ptmpi.sample(MODEL, moves=move, rungs=1, ess=ess, seed=1, progress=False)
    assert result.converged
    four_errors = 4 / np.sqrt(result.ess)
    assert (np.abs(result.samples.mean(axis=0) - MEANS) / WIDTHS).max() < four_errors
    assert np.abs(result.samples.std(axis=0) / WIDTHS - 1).max() < four_errors


@pytest.mark.slow
def test_metropolis_tunes_a_jump_for_each_parameter():
    widths = np.array([1e-5, 1e-2, 1])
    priors = dict.fromkeys("abc", (-10, 10))
    model = ptmpi.Model(lambda x: -0.5 * np.square(x / widths).sum(axis=1), priors, True)
    result = ptmpi.sample(model, moves="metropolis", rungs=1, seed=1, progress=False)
    np.testing.assert_allclose(result.samples.std(axis=0), widths, rtol=4 / np.sqrt(result.ess))
    moved = (np.diff(result.chains, axis=1) != 0).mean(axis=(0, 1))
    assert (3 * moved > 0.3).all()
    assert result.record.outcome.acceptance["metropolis"] == pytest.approx(0.44, abs=0.08)


@pytest.mark.parametrize("move", ["de", "snooker", "stretch", "metropolis"])
def test_one_angle_whose_peak_straddles_zero(move):
    model = ptmpi.Model(lambda x: 2 * np.cos(x[:, 0]), {"a": ptmpi.Periodic(0, 2 * np.pi)}, True)
    result = ptmpi.sample(model, moves=move, rungs=1, seed=1, progress=False)
    bessel_ratio = 0.697775  # I1(2) / I0(2)
    assert abs(np.exp(1j * result.samples).mean() - bessel_ratio) < 3 / np.sqrt(result.ess)
