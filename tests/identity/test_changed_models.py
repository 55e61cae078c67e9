"""A folder takes only the model that it began with, give or take differences that do not matter."""

import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ptmpi
from ptmpi.identity.probes import spread_out
from ptmpi.model.tolerance import Tolerance

JOB = {"seed": 1, "ess": 500, "nan_is_zero": True, "progress": False}


def model(
    cut=8.0,
    edge=3.1,
    hole=0.7,
    near=0.0,
    light=-5.0,
    scale=2.0,
    undefined=np.nan,
    prior=(-10, 10),
    fixed=0.3,
    tilt=0.0,
    floor=-1e30,
    extra=lambda x: 0.0,
    **keywords,
):
    """Two peaks, one of weight e^-5, with zero regions of every kind."""

    def log_likelihood(points):
        x, y, offset = points.T
        heavy = -8 * ((x - 3) ** 2 + (y - offset) ** 2)
        values = np.logaddexp(heavy, -8 * ((x + 3) ** 2 + (y - 2) ** 2) + light) + extra(x)
        values[y > cut] = -np.inf
        values[np.hypot(x + 7, y + 7) < 2 * hole] = np.nan  # 1.5% of the prior
        values[np.hypot(x - 2.8, y - 0.3) < near] = -np.inf
        return np.where(x < -9.5, np.minimum(values, floor), values)

    return ptmpi.Model(
        log_likelihood,
        {"x": prior, "y": stats.norm(0, 5), "offset": fixed},
        vectorized=True,
        constraints=lambda points: (points[:, 0] < edge) | (points[:, 0] > 4),
        log_prior=lambda points: tilt * points[:, 1],
        derived={
            "time": lambda points: 2_450_000 + scale * points[:, 0],
            "root": lambda points: np.where(points[:, 1] > 0, np.abs(points[:, 1]), undefined),
            "simulated": lambda points: np.random.default_rng().random(len(points)),
        },
        **keywords,
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.h5")}


@pytest.fixture(scope="module", autouse=True)
def _rough_normalisation():
    """Each of these many models would otherwise integrate its prior over a million points."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ptmpi.model.normalisation.MOST_POINTS", 2**12)
        yield


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    result = ptmpi.sample(model(), output=tmp_path_factory.mktemp("finished"), **JOB)
    assert result.converged
    return result


@pytest.fixture
def folder(original, output):
    return shutil.copytree(original.folder, output)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cut": np.inf}, "in place of -inf"),
        ({"edge": 3.13}, "in place of -inf"),
        ({"edge": 3.05}, "is -inf or NaN in place of"),
        ({"hole": 0}, r"x=-[5-8].*in place of -inf or NaN"),
        ({"floor": 0}, r"x=-9\..*in place of -1e\+30"),
        ({"light": -4.8}, r"x=-[1-4].*the log-likelihood is"),
        ({"extra": lambda x: 0.05}, "the log-likelihood is"),
        ({"scale": 2.02}, "derived parameter time"),
        ({"undefined": 0.0}, "derived parameter root is 0.0 in place of nan"),
        ({"prior": (-10, 10.01)}, r"prior of x was uniform\(-10, 10\), and is now"),
        ({"prior": stats.truncnorm(-2, 2, 0, 5)}, "prior of x was"),
        ({"prior": ptmpi.Periodic(-10, 10)}, "prior of x was"),
        ({"tilt": 0.05}, "log-prior is"),
        ({"fixed": 0.31}, "the fixed offset was 0.3, and is now 0.31"),
    ],
)
def test_a_change_that_matters_is_named_and_nothing_is_touched(folder, change, words):
    before = contents(folder)
    with pytest.raises(ptmpi.InputError, match=words):
        ptmpi.sample(model(**change), output=folder, **JOB)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "change",
    [
        {"extra": lambda x: 0.01},
        {"extra": lambda x: 1e-5 * np.random.default_rng().standard_normal(len(x))},
        {"fixed": 0.1 + 0.2},
        {"fixed": 0.3000001},
        {"scale": 2.000001},
        {"prior": (-10, np.nextafter(10, 11))},
        {"labels": {"x": "$x$"}},
    ],
)
def test_a_change_that_does_not_matter_is_accepted(original, folder, change):
    again = ptmpi.sample(model(**change), output=folder, **JOB)
    assert np.array_equal(again.samples, original.samples)


@pytest.mark.parametrize("change", [{"guess": [-3, 2]}, {"groups": [["x", "y"]]}])
def test_a_guess_or_a_group_is_no_other_model(folder, change):
    assert ptmpi.sample(model(**change), output=folder, **JOB).converged


def test_a_small_hole_in_the_posterior_is_remembered(output):
    ptmpi.sample(model(near=0.05), output=output, **JOB)
    with pytest.raises(ptmpi.InputError, match=r"x=2\.[78].*in place of -inf"):
        ptmpi.sample(model(), output=output, **JOB)


@pytest.mark.parametrize("change", [{"cut": np.inf}, {"light": 0}, {"scale": 3}])
def test_a_run_that_has_hardly_begun_is_guarded_too(output, change):
    ptmpi.sample(model(cut=3), output=output, max_time=0, **JOB)
    with pytest.raises(ptmpi.InputError, match="changed since"):
        ptmpi.sample(model(**{"cut": 3} | change), output=output, **JOB)


def test_a_nan_that_stopped_the_run_can_be_mended(output):
    def build(value):
        def function(points):
            return np.where(
                np.abs(points[:, 0] - 1) < 1e-3, value, -8 * points[:, 0] ** 2 + 16 * points[:, 0]
            )

        return ptmpi.Model(function, {"x": (-50, 50)}, True)

    with pytest.raises(ptmpi.ModelError, match="NaN"):
        ptmpi.sample(build(np.nan), output=output, seed=1)
    assert ptmpi.sample(build(8.0), output=output, seed=1).converged


def test_a_zero_that_was_a_passing_failure_blocks_nothing(output):
    calls = 0

    def flaky(x):
        nonlocal calls
        calls += 1
        return np.where((np.arange(len(x)) == 9) & (len(x) > 200) & (calls % 2 == 0), -np.inf, 0)

    ptmpi.sample(model(extra=flaky), output=output, **JOB)
    assert ptmpi.sample(model(), output=output, **JOB).converged


def test_interchangeable_components_and_unit_cubes(output):
    def function(points):
        return -2 * ((np.sort(points, axis=1) - [-2, 2]) ** 2).sum(axis=1)

    pair = partial(ptmpi.Model, function, dict.fromkeys("ab", (-9, 9)), True)
    ptmpi.sample(pair(interchangeable=[["a"], ["b"]]), output=output / "pair", **JOB)
    with pytest.raises(ptmpi.InputError, match="changed since"):
        ptmpi.sample(pair(), output=output / "pair", **JOB)

    def cube(width, centre):
        return ptmpi.from_unit_cube(lambda x: -8 * (x[0] - centre) ** 2, lambda u: width * u, 1)

    small = JOB | {"output": output / "cube", "max_evaluations": 6000}
    ptmpi.sample(cube(10, 5), **small)
    ptmpi.sample(cube(10 + 1e-9, 5), **small)
    with pytest.raises(ptmpi.InputError, match="priors give other points"):
        ptmpi.sample(cube(10.1, 5), **small)
    with pytest.raises(ptmpi.InputError, match="the log-likelihood is"):
        ptmpi.sample(cube(10, 5.05), **small)


def with_flat_prior(guess, centre=1000):
    def function(points):
        return -0.5 * ((points[:, 0] - centre) / 1e-3) ** 2

    return ptmpi.Model(function, {"x": ptmpi.Flat()}, True, guess=[guess])


@pytest.fixture(scope="module")
def flat_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    return ptmpi.sample(with_flat_prior(1000.0), output=folder, max_evaluations=20_000, **JOB)


@pytest.mark.parametrize("guess", [1000.001, 1200.0])
def test_a_guess_that_moves_a_flat_prior_is_accepted(flat_run, output, guess):
    shutil.copytree(flat_run.folder, output)
    with pytest.raises(ptmpi.InputError, match="the log-likelihood is"):
        ptmpi.sample(with_flat_prior(guess, 1000.001), output=output, **JOB)
    counts = [
        ptmpi.sample(with_flat_prior(guess), output=output, max_time=0, **JOB).evaluations
        for _ in "abc"
    ]
    assert all(np.diff(counts) > 0)
    result = ptmpi.sample(with_flat_prior(guess), output=output, **JOB)
    assert result.converged
    assert abs(result.samples.mean() - 1000) < 5e-3 / np.sqrt(500)


def sharp(noise):
    data = np.random.default_rng(0).standard_normal(500).astype(np.float32)

    def function(points):
        rng = np.random.default_rng()
        terms = (points.astype(np.float32) * 1000 - data) ** 2
        total = np.cumsum(rng.permuted(terms, axis=1), axis=1)[:, -1]
        return -0.5 * total.astype(float) + noise * rng.standard_normal(len(points))

    return ptmpi.Model(function, {"x": (-10, 10)}, True)


def test_a_float32_sum_in_any_order_starts_and_resumes(output):
    for budget in (600, 3000, 9000, 20_000):
        assert ptmpi.sample(sharp(1e-5), output=output, max_evaluations=budget, **JOB).evaluations


def test_a_nat_of_noise_on_a_sharp_peak_is_refused():
    with pytest.raises(ptmpi.ModelError, match=r"two values.*random numbers"):
        ptmpi.sample(sharp(1.0), **JOB)


@pytest.mark.parametrize("fault", ["lags", "keeps", "overwrites"])
def test_a_stale_value_is_named(fault):
    seen, state = {}, np.zeros(1)

    def function(x):
        value, last = -(x[0] ** 2), seen.get("last", 0.0)
        if fault == "overwrites":
            value, state[0] = value + state[0], x[0]
        is_repeat = x[0] in seen and seen["point"] != x[0]
        seen.update({x[0]: 1, "last": value, "point": x[0]})
        return last if fault == "lags" or (fault == "keeps" and is_repeat) else value

    with pytest.raises(ptmpi.ModelError, match=r"two values.*stale value"):
        ptmpi.sample(ptmpi.Model(function, {"x": (-9, 9)}), **JOB)


def test_the_checks_cost_little_beside_the_run(output, monkeypatch):
    calls = 0

    def count(x):
        nonlocal calls
        calls += len(x)
        return 0.0

    result = ptmpi.sample(model(extra=count), output=output, **JOB | {"ess": 5000})
    assert 0 < calls - result.evaluations < 0.05 * result.evaluations
    calls = 0
    ptmpi.sample(model(extra=count), output=output, **JOB)
    assert 0 < calls < 0.025 * result.evaluations

    # The same run, had each call taken a minute.
    monkeypatch.setattr(
        "ptmpi.run.stopwatch.Stopwatch.effort",
        lambda *arguments: ptmpi.record.Effort(60.0 * result.evaluations, wall=1e7),
    )
    ptmpi.sample(model(extra=count), output=output, **JOB)
    calls = 0
    ptmpi.sample(model(extra=count), output=output, **JOB)
    assert 0 < calls <= 20


def test_probes_do_not_take_a_slow_job_past_its_time_limit(output, monkeypatch):
    calls = 0

    def count(x):
        nonlocal calls
        calls += len(x)
        return 0.0

    before = ptmpi.sample(model(), output=output, **JOB | {"max_evaluations": 3000}).evaluations
    monkeypatch.setattr("ptmpi.run.job.confirm_model", lambda *arguments: None)
    monkeypatch.setattr("ptmpi.identity.fingerprinter._GROWTH", 0)  # always due
    monkeypatch.setattr(
        "ptmpi.calls.cost.CostModel.saw_calls",
        lambda cost, *work: setattr(cost, "seconds_per_row", 60.0),
    )
    after = ptmpi.sample(model(extra=count), output=output, max_time=0, **JOB).evaluations
    assert 0 < calls == after - before


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e9, 1e9), st.floats(0, 1e12), st.floats(-0.01, 0.01), st.floats(-1e-5, 1e-5))
def test_the_tolerance(peak, depth, offset, share):
    tolerance, value = Tolerance(peak), np.array(peak - depth)
    assert not tolerance.exceeded(value, value + offset + share * depth)
    assert tolerance.exceeded(value, value + 0.05 + 0.01 * depth)
    assert tolerance.exceeded(value, -np.inf)
    assert tolerance.exceeded(-np.inf, value)
    assert not tolerance.exceeded(-np.inf, -np.inf)
    assert not tolerance.exceeded(value, np.nan)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 200), min_size=1, max_size=8), st.integers(1, 5))
def test_every_cluster_gets_a_probe_however_light(sizes, dim):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    latent = labels[:, None] + 0.01 * np.random.default_rng(0).random((len(labels), dim))
    assert sorted(labels[spread_out(latent, len(sizes))]) == list(range(len(sizes)))
