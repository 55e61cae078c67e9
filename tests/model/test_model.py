import sys

import numpy as np
import pytest
from astropy import units
from scipy import stats
from scipy.special import logsumexp

from ptmpi.errors import InputError, ModelError
from ptmpi.model import Flat, Model, Periodic, Prediction, from_unit_cube
from ptmpi.model.checking import check_model

SQUARE = {"a": (0, 1), "b": (0, 1)}
POINTS = np.array([[0.25, 0.5], [0.75, 0.125], [0.5, 0.5]])


def evaluate(model, points=POINTS, nan_is_zero=False):
    return model.evaluate(model.to_latent(points), nan_is_zero=nan_is_zero)


def log_integral(model, reach=8, count=401):
    """The evidence as the sampler defines it, by quadrature over two latent coordinates."""
    axis, step = np.linspace(-reach, reach, count, retstep=True)
    latent = np.dstack(np.meshgrid(axis, axis + step / 3)).reshape(-1, 2)
    terms = model.evaluate(latent, nan_is_zero=False).log_likelihood + model.space.log_prior(latent)
    return logsumexp(terms) + 2 * np.log(step)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_fixed_parameter_keeps_its_place_and_edits_do_no_harm(vectorized):
    def log_likelihood(x):
        value = x @ [1, 10, 100]
        x[...] = -1
        return value

    model = Model(log_likelihood, {"a": (0, 1), "c": 7, "b": (0, 1)}, vectorized)
    assert (model.names, model.fixed) == (("a", "b"), {"c": 7})
    for _ in range(2):
        found = evaluate(model)
        np.testing.assert_allclose(found.points, POINTS)
        np.testing.assert_allclose(found.log_likelihood, 70 + POINTS @ [1, 100])


@pytest.mark.parametrize("vectorized", [False, True])
def test_excluded_points_cost_no_call(vectorized):
    seen = []

    def log_likelihood(x):
        seen.append(x.reshape(-1, 2))
        return x[..., 0]

    model = Model(log_likelihood, SQUARE, vectorized, constraints=lambda x: x[..., 0] > 0.7)
    assert evaluate(model, POINTS[[0, 2]]).calls == len(seen) == 0
    found = evaluate(model)
    np.testing.assert_allclose(found.log_likelihood, [-np.inf, 0.75, -np.inf])
    assert found.calls == len(np.vstack(seen)) == 1


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: sys.exit(0), "raised SystemExit"),
        (lambda: np.nan, "returned NaN"),
        (lambda: np.inf, r"returned \+inf"),
        (lambda: 1e308, r"returned \+1e\+308"),
    ],
)
def test_a_fault_names_its_point(fault, words, vectorized):
    def one(x):
        return fault() if x[0] > 0.7 else 0.0

    model = Model((lambda rows: [one(x) for x in rows]) if vectorized else one, SQUARE, vectorized)
    with pytest.raises(ModelError, match=rf"{words}.* at a=0\.7[45]\d*, b=0\.12") as caught:
        evaluate(model)
    assert (caught.value.__cause__ is not None) == ("raised" in words)


def test_nan_can_be_counted_but_infinity_cannot():
    model = Model(lambda x: np.nan if x[0] > 0.7 else 1, SQUARE)
    found = evaluate(model, nan_is_zero=True)
    assert (found.log_likelihood.tolist(), found.nans) == ([1, -np.inf, 1], 1)
    with pytest.raises(ModelError, match="inf"):
        evaluate(Model(lambda x: np.inf, SQUARE), nan_is_zero=True)


@pytest.mark.parametrize(
    ("function", "vectorized", "words"),
    [
        (lambda x: x, False, r"shape \(2,\)"),
        (lambda x: None, False, "NoneType"),
        (lambda x: "1.5", False, "str"),
        (lambda x: x[0] * units.m, False, "quantity in m"),
        (lambda x: 1j, False, "complex"),
        (lambda x: np.ma.masked, False, "NaN"),
        (lambda x: x.sum(), True, r"shape \(\)"),
        (lambda x: x.sum(axis=0), True, r"shape \(2,\)"),
        (lambda x: x[:, 0] - x.mean(), True, "two values"),
        (lambda x: np.random.default_rng().random(), False, "two values"),
    ],
)
@pytest.mark.parametrize("draws", [2, 12])
def test_the_check_catches_a_bad_likelihood(function, vectorized, words, draws):
    with pytest.raises(ModelError, match=words):
        check_model(Model(function, SQUARE, vectorized), nan_is_zero=False, draws=draws)


