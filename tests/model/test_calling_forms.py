"""Each form gives here what it gives in its own package."""

import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ptmpi
from ptmpi.errors import InputError, ModelError
from ptmpi.model import from_log_probability, from_unit_cube
from ptmpi.model.adapters.derived_columns import DerivedColumns

LATENT = np.random.default_rng(0).normal(size=(6, 2))
BOX = [(-5, 5)] * 2


def box(u):
    return 10 * u - 5


def value(x):
    return -np.sum(np.square(x), axis=-1) / 2


def evaluated(model, latent=LATENT):
    return model.evaluate(latent, nan_is_zero=False)


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize(
    ("given", "bounds", "names"),
    [
        (["a", "b", "c"], {"c": (2, 3), "a": (0, 1), "b": (1, 2)}, ("a", "b", "c")),
        ({"c": [2, 0], "a": 1}, [(0, 1), (1, 2), (2, 3)], ("c_1", "a", "c_0")),
    ],
)
def test_emcees_named_parameters(given, bounds, names, by_name):
    emcee = pytest.importorskip("emcee")

    def log_prob(p, scale):
        return scale * p["a"] + np.ravel(p["c"])[0] ** 2

    model = from_log_probability(log_prob, bounds, parameter_names=given, args=[3], by_name=by_name)
    found = evaluated(model, np.c_[LATENT, LATENT[:, 0]])
    peer = emcee.EnsembleSampler(8, 3, log_prob, parameter_names=given, args=[3])
    assert (model.names, [p.low for p in model.parameters]) == (names, [0, 1, 2])
    np.testing.assert_array_equal(found.log_likelihood, peer.compute_log_prob(found.points)[0])


DTYPE = [("twice", float), ("pair", float, 2)]
EMCEE_FORMS = [
    (lambda x: (value(x), 2 * x[0], *x), {"blobs": ["t", "u", "v"]}, ("t", "u", "v")),
    (lambda x: np.r_[value(x), 2 * x[0], x], {"blobs": True}, ("blob_0", "blob_1", "blob_2")),
    (lambda x: (value(x), 2 * x[0], x), {"blobs_dtype": DTYPE}, ("twice", "pair_0", "pair_1")),
    (lambda x: (value(x), {"t": 2 * x[0], "u": x[0], "v": x[1]}), {"blobs": True}, ("t", "u", "v")),
    (lambda x: (value(x), {"t": 2 * x[0], "u": x}), {"blobs": True}, ("t", "u_0", "u_1")),
    (
        lambda x: (value(x), {"pair": x, "twice": 2 * x[0]}),
        {"blobs_dtype": DTYPE},
        ("twice", "pair_0", "pair_1"),
    ),
]


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(("function", "options", "names"), EMCEE_FORMS)
def test_emcees_blobs(function, options, names, vectorized):
    def single(x):
        return function(x) if x[0] > 0 else (-np.inf, None)

    log_prob = (lambda rows: list(map(single, rows))) if vectorized else single
    model = from_log_probability(log_prob, BOX, vectorized=vectorized, **options)
    found = evaluated(model)
    kept = found.points[:, 0] > 0
    x = found.points[kept]
    assert model.blobs == names
    assert 0 < len(x) < len(kept)
    np.testing.assert_array_equal(
        found.log_likelihood, np.where(kept, value(found.points), -np.inf)
    )
    np.testing.assert_array_equal(found.blobs[kept], np.c_[2 * x[:, 0], x])


def test_the_calls_that_name_the_blobs_are_ordinary_ones():
    def log_prob(x):
        assert x[0] > 4
        return value(x), {"root": np.sqrt(x[0] - 4)}

    allowed = {"constraints": lambda x: x[0] > 4, "guess": [4.5, 0]}
    assert from_log_probability(log_prob, BOX, blobs=True, **allowed).blobs == ("root",)
    assert from_log_probability(log_prob, BOX, blobs=False).blobs == ()
    with pytest.raises(ModelError, match=r"(?s)raised AssertionError.* at x0="):
        from_log_probability(log_prob, BOX, blobs=True)


@pytest.mark.parametrize("options", [{"blob": True}, {"blobs": ["u", "v"]}, {}])
def test_dynestys_blobs(options):
    dynesty = pytest.importorskip("dynesty")

    def likelihood(x):
        return value(x), np.array([x[0] * x[1], x[1]])

    rng = np.random.default_rng(0)
    peer = dynesty.NestedSampler(likelihood, box, 2, nlive=20, blob=True, rstate=rng)
    found = evaluated(from_unit_cube(likelihood, box, 2, **options), stats.norm.ppf(peer.live_u))
    np.testing.assert_allclose(found.log_likelihood, peer.live_logl)
    np.testing.assert_allclose(found.blobs, np.array(peer.live_blobs)[:, : 2 * bool(options)])


@pytest.mark.parametrize("vectorized", [False, True])
def test_nautilus_with_its_prior_and_blobs(vectorized):
    nautilus = pytest.importorskip("nautilus")
    prior = nautilus.Prior()
    for key, dist in {"a": (-5, 5), "fixed": 3.0, "b": stats.norm(1, 2), "tied": "a"}.items():
        prior.add_parameter(key, dist)

    def likelihood(p):
        return -(p["a"] ** 2) - p["b"] ** 2, p["fixed"] * p["tied"], p["b"]

    options = {"blobs_dtype": [("u", float), ("v", float)], "vectorized": vectorized}
    model = from_unit_cube(likelihood, prior, **options)
    values, blobs = nautilus.Sampler(prior, likelihood, **options).evaluate_likelihood(
        stats.norm.cdf(LATENT)
    )
    assert (model.names, model.blobs) == (("a", "b"), ("u", "v"))
    np.testing.assert_allclose(evaluated(model).log_likelihood, values)
    np.testing.assert_allclose(evaluated(model).blobs, blobs.tolist())


