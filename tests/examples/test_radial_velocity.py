from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import ptmpi
from ptmpi.errors import InputError
from ptmpi.examples import demonstration, radial_velocity
from ptmpi.examples.kepler import orbital_velocity
from ptmpi.examples.velocity_table import read_velocities

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data sets")
ORBIT = {
    "period_1": 17.3,
    "amplitude_1": 20,
    "longitude_1": 1,
    "e_cos_omega_1": 0.2,
    "e_sin_omega_1": -0.1,
}


def textbook_velocity(times, period, amplitude, longitude, e_cos, e_sin):
    e, omega = np.hypot(e_cos, e_sin), np.arctan2(e_sin, e_cos)
    means = (2 * np.pi * times / period + longitude - omega) % (2 * np.pi)
    anomaly = np.array(
        [optimize.brentq(lambda x, m: x - e * np.sin(x) - m, -1, 8, (m,), 1e-14) for m in means]
    )
    true = np.arctan2(np.sqrt(1 - e * e) * np.sin(anomaly), np.cos(anomaly) - e)
    return amplitude * (np.cos(true + omega) + e * np.cos(omega))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(-100, 100, 60))
    times -= times.mean()
    velocity = textbook_velocity(times, *ORBIT.values()) + rng.normal(0, 2, 60)
    rows = [
        f"{t + 500} {v + 3e4 * (i % 2)} 2 {'AB'[i % 2]}"
        for i, (t, v) in enumerate(zip(times, velocity, strict=True))
    ]
    path = tmp_path_factory.mktemp("star") / "velocities.txt"
    path.write_text("\n".join(rows))
    return str(path)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0, 0.999), st.floats(-np.pi, np.pi), st.floats(0, 2 * np.pi))
def test_the_orbit_matches_a_root_finder(e, omega, longitude):
    orbit = (3.0, 1.0, longitude, e * np.cos(omega), e * np.sin(omega))
    periastron = 3 * (omega - longitude) / (2 * np.pi)
    times = periastron + np.r_[np.linspace(-3, 3, 25), np.geomspace(1e-6, 0.1, 8)]
    found = orbital_velocity(times, *np.reshape(orbit, (5, 1, 1)))
    np.testing.assert_allclose(found[0], textbook_velocity(times, *orbit), atol=1e-7)


def test_the_likelihood_and_the_folded_curve(table):
    model, data = radial_velocity.model(table), read_velocities(table)
    point = np.array([*ORBIT.values(), 1, 3e4, 0.5, 1.5])
    mean = textbook_velocity(data.time - 500, *ORBIT.values()) + point[5 + data.source]
    exact = stats.norm(mean, np.hypot(2, point[7 + data.source])).logpdf(data.velocity).sum()
    assert model.log_likelihood(point[None])[0] == pytest.approx(exact)
    np.testing.assert_allclose(model.derive(point[None]), [[0.05**0.5, 2 * np.pi - np.arctan(0.5)]])
    (curve,) = model.curves(point[None], point)
    np.testing.assert_allclose(curve.y - curve.fitted, data.velocity - mean, atol=1e-8)


@pytest.mark.parametrize("options", [{"planets": "3"}, {"noise": "gp"}, {"planets": "0"}])
def test_rows_do_not_depend_on_their_batch(table, options):
    model = radial_velocity.model(table, **options)
    latent = model.relabel(model.space.draw(np.random.default_rng(0), 210))
    whole, *parts = (
        model.evaluate(rows, nan_is_zero=False).log_likelihood
        for rows in (latent, latent[:1], latent[1:8], latent[8:])
    )
    np.testing.assert_array_equal(whole, np.concatenate(parts))


def test_only_planets_with_equal_priors_are_ordered(table):
    assert radial_velocity.model(table, planets="3").log_evidence_offset == pytest.approx(np.log(6))
    model = radial_velocity.model(
        table, planets="2", period_2="9:11", period="2:50", eccentricity="0"
    )
    assert model.log_evidence_offset == 0
    assert [p.prior for p in model.parameters[:6:3]] == ["loguniform(2, 50)", "loguniform(9, 11)"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"planets": "two"}, "whole number"),
        ({"period": "0:10"}, "positive"),
        ({"period": "10:2"}, "rising"),
        ({"perod": "2:10"}, "no option"),
        ({"eccentricity": "0.3"}, "circular"),
        ({"noise": "red"}, "white, gp"),
        ({"time": "bjd"}, "no column"),
    ],
)
def test_bad_options(table, options, words):
    with pytest.raises(InputError, match=words):
        radial_velocity.model(table, **options)


@pytest.mark.slow
def test_a_cold_start_finds_the_planet(table):
    result = ptmpi.sample(radial_velocity.model(table), seed=1, ess=500, progress=False)
    orbit = result.samples[:, :5]
    assert result.converged
    assert orbit[:, 0].std() < 0.1
    assert (np.abs(orbit.mean(axis=0) - list(ORBIT.values())) < 4 * orbit.std(axis=0)).all()


@pytest.mark.slow
def test_the_demonstration_weighs_its_two_aliases():
    # The model is linear but for the period, and both aliases have one amplitude and one width.
    frequencies = np.linspace(0.01, 0.8, 4000)
    angles = 2 * np.pi * frequencies[:, None] * demonstration.TIMES
    designs = np.dstack([np.cos(angles), np.sin(angles), np.ones_like(angles)])
    squares = np.array([np.linalg.lstsq(each, demonstration.OBSERVED)[1][0] for each in designs])
    density = np.exp(-squares / 2 / demonstration.ERROR**2) / frequencies
    exact = density[frequencies < 0.5].sum() / density.sum()
    result = ptmpi.sample(demonstration.model, seed=1, progress=False)
    assert result.converged
    assert len(result.modes) == 2
    assert np.mean(result.samples[:, 0] > 2) == pytest.approx(exact, abs=0.045)  # four errors


@needs_data
@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("rv_51peg/Birkby2017_table1.txt", [153, 91, 41, 180, 45, 129]),
        ("rv_hd164922/164922_fixed.txt", [73, 276, 52]),
        ("rv_k2_24/epic203771098.csv", [32]),
        ("rv_toi141/rvs_toi141.dat", [7, 8, 176, 47]),
    ],
)
def test_published_tables_load(path, counts):
    data = read_velocities(str(DATA / path))
    assert np.bincount(data.source).tolist() == counts
    assert data.time.min() > 2000 > 100 > data.error.max()


@needs_data
def test_the_evidence_challenge_check_value():
    activity = {"gp_amplitude": str(3**0.5), "gp_decay": "50", "gp_period": "20"}
    for smoothness in ("0.5", "0.1:1"):
        path = str(DATA / "eprv3/rvs_0001.txt")
        model = radial_velocity.model(
            path, planets="0", noise="gp", gp_smoothness=smoothness, **activity
        )
        row = np.array([[0, 2, 3**0.5, 50, 20, 0.5]])
        assert model.log_likelihood(row)[0] == pytest.approx(-478.13251, abs=1e-5)


def test_a_wider_eccentricity_prior_is_renormalised(table):
    model = radial_velocity.model(table, e_cos_omega="-1:1", e_sin_omega="-1:1")
    assert model.log_evidence_offset == pytest.approx(np.log(4 / np.pi), abs=0.006)