def test_the_check_tries_derived_parameters_and_counts_finite_draws():
    model = Model(lambda x: 0.0 if x[0] < 0.3 else -np.inf, SQUARE)
    report = check_model(model, nan_is_zero=False, draws=2000)
    assert report.finite_share == pytest.approx(0.3, abs=0.04)  # four standard errors
    with pytest.raises(ModelError, match="'c' raised IndexError"):
        check_model(Model(np.sum, SQUARE, derived={"c": lambda x: x[2]}), nan_is_zero=False)


def test_a_constraint_must_be_a_truth():
    with pytest.raises(ModelError, match="True or False"):
        evaluate(Model(np.sum, SQUARE, constraints=lambda x: x[0] - 0.5))


@pytest.mark.parametrize(
    ("options", "mass"),
    [
        ({"constraints": lambda x: (x**2).sum(axis=1) < 1}, np.pi / 4),
        ({"constraints": lambda x: x.sum(axis=1) < 0.1}, 0.005),
        ({"log_prior": lambda x: np.log(x[:, 0]) + 3}, np.exp(3) / 2),
        ({"interchangeable": [["a"], ["b"]]}, 1 / 2),
        ({"interchangeable": [["a"], ["b"]], "constraints": lambda x: x[:, 1] < 0.5}, 1 / 8),
    ],
)
def test_a_cut_prior_is_renormalised(options, mass):
    model = Model(lambda x: np.zeros(len(x)), SQUARE, True, **options)
    assert model.log_evidence_offset == pytest.approx(-np.log(mass), abs=0.006)  # three errors
    assert log_integral(model, 5, 801) == pytest.approx(np.log(mass), abs=0.01)


def test_a_prior_too_small_to_normalise_gives_no_evidence():
    model = Model(np.sum, SQUARE, True, constraints=lambda x: x.sum(axis=1) < 1e-4)
    assert model.log_evidence_offset is None
    assert "no evidence" in model.evidence_note


def test_the_reference_of_a_flat_prior_is_divided_out():
    def log_likelihood(x):
        return stats.norm.logpdf(x[:, 0], 40, 10) + stats.gamma.logpdf(x[:, 1] - 2, 3)

    model = Model(log_likelihood, {"a": Flat(), "b": Flat(low=2)}, True)
    assert log_integral(model) == pytest.approx(0, abs=1e-5)
    np.testing.assert_allclose(model.log_prior(np.array([[1e3, 5.0]])), 0, atol=1e-12)
    assert model.log_evidence_offset is None


def test_draws_land_inside_a_density_with_narrow_hidden_bounds():
    def log_prior(x):
        return np.where((np.abs(x - 3e-15) < 1e-15).all(axis=1), 0.0, -np.inf)

    priors = {f"x{i}": Flat() for i in range(20)}
    model = Model(lambda x: x[:, 0], priors, True, log_prior=log_prior, guess=[2.1e-15] * 20)
    assert check_model(model, nan_is_zero=False, draws=500).finite_share > 0.9


def test_a_slanted_density_is_covered_beyond_its_edges_along_the_axes():
    density = stats.multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]])
    priors = {"a": Flat(), "b": Flat()}
    model = Model(lambda x: 0 * x[:, 0], priors, True, log_prior=density.logpdf, guess=[0, 0])
    assert log_integral(model, 7.5, 1201) == pytest.approx(0, abs=1e-3)


def test_relabelling_moves_whole_components():
    priors = {"p1": (0, 9), "k1": (0, 1), "c": (0, 1), "p2": (0, 9), "k2": (0, 1)}
    model = Model(np.sum, priors, interchangeable=[["p1", "k1"], ["p2", "k2"]])
    latent = np.array([[2.0, 0.1, 0.5, 1.0, 0.9]])
    assert model.relabel(latent).tolist() == [[1.0, 0.9, 0.5, 2.0, 0.1]]
    assert model.evaluate(latent, nan_is_zero=False).calls == 0


