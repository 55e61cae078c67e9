"""Models that take a dict, and likelihoods that return more than their value."""

import time

import numpy as np
import pytest

import ptmpi
from ptmpi import Model
from ptmpi.errors import InputError, ModelError
from ptmpi.model.checking import check_model

PRIORS = {"a": (-3, 3), "fixed": 2.0, "b": (-3, 4)}
QUICK = {"seed": 1, "ess": 200, "progress": False}


def peak(a, b):
    return -(a * a + 2 * b * b) / 0.5  # a power would round differently in an array


def one_point(p):
    if p["a"] > 1:
        return -np.inf
    return peak(p["a"], p["b"]), p["a"] * p["fixed"], p["b"] > 0


def many_points(p):
    value = np.where(p["a"] > 1, -np.inf, peak(p["a"], p["b"]))
    return value, p["a"] * p["fixed"], p["b"] > 0


def model_of(function=many_points, **keywords):
    vectorized = keywords.pop("vectorized", function is many_points)
    return Model(function, PRIORS, vectorized, by_name=True, blobs=["twice", "up"], **keywords)


def assert_blobs_belong(result):
    a, b = result.samples.T
    assert len(np.unique(a)) > 50
    np.testing.assert_array_equal(result.derived["twice"], 2 * a)
    np.testing.assert_array_equal(result.derived["up"], b > 0)


@pytest.mark.parametrize("vectorized", [False, True])
def test_every_function_gets_a_dict(vectorized):
    x = np.arange(3.0)
    model = Model(
        lambda p: p["a"] + p["fixed"],
        PRIORS,
        vectorized,
        by_name=True,
        derived={"sum": lambda p: p["a"] + p["b"]},
        constraints=lambda p: p["b"] > 0,
        log_prior=lambda p: 10 * p["b"],
        predict=lambda best: [ptmpi.Prediction(lambda p, x: p["a"] * x + best["b"], x, x, 1.0)],
    )
    points = np.array([[1.0, 2.0], [1.0, -2.0]])
    found = model.evaluate(model.to_latent(points), nan_is_zero=False)
    assert found.log_likelihood == pytest.approx([23, -np.inf])
    assert model.derive(points).tolist() == [[3], [-1]]
    assert model.curves(points, points[0])[0].fitted.tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("function", "keywords", "ending"),
    [
        (lambda p: p["a"], {}, "or a dict with by_name=True"),
        (lambda p: p["a"], {"vectorized": True}, "or a dict with by_name=True"),
        (lambda a, fixed, b: a, {}, "or a dict with by_name=True"),
        (lambda x: x[0], {"by_name": True}, "its one argument is a dict"),
        (lambda x: (lambda: [][0])(), {}, r"b=\S+"),  # a fault further in gets no such advice
    ],
)
def test_a_function_of_another_form_is_told_its_argument(function, keywords, ending):
    with pytest.raises(ModelError, match=f"{ending}$"):
        check_model(Model(function, PRIORS, **keywords), nan_is_zero=False)


def counted_run(with_blobs, **keywords):
    """A run with a derived parameter, and the calls that it made."""
    calls = []

    def function(p):
        calls.append(len(p["a"]))
        return many_points(p) if with_blobs else many_points(p)[0]

    extras = {"blobs": ["twice", "up"], "units": {"twice": "m"}} if with_blobs else {}
    derived = {"sum": lambda p: p["a"] + p["b"]}
    model = Model(function, PRIORS, True, by_name=True, derived=derived, **extras)
    return ptmpi.sample(model, **QUICK, **keywords), sum(calls)


@pytest.fixture(scope="module")
def default_run():
    return counted_run(with_blobs=True)


@pytest.mark.parametrize(
    "keywords", [{}, {"rungs": 4, "moves": "de"}, {"method": "dynamic-temperature"}]
)
def test_blobs_belong_to_their_draws(default_run, keywords):
    result, _ = counted_run(with_blobs=True, **keywords) if keywords else default_run
    assert_blobs_belong(result)
    np.testing.assert_array_equal(result.derived["sum"], result.samples.sum(axis=1))
    assert [each.unit for each in result.record.job.derived] == ["", "m", ""]


