import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import slow
from scipy import stats

from ptmpi.errors import InputError
from ptmpi.model import Flat, Model, Periodic, from_unit_cube
from ptmpi.model.flat import PaddedInterval
from ptmpi.space import CIRCLE

DISTRIBUTIONS = [
    stats.uniform(-3, 5),
    stats.loguniform(1e-30, 1e4),
    stats.loguniform(1, 1000, loc=-1),
    stats.norm(1e6, 3),
    stats.lognorm(0.7, scale=4),
    stats.lognorm(0.7, loc=2),
    stats.truncnorm(-1, 2, loc=3, scale=2),
    stats.truncnorm(6, np.inf),
    stats.truncnorm(40, 50),
    stats.gamma(a=2, scale=3),
    stats.beta(5, 2),
    stats.t(3, 1, 2),
    stats.halfcauchy(scale=2.5),
    stats.expon(),
    stats.rv_histogram(([1, 3], [0.0, 1, 2])),
]
REFERENCES = [Flat(), Flat(low=2), Flat(high=-1, scale=5), PaddedInterval(-1, 4)]
EVERY_KIND = [*DISTRIBUTIONS, *REFERENCES, Periodic(-1, 6), (0, 1), (5, 9)]


def model_of(*priors, **options):
    return Model(lambda x: 0.0, {f"x{i}": prior for i, prior in enumerate(priors)}, **options)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_quantiles_and_density_match_scipy(distribution):
    model, latent = model_of(distribution), np.linspace(-4, 4, 17)
    points = model.to_points(latent[:, None])
    np.testing.assert_allclose(points[:, 0], distribution.ppf(stats.norm.cdf(latent)), rtol=1e-9)
    np.testing.assert_allclose(
        model.log_prior(points), distribution.logpdf(points[:, 0]), atol=1e-9
    )


@pytest.mark.parametrize("prior", EVERY_KIND)
def test_inverse_and_jacobian(prior):
    model = model_of(prior)
    latent = np.linspace(-1, 1, 12)[:, None] * (1.7 if model.space.periodic[0] else 3.6)
    np.testing.assert_allclose(model.to_latent(model.to_points(latent)), latent, atol=1e-7)
    slope = (model.to_points(latent + 1e-4) - model.to_points(latent - 1e-4)) / 2e-4
    np.testing.assert_allclose(model.log_jacobian(latent), np.log(slope[:, 0]), atol=1e-4)


@pytest.mark.parametrize(
    ("prior", "point"),
    [((0, 1), 1e-30), ((-1, 0), -1e-30), (stats.expon(), 500.0), (stats.norm(), -30.0)],
)
def test_far_tails_keep_their_digits(prior, point):
    model, points = model_of(prior), np.array([[point]])
    np.testing.assert_allclose(model.to_points(model.to_latent(points)), points, rtol=1e-11)


@pytest.mark.parametrize("prior", [(0, 1), stats.loguniform(1e-3, 1), Periodic(0, 1), Flat()])
def test_a_posterior_a_billionth_as_wide_is_resolved(prior):
    model, points = model_of(prior), 0.731 + 1e-9 * np.linspace(0, 1, 50)[:, None]
    assert np.abs(model.to_points(model.to_latent(points)) - points).max() < 1e-14


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 40))
def test_rows_do_not_depend_on_their_batch(seed, size):
    model = model_of(*EVERY_KIND)
    latent = model.space.draw(np.random.default_rng(seed), 41)

    def everything(rows):
        found = model.evaluate(rows, nan_is_zero=False)
        return np.c_[found.points, found.log_likelihood, model.log_prior(found.points)]

    pieces = [everything(latent[:size]), everything(np.asfortranarray(latent[size:]))]
    np.testing.assert_array_equal(np.vstack(pieces), everything(latent))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(-1e4, 1e4))
def test_wild_proposals_never_reach_a_bound_or_overflow(latent):
    for prior in [(0, 100), stats.lognorm(1), stats.gamma(0.01), Flat(low=0), stats.halfcauchy()]:
        model = Model(lambda x: -1 / x[0] ** 2 - np.log(x[0] ** 2), {"width": prior})
        with np.errstate(all="raise"):
            found = model.evaluate(np.array([[latent]]), nan_is_zero=False)
        assert np.isfinite(found.log_likelihood[0]) == bool(found.calls)


@pytest.mark.parametrize(
    "distribution",
    [stats.ncf(3, 4, 1), stats.ncf(27, 27, 0.4), stats.alpha(3.6), slow(stats.zipf(6.6))],
)
@pytest.mark.parametrize("as_transform", [False, True])
def test_quantiles_that_fail_in_a_thin_tail_give_no_point(distribution, as_transform):
    model = from_unit_cube(np.sum, distribution.ppf, 1) if as_transform else model_of(distribution)
    latent = np.array([-35, -14, -5, 0, 5, 9, 14, 25, 35.0])
    points = model.to_points(latent[:, None])[:, 0]
    np.testing.assert_allclose(points[2:5], distribution.ppf(stats.norm.cdf(latent[2:5])), 1e-6)
    assert (np.diff(points[np.isfinite(points)]) >= 0).all()


def test_a_log_uniform_prior_over_every_decade():
    model = model_of(stats.loguniform(1e-300, 1e300))
    np.testing.assert_allclose(model.to_points(stats.norm.ppf([[0.25], [0.5]])), [[1e-150], [1]])


def test_an_angle_wraps():
    points = model_of(Periodic(10, 20)).to_points(CIRCLE * np.array([[-0.25], [0.75], [-1.25]]))
    np.testing.assert_allclose(points, 12.5)


def test_a_discrete_prior_gives_each_value_its_mass():
    model = model_of(stats.binom(3, 0.3), guess=[2])
    values = model.to_points(stats.norm.ppf((np.arange(10_000)[:, None] + 0.5) / 10_000))
    shares = np.bincount(values[:, 0].astype(int)) / 10_000
    np.testing.assert_allclose(shares, stats.binom(3, 0.3).pmf(range(4)), atol=2e-4)
    assert model.to_points(model.guess) == 2
    assert not model.invertible


def test_a_scipy_random_variable():
    model = model_of(stats.Normal(mu=2, sigma=3))
    np.testing.assert_allclose(model.to_points(np.array([[-1.0], [2.0]])), [[-1], [8]])


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ((1, 0), "empty"),
        ((0, np.nan), "empty"),
        ((0, np.inf), "Flat"),
        (Periodic(1, 1), "empty"),
        (Flat(3, 2), "empty"),
        (stats.norm(0, -1), "invalid"),
        (stats.loguniform(0, 1), "invalid"),
        (stats.gamma, "frozen"),
        (stats.norm([0, 1], 1), "one variable"),
        (stats.multivariate_normal([0, 0]), "one variable"),
        ((0, 1, 2), "low, high"),
        ("wide", "low, high"),
        (None, "low, high"),
    ],
)
def test_a_bad_prior_is_named(prior, cause):
    with pytest.raises(InputError, match=f"'x1'.*{cause}"):
        model_of((0, 1), prior)