@pytest.mark.parametrize("second", [(0, 1), stats.bernoulli(0.3)])
def test_ties_between_components_count_once(second):
    priors = {
        f"{name}{i}": p for i in "123" for name, p in [("n", stats.binom(2, 0.4)), ("k", second)]
    }
    components = [[f"n{i}", f"k{i}"] for i in "123"]
    model = Model(lambda x: 0 * x[:, 0], priors, True, interchangeable=components)
    assert model.discrete.tolist() == [True, second != (0, 1)] * 3
    latent = model.space.draw(np.random.default_rng(0), 60_000)
    found = model.evaluate(latent, nan_is_zero=False)
    assert found.calls / len(latent) == pytest.approx(1 / 6, abs=0.006)  # four errors
    ordered = model.evaluate(model.relabel(latent), nan_is_zero=False)
    assert ordered.calls == len(latent)
    assert (np.diff(ordered.points[:, ::2]) >= 0).all()


def test_components_are_compared_by_their_priors_and_not_their_descriptions():
    histograms = [stats.rv_histogram((counts, [0.0, 1, 2])) for counts in ([1, 3], [3, 1])]
    both = {"interchangeable": [["a"], ["b"]]}
    with pytest.raises(InputError, match="equal priors"):
        Model(np.sum, dict(zip("ab", histograms, strict=True)), **both)
    with pytest.raises(InputError, match="equal priors"):
        from_unit_cube(np.sum, lambda u: u * [1, 2], ["a", "b"], **both)
    assert Model(np.sum, {"a": stats.gamma(2), "b": stats.gamma(2.0, scale=1)}, **both).interchange
    falling = from_unit_cube(np.sum, lambda u: -u, ["a", "b"], **both)
    assert falling.evaluate(falling.relabel(POINTS), nan_is_zero=False).calls == len(POINTS)


@pytest.mark.parametrize("form", ["single", "array", "list"])
def test_a_quantity_keeps_its_scale(form):
    def ratio(x):
        value = x[..., 0] * units.km / units.m
        return list(value) if form == "list" else value

    derived = {"ratio": ratio, "length": lambda x: x[..., 0] * units.km}
    model = Model(ratio, SQUARE, form != "single", derived=derived)
    np.testing.assert_allclose(evaluate(model).log_likelihood, 1000 * POINTS[:, 0])
    np.testing.assert_allclose(model.derive(POINTS), POINTS[:, :1] * [1000, 1])


def test_descriptions_guesses_groups_and_predictions():
    model = Model(
        np.sum,
        {"a": (0, 1), "c": 2, "b": (0, 1)},
        derived={"turn": (lambda x: -x[0], Periodic(0, 1))},
        labels={"a": "$a$"},
        units={"turn": "turns"},
        guess={"b": 0.2},
        groups=[["b", "c"]],
        predict=Prediction(lambda p, x: p[0] + p[1] * x, [0, 1], [5, 6], 0.1),
    )
    (turn,), (curve,) = model.derived_parameters, model.curves(POINTS, POINTS[1])
    assert (model.parameters[0].label, turn.unit, turn.periodic) == ("$a$", "turns", True)
    np.testing.assert_allclose(model.derive(POINTS)[:, 0], 1 - POINTS[:, 0])
    np.testing.assert_allclose(model.to_points(model.guess), [[0.5, 0.2]])
    assert [group.tolist() for group in model.groups] == [[1]]
    np.testing.assert_allclose(curve.fitted, [0.75, 2.75])
    np.testing.assert_allclose(curve.predictions, POINTS[:, :1] + 2 * curve.grid)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"guess": [0.5, 3]}, "b = 3 is outside"),
        ({"guess": [0.5]}, "2 values"),
        ({"guess": {"z": 1}}, "'z'"),
        ({"units": {"z": "m"}}, "'z'"),
        ({"groups": [["a", "z"]]}, "'z'"),
        ({"groups": ["a", "b"]}, "lists of names"),
        ({"derived": {"a": np.sum}}, "has a prior"),
        ({"jumps": [(np.sum, -1)]}, "positive weight"),
        ({"priors": {"a": 1}}, "no free parameter"),
        ({"priors": [(0, 1)]}, "dict"),
        ({"priors": {"a": (0, 1), "b": (0, 2)}, "interchangeable": [["a"], ["b"]]}, "equal priors"),
        ({"priors": {"a": Flat(), "b": Flat()}, "interchangeable": [["a"], ["b"]]}, "give bounds"),
        ({"log_likelihood": 3}, "must be a function"),
    ],
)
def test_bad_declarations(options, words):
    with pytest.raises(InputError, match=words):
        Model(**{"log_likelihood": np.sum, "priors": SQUARE} | options)