def test_columns_of_blobs_from_a_vectorised_likelihood():
    model = from_unit_cube(lambda x: (value(x), x[:, 0], x), box, 2, vectorized=True, blob=True)
    for count in (1, 2, 3, 6):
        found = evaluated(model, LATENT[:count])
        np.testing.assert_array_equal(found.blobs, found.points[:, [0, 0, 1]])


def with_sum(u):
    x = box(u)
    return np.concatenate([x, x.sum(axis=-1, keepdims=True)], axis=-1)


def of_sum(row):
    return value(row[..., :2]) - row[..., 2] ** 2 / 2


@pytest.mark.parametrize("vectorized", [False, True])
def test_ultranests_derived_columns(vectorized):
    ultranest = pytest.importorskip("ultranest")
    options = {"derived_param_names": ["sum"], "vectorized": vectorized}
    peer = ultranest.ReactiveNestedSampler(["a", "b"], of_sum, with_sum, **options)
    rows = peer.transform(stats.norm.cdf(LATENT))
    found = evaluated(from_unit_cube(of_sum, with_sum, ["a", "b"], **options))
    np.testing.assert_allclose(np.c_[found.points, found.blobs], rows)
    np.testing.assert_allclose(found.log_likelihood, peer.loglike(rows))


def test_derived_columns_by_name():
    options = {"derived_param_names": ["sum"], "by_name": True}
    found = evaluated(from_unit_cube(lambda p: p["sum"] - p["a"], with_sum, ["a", "b"], **options))
    np.testing.assert_allclose(found.log_likelihood, found.points[:, 1])


def test_a_run_with_derived_columns_resumes_under_a_time_limit(output):
    def run(**keywords):
        model = from_unit_cube(of_sum, with_sum, 2, derived_param_names=["sum"], vectorized=True)
        return ptmpi.sample(model, seed=1, output=output, progress=False, **keywords)

    result = run()
    np.testing.assert_allclose(result.derived["sum"], result.samples.sum(axis=1), atol=1e-12)
    assert result.derived["sum"].var() == pytest.approx(2 / 3, rel=0.13)  # four errors
    assert run(call_timeout=60).converged


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.floats(1e-6, 1 - 1e-6), min_size=4, max_size=4))
def test_the_columns_of_a_point_that_was_never_transformed(cube):
    def transform(u):
        last, count = 10 ** (20 * u[:, 3] - 10), np.floor(3 * u[:, 1])
        return np.c_[last * u[:, 0], count, stats.norm._isf(u[:, 2]), last, u[:, 0] + count]

    (row,) = transform(np.array([cube]))
    np.testing.assert_allclose(DerivedColumns(transform, 4).whole_row(row[:4]), row, rtol=1e-7)


def multinest_prior(cube, ndim, nparams):
    for i in range(ndim):
        cube[i] = box(cube[i])
    if nparams > ndim:
        cube[2] = cube[0] + cube[1]


def multinest_likelihood(cube, ndim, nparams):
    if nparams > ndim:
        cube[3] = 2 * cube[2]
    return value([cube[i] for i in range(ndim)])


@pytest.mark.parametrize("options", [{}, {"n_params": 4}, {"derived_param_names": ["s", "t"]}])
@pytest.mark.parametrize(
    "likelihood", [multinest_likelihood, lambda cube, n, m, lnew: multinest_likelihood(cube, n, m)]
)
def test_pymultinests_arguments(likelihood, options):
    found = evaluated(from_unit_cube(likelihood, multinest_prior, 2, **options))
    width = 4 if options else 2
    for index, u in enumerate(stats.norm.cdf(LATENT)):
        cube = (ctypes.c_double * width)(*u)  # as pymultinest.run calls them
        multinest_prior(cube, 2, width)
        assert found.log_likelihood[index] == pytest.approx(multinest_likelihood(cube, 2, width))
        np.testing.assert_allclose(np.r_[found.points[index], found.blobs[index]], list(cube))


def test_pymultinest_solve_pads_the_cube_and_hides_the_columns():
    found = evaluated(from_unit_cube(value, lambda cube: with_sum(cube[:2]), 2, n_params=3))
    np.testing.assert_allclose(found.log_likelihood, value(found.points))
    np.testing.assert_allclose(found.blobs[:, 0], found.points.sum(axis=1))


def test_periodic_flags_are_no_indices():
    model = from_unit_cube(value, box, 2, periodic=[True, False])
    assert model.space.periodic.tolist() == [True, False]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: from_log_probability(value, BOX, parameter_names={"a": [0, 2]}), "every column"),
        (lambda: from_log_probability(value, {"a": (0, 1)}, parameter_names=["b"]), "names: b"),
        (lambda: from_log_probability(value, BOX, blobs_dtype="colour"), "NumPy dtype"),
        (lambda: from_log_probability(lambda x: -np.inf, BOX, blobs=True), "name its blobs"),
        (lambda: from_unit_cube(lambda x: (0.0, x), box, 2, blobs=["a"]), "2 blob values"),
        (lambda: from_unit_cube(value, box, 2, derived_param_names=["a"]), "in place of 3 columns"),
        (lambda: from_unit_cube(value, box, 2, n_params=1), "n_params"),
        (lambda: from_unit_cube(value, box), "names"),
    ],
)
def test_what_is_refused(make, words):
    with pytest.raises((InputError, ModelError), match=words):
        evaluated(make())