def test_blobs_cost_no_call_and_change_no_draw(default_run):
    (result, calls), (plain, plain_calls) = default_run, counted_run(with_blobs=False)
    np.testing.assert_array_equal(result.samples, plain.samples)
    assert calls == plain_calls


def test_blobs_survive_stops_and_a_changed_one_is_refused(default_run, tmp_path):
    whole, _ = default_run
    for budget in (whole.evaluations // 10, whole.evaluations // 2, None):
        result = ptmpi.sample(model_of(one_point), output=tmp_path, max_evaluations=budget, **QUICK)
    np.testing.assert_array_equal(result.samples, whole.samples)
    assert_blobs_belong(ptmpi.load(tmp_path))
    changed = model_of(lambda p: (many_points(p)[0], p["a"], p["b"] > 0))
    with pytest.raises(InputError, match="derived parameter twice"):
        ptmpi.sample(changed, output=tmp_path, **QUICK | {"ess": 50_000})


def test_blobs_come_back_from_calls_with_a_timeout():
    def sometimes_stuck(p):
        time.sleep(5 * (np.abs(p["b"] - 0.5) < 5e-5).any())
        return many_points(p)

    model = model_of(sometimes_stuck, vectorized=True)
    assert_blobs_belong(ptmpi.sample(model, call_timeout=0.2, **QUICK))


@pytest.mark.parametrize("case", ["symmetric blob", "first's blob", "declared"])
def test_blobs_stay_right_under_a_symmetry(case):
    def blob(x):
        return x.sum(axis=1) if case == "symmetric blob" else x[:, 0]

    model = Model(
        lambda x: (-np.square((np.sort(x) - [2, 7]) / 0.1).sum(axis=1) / 2, blob(x)),
        {"a": (0, 10), "b": (0, 10)},
        True,
        blobs="blob",
        interchangeable=[["a"], ["b"]] * (case == "declared"),
    )
    result = ptmpi.sample(model, **QUICK)
    np.testing.assert_allclose(result.derived["blob"], blob(result.samples))
    ordered = np.mean(result.samples[:, 0] < result.samples[:, 1])
    assert ordered == pytest.approx(1 if case == "declared" else 0.5, abs=0.14)  # four errors


@pytest.mark.parametrize("early", [-np.inf, (-np.inf,), (-np.inf, None), [-1e300], np.nan])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_zero_likelihood_needs_no_blobs(early, vectorized):
    def function(p):
        first = early if np.isscalar(early) else early[0]
        return np.full(len(p["a"]), first) if vectorized else early

    found = model_of(function, vectorized=vectorized).evaluate(np.zeros((3, 2)), nan_is_zero=True)
    assert (found.log_likelihood <= -1e300).all()
    assert np.isnan(found.blobs).all()


@pytest.mark.parametrize(
    ("function", "vectorized", "words"),
    [
        (lambda p: 0.0, False, r"1 value in place of the 3 of \(log_likelihood, twice, up\)"),
        (lambda p: (0.0, 1, 2, 3), False, "4 values in place of the 3"),
        (lambda p: (0.0, [1, 2], 3), False, r"shape \(2,\) in place of one value for .*'twice'"),
        (lambda p: (0.0, 1, "text"), False, "str in place of a number for the blob 'up'"),
        (lambda p: (p["a"], p["a"], p["a"].sum()), True, r"shape \(\) in place of .*'up'"),
        (lambda p: p["a"], True, "1 value in place of the 3"),
    ],
)
def test_a_wrong_return_is_named(function, vectorized, words):
    with pytest.raises(ModelError, match=words):
        check_model(model_of(function, vectorized=vectorized), nan_is_zero=False)


def test_unnamed_blobs_are_explained():
    with pytest.raises(ModelError, match=r"3 values \(name all but the first with blobs="):
        check_model(Model(many_points, PRIORS, True, by_name=True), nan_is_zero=False)


@pytest.mark.parametrize("blobs", [["a"], ["fixed"], ["sum"], ["c", "c"], [1], {"c", "d"}])
def test_blobs_need_their_own_names_in_order(blobs):
    with pytest.raises(InputError, match="blobs"):
        Model(np.sum, PRIORS, blobs=blobs, derived={"sum": np.sum})
