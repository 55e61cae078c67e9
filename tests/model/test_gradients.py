"""The chain rule into the latent space, and the check of a user's gradient."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ptmpi
from ptmpi import Flat, Model, Periodic
from ptmpi.errors import ModelError
from ptmpi.model.checking import check_model

PRIORS = {
    "uniform": (-2, 3),
    "fixed": 0.4,
    "log": stats.loguniform(0.1, 10),
    "normal": stats.norm(1, 2),
    "lognormal": stats.lognorm(0.5),
    "cut": stats.truncnorm(-1, 2),
    "gamma": stats.gamma(3),
    "angle": Periodic(1, 1 + 2 * np.pi),
    "line": Flat(scale=0.1),
    "half": Flat(low=0),
    "count": stats.poisson(3),
}
BOX = dict.fromkeys("abc", (-5, 5))


def waves(x):
    return np.sin(x).sum(axis=-1) + np.cos(x[..., 0] * x[..., 1])


def waves_and_gradient(x):
    gradient = np.cos(x)
    gradient[..., :2] -= np.sin(x[..., :1] * x[..., 1:2]) * x[..., 1::-1]
    return waves(x), gradient


def nested(u):
    return np.array([3 * u[0], 3 * u[0] * u[1], stats.norm.ppf(u[2]) + u[1]])


MODELS = [
    Model(waves, PRIORS, value_and_gradient=waves_and_gradient),
    Model(None, PRIORS, True, value_and_gradient=waves_and_gradient, log_prior=lambda x: -x[:, 2]),
    ptmpi.from_unit_cube(waves, nested, 3, value_and_gradient=waves_and_gradient),
]


@pytest.mark.parametrize("model", MODELS)
@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6))
def test_the_latent_gradient_is_that_of_the_tempered_term(model, seed):
    latent = np.random.default_rng(seed).uniform(-1.5, 1.5, (1, model.dim))
    found, steps = model.evaluate(latent, nan_is_zero=False), 1e-6 * np.eye(model.dim)
    above, below = (model.evaluate(latent + s, nan_is_zero=False) for s in (steps, -steps))
    expected = (above.log_likelihood - below.log_likelihood) / 2e-6
    np.testing.assert_allclose(found.gradient[0], expected, rtol=1e-5, atol=1e-6)
    assert found.calls == 1


def test_a_gradient_by_name_with_blobs():
    def function(p):
        return (p["a"] * p["b"], {"b": p["a"], "a": p["b"]}, p["k"]) if p["a"] < 5 else -np.inf

    priors = {"a": stats.norm(0, 2), "k": 7, "b": stats.norm()}
    model = Model(None, priors, by_name=True, blobs=["seven"], value_and_gradient=function)
    found = model.evaluate(np.array([[1.0, 3.0], [4.0, 0.0]]), nan_is_zero=False)
    np.testing.assert_allclose(found.gradient, [[6, 2], [0, 0]])
    assert found.blobs[0] == 7
    assert Model(waves, BOX).evaluate(np.zeros((4, 3)), nan_is_zero=False).gradient.shape == (4, 0)


def noise(x):
    return np.random.default_rng(np.frombuffer(x.tobytes(), np.uint32)).normal()


def bowl(x, width=1.0):
    return -np.square(x / width).sum() / 2, -x / np.square(width)


def in_single_precision(x):
    value, gradient = bowl(x.astype(np.float32), np.float32([1e-3, 1, 100]))
    return float(value) + 0.1, gradient


AWKWARD = {
    "stiff": lambda x: bowl(x, np.array([1e-7, 1, 1e4])),
    "steep": lambda x: (-np.exp(4 * x).sum(), -4 * np.exp(4 * x)),
    "noisy": lambda x: (bowl(x)[0] + 0.003 * noise(x), -x),
    "solver": lambda x: (
        bowl(x, np.array([1e-3, 1, 1]))[0] * (1 + 1e-4 * noise(x)),
        -x * [1e6, 1, 1],
    ),
    "rippled": lambda x: (bowl(x)[0] + 1e-3 * np.sin(1e5 * x).sum(), -x),
    "kinked": lambda x: (-np.abs(x % 0.01 - 0.005).sum() * 1e3, -np.sign(x % 0.01 - 0.005) * 1e3),
    "kinked at the guess": lambda x: (-np.abs(x - 1).sum(), np.where(x < 1, 1.0, -1.0)),
    "stepped": lambda x: (bowl(x)[0] + np.floor(30 * x).sum(), -x),
    "walled": lambda x: bowl(x) if x[0] <= 1 else -np.inf,
    "oscillating": lambda x: (np.sin(3e3 * x).sum(), 3e3 * np.cos(3e3 * x)),
    "float32": in_single_precision,
}


@pytest.mark.parametrize("name", AWKWARD)
@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.floats(1.5, 30))
def test_a_right_gradient_raises_no_alarm(name, reach):
    priors = dict.fromkeys("abc", (-reach, reach))
    model = Model(None, priors, value_and_gradient=AWKWARD[name], guess=[1, 1, 1])
    check_model(model, nan_is_zero=False, draws=6)


@pytest.mark.parametrize("factor", [-1, 0, 0.5, 1.2, 2, np.nan])
@pytest.mark.parametrize("width", [1e-4, 1])
def test_a_wrong_gradient_names_its_parameter(factor, width):
    def function(x):
        value, gradient = bowl(x, width)
        return value, gradient * [1, factor, 1]

    with pytest.raises(ModelError, match="wrong gradient in b: ") as raised:
        ptmpi.sample(Model(None, BOX, value_and_gradient=function), progress=False)
    b = float(str(raised.value).split("b=")[1].split(",")[0])
    assert float(str(raised.value).split()[-1]) == pytest.approx(-b / width**2, rel=0.02)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (waves(x) + 1, waves_and_gradient(x)[1]), "but value_and_gradient gives"),
        (waves, r"1 value in place of the 2 of \(log_likelihood, gradient\)"),
        (lambda x: (waves(x), x[:2]), r"shape \(2,\) in place of shape \(3,\) for the gradient"),
        (lambda x: (waves(x), {"a": 0, "b": 0}), "a gradient without 'c'"),
    ],
)
def test_a_wrong_return_is_named(function, words):
    with pytest.raises(ModelError, match=words):
        check_model(Model(waves, BOX, value_and_gradient=function), nan_is_zero=False)


def test_a_run_with_gradients_finds_both_modes_and_the_evidence():
    centres = np.array([[-2, 0, 3], [2, 1, -3]])
    precision = np.linalg.inv(0.01 * (np.eye(3) + 5))

    def function(x):
        pulls = (centres[:, None] - x) @ precision
        terms = np.log([[0.3], [0.7]]) - (pulls * (centres[:, None] - x)).sum(axis=2) / 2
        value = np.logaddexp(*terms)
        return value, (np.exp(terms - value)[..., None] * pulls).sum(axis=0)

    model = Model(None, BOX, True, value_and_gradient=function)
    result = ptmpi.sample(model, seed=1, progress=False)
    exact = -np.linalg.slogdet(precision / (2 * np.pi))[1] / 2 - 3 * np.log(10)
    assert result.converged
    assert result.log_evidence == pytest.approx(exact, abs=0.08)  # four errors of 0.65 / sqrt(ess)
    assert np.mean(result.samples[:, 0] > 0) == pytest.approx(0.7, abs=0.06)  # four errors
    assert 0.3 < result.record.outcome.acceptance["langevin"] < 1


def test_the_langevin_move_needs_a_gradient():
    with pytest.raises(ptmpi.InputError, match="value_and_gradient"):
        ptmpi.sample(Model(waves, BOX), moves="langevin")
