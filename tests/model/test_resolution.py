import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import slow
from scipy import special, stats

import ptmpi
from ptmpi import Flat, Model, Periodic, from_unit_cube
from ptmpi.errors import InputError

NORMAL = np.random.default_rng(0).standard_normal((2000, 2))
LINES, HALF_LINES = {"a": Flat(), "b": Flat()}, {"a": Flat(low=0), "b": Flat(low=0)}


def near_three(x):
    return -((x[..., 0] - 3) ** 2) / 2


def run_and_check(model):
    result = ptmpi.sample(model, seed=1, progress=False, max_evaluations=150_000)
    model.check_draws(model.to_latent(result.samples))
    return result


@pytest.mark.parametrize(
    ("log_likelihood", "priors", "names"),
    [
        (near_three, LINES, "b"),
        slow(lambda x: near_three(x[:, :1] + x[:, 1:]), LINES, "[ab]"),
        (lambda x: 100 * near_three(x[:, :1] * x[:, 1:]), HALF_LINES, "[ab]"),
        (lambda x: -np.log1p(np.abs(x[:, 0])), {"a": Flat()}, "a"),
    ],
)
def test_an_improper_posterior_is_refused(log_likelihood, priors, names):
    with pytest.raises(InputError, match=f"posterior is improper.*confine {names},"):
        run_and_check(Model(log_likelihood, priors, True))


def test_a_heavy_tail_is_not_improper():
    result = run_and_check(Model(lambda x: -np.log1p(x[:, 0] ** 2), {"a": Flat()}, True))
    assert np.mean(np.abs(result.samples) < 1) == pytest.approx(0.5, abs=0.045)  # four errors


def check_normal(prior, mean=3.0, width=1.0):
    """On the latent values nearest to exact draws, beside a parameter that is well resolved."""
    model = Model(
        lambda x: -(((x[:, 1] - mean) / width) ** 2 + x[:, 0] ** 2) / 2,
        {"other": (-9, 9), "a": prior},
        True,
    )
    latent = model.to_latent(NORMAL * [1, width] + [0, mean])
    model.check_draws(np.nan_to_num(latent, neginf=-9))


@pytest.mark.parametrize(
    "prior",
    [
        (-1e17, 1e17),
        (-1e17, 3e17),
        (-1e40, 1e20),
        Periodic(-1e17, 1e17),
        stats.norm(1e17, 1e17),
        stats.norm(0, 1e30),
        stats.cauchy(0, 1e17),
        stats.truncnorm(-1, 1, 0, 1e17),
    ],
)
def test_a_posterior_that_its_prior_cannot_resolve_is_refused(prior):
    with pytest.raises(InputError, match="posterior of a is too narrow"):
        check_normal(prior)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(1, 13), st.floats(1, 13), st.floats(-30, 30))
def test_bounds_within_thirteen_decades_of_the_width_pass(below, above, decades):
    width = 10**decades
    check_normal((-width * 10**below, width * 10**above), width=width, mean=width)


def test_one_near_bound_is_enough_but_the_parameter_itself_has_a_last_digit():
    check_normal((-10, 1e17))
    check_normal((1e9 - 1, 1e9 + 1), mean=1e9, width=1e-5)
    with pytest.raises(InputError, match="too narrow"):
        check_normal((1e9 - 1, 1e9 + 1), mean=1e9, width=1e-8)


def test_noise_that_looks_like_rounding_at_a_few_draws_is_not_refused():
    rng, batches = np.random.default_rng(0), []

    def noise(rows):  # the first batch's last quarter, the furthest points, happens to be far off
        batches.append(len(rows))
        return rng.normal(size=len(rows)) + 20 * (np.arange(len(rows)) >= 60) * (len(batches) == 1)

    Model(near_three, dict.fromkeys("ab", (-9, 9)), True).check_draws(NORMAL, noise)
    assert max(batches) > batches[0]


def test_the_steps_of_a_discrete_transform_are_not_rounding():
    model = from_unit_cube(lambda x: -5 * x[0], lambda u: np.floor(10 * u), 1)
    model.check_draws(stats.norm.ppf(stats.norm.cdf(NORMAL[:, :1]) / 10))


@pytest.mark.parametrize("latent", [8.25, -14.95])
def test_a_posterior_at_the_end_of_a_transform_is_refused(latent):
    model = from_unit_cube(lambda x: 0.0, stats.norm.ppf, ["a"])
    with pytest.raises(InputError, match="posterior of a lies further out"):
        model.check_draws(latent - np.sign(latent) * np.abs(NORMAL[:, :1]) / 3)


def test_a_random_walk_prior_is_resolved():
    model = ptmpi.from_unit_cube(
        lambda x: -2 * np.square(x).sum(axis=1),
        lambda u: np.cumsum(special.ndtri(u), axis=1),
        5,
        vectorized=True,
    )
    model.check_draws(np.random.default_rng(0).normal(0, 0.5, (500, 5)))
