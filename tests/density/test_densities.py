"""Every density is that of its own draws, and a transport map is a true change of variables."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import ptmpi
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.copula import Copula
from ptmpi.density.factors import Factors
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.marginals import fit_knots, to_scores, to_values
from ptmpi.density.mixture import Mixture, stack
from ptmpi.density.transport_fit import fit_transport
from ptmpi.policy import POLICY
from ptmpi.rng import TILE, TileRandom
from ptmpi.space import CIRCLE, Space

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
quick = settings(derandomize=True, max_examples=25, deadline=None)

DRAWS, TOLERANCE = 2**17, 4.5  # the latter in standard errors
PLANE, CYLINDER = Space(np.array([False, False])), Space(np.array([False, True]))


def as_sample(points):
    count = len(points)
    return WeightedSample(
        points,
        np.zeros(count),
        np.ones(count),
        np.arange(count),
        np.ones(count),
        *np.empty((2, count, 0)),
    )


def fitted_map(points, space=None, bounded=False):
    space = space or Space(np.zeros(points.shape[1], dtype=bool))
    return fit_transport(as_sample(points), space, bounded & ~space.periodic)


def drawn(density, space, count=DRAWS):
    random = TileRandom([np.random.default_rng(1)], count // TILE, slice(None))
    latent, inside = density.sample(random, space)
    return latent[inside]


def skewed(space):
    """Bent, and with a spread that varies. As an angle, the second straddles the cut."""
    x, y = np.random.default_rng(0).standard_normal((2, 4000))
    x = 0.5 * x + 0.08 * x**2
    return space.wrap(np.column_stack([x, 1.4 + 0.4 * x**2 + 0.6 * np.exp(0.4 * x) * y]))


def ridge_in_quantiles(width=0.06):
    """A ridge between uniform parameters that runs into a bound, so that some draws pass it."""
    rng = np.random.default_rng(0)
    u = rng.random(6000)
    quantiles = np.column_stack([u, 1.1 * u - 0.1 + width * rng.standard_normal(6000)])
    return special.ndtri(quantiles[np.abs(quantiles[:, 1] - 0.5) < 0.5])


def with_an_index(space, index):
    """A model whose first parameter is discrete."""
    other = ptmpi.Periodic(0, 1) if space.periodic[1] else stats.norm()
    return ptmpi.Model(lambda x: 0.0, {"index": index, "other": other})


@cache
def densities():
    means, roots = (
        np.array([[0, 1.5], [0.6, -0.5]]),
        np.array([[[0.4, 0.3], [0, 0.8]], np.eye(2) / 3]),
    )
    mixture = stack([Mixture(np.array([0.7, 0.3]), means, roots, np.array(8.0))])
    ridge = replace(fitted_map(ridge_in_quantiles(), bounded=True), in_quantiles=np.ones(2, bool))
    found = {"map in quantiles": (ridge, PLANE)}
    for name, space in (("plane", PLANE), ("cylinder", CYLINDER)):
        copula, transport = Copula.fit(as_sample(skewed(space))), fitted_map(skewed(space), space)
        blend = Blend(mixture, copula, (transport,), np.array([0.2, 0.3, 0.5]), (Kind.WHOLE_MAP,))
        kinds = {"mixture": mixture, "copula": copula, "map": transport, "blend": blend}
        model, unstacked = (
            with_an_index(space, stats.binom(5, 0.4)),
            Mixture(mixture.weights[0], means, roots, np.array(8.0)),
        )
        kinds["latent classes"] = LatentClasses.fit(unstacked, as_sample(skewed(space)), model)
        block, rng = [np.array([1])], np.random.default_rng(0)
        kinds["product"] = Factors.fit(block, as_sample(skewed(space)), None, space, rng)
        found |= {f"{kind} on a {name}": (density, space) for kind, density in kinds.items()}
    return found


NAMES = ["map in quantiles"] + [
    f"{kind} on a {space}"
    for kind in ("mixture", "copula", "map", "blend", "latent classes", "product")
    for space in ("plane", "cylinder")
]


@cache
def nodes():
    return 2 * stats.qmc.Sobol(2, seed=0).random_base2(19) - 1


def cell_masses(density, space):
    """By quasi-Monte Carlo, in cells that widen outwards. Returns their edges too."""

    def place(ticks):
        return np.where(space.periodic, ticks * CIRCLE / 2, np.sinh(5 * ticks))

    points, edges = place(nodes()), list(place(np.linspace([-1, -1], 1, 13)).T)
    volumes = np.where(space.periodic, CIRCLE, 10 * np.cosh(5 * nodes())).prod(axis=1) / len(points)
    masses = volumes * np.exp(density.log_density(points[None], space)[0])
    return np.histogram2d(*points.T, edges, weights=masses)[0], edges


def worst_cell(draws, masses, edges):
    """In standard errors, on the scale that steadies a Poisson count's variance."""
    counts = np.histogram2d(*draws.T, edges)[0]
    return 2 * np.abs(np.sqrt(counts + 3 / 8) - np.sqrt(DRAWS * masses + 3 / 8)).max()


@pytest.mark.parametrize("name", NAMES)
def test_draws_follow_the_density_which_integrates_to_the_share_inside(name):
    density, space = densities()[name]
    draws, (masses, edges) = drawn(density, space), cell_masses(density, space)
    share = len(draws) / DRAWS
    assert (share < 1) == ("plane" not in name)
    # The quadrature itself is good to about 3e-4, since the densities have kinks.
    error = np.hypot(np.sqrt(share * (1 - share) / DRAWS), 3e-4)
    assert masses.sum() == pytest.approx(share, abs=TOLERANCE * error)
    assert worst_cell(draws, masses, edges) < TOLERANCE


def test_a_density_that_forgot_the_defensive_draws_would_be_caught(monkeypatch):
    density, space = densities()["map on a plane"]
    draws = drawn(density, space)
    monkeypatch.setattr(POLICY, "defensive_share", 0.0)
    assert worst_cell(draws, *cell_masses(density, space)) > TOLERANCE


@pytest.mark.parametrize("index", [stats.randint(0, 4), stats.poisson(3), stats.randint(0, 500)])
def test_latent_classes_give_each_value_its_probability_in_each_class(index):
    rng, model = np.random.default_rng(0), with_an_index(PLANE, index)
    # Each class takes every other value, or every other block of them: no Student-t could.
    block, side = max(1, index.ppf(0.99) // 4 * (index.mean() > 9)), rng.random(40_000) < 0.3
    latent = np.column_stack([rng.normal(size=40_000), rng.normal(2 * side - 1, 0.1)])

    def allowed(latent):
        return model.to_points(latent)[:, 0] // block % 2 == (latent[:, 1] > 0)

    latent, roots = latent[allowed(latent)], np.array([np.diag([1, 0.1])] * 2)
    start = Mixture(np.ones(2) / 2, np.array([[0, -1.0], [0, 1]]), roots, np.array(30.0))
    draws = drawn(LatentClasses.fit(start, as_sample(latent), model), PLANE, 2**14)
    # With hundreds of values, neighbours share an interval, which may straddle a block's edge.
    assert allowed(draws).mean() > (0.99 if block == 1 else 0.95)
    for sign in (-1, 1):
        got, want = (each[sign * each[:, 1] > 0, 0] for each in (draws, latent))
        assert stats.ks_2samp(got, want).statistic < 0.04


def test_the_maps_under_test_have_parents():
    assert all(len(densities()[name][0].parents) for name in NAMES if name.startswith("map"))


def test_a_thin_ridge_between_uniform_parameters_is_described_in_quantiles():
    points = ridge_in_quantiles(width=1e-3)
    transport, (u, v) = fitted_map(points, bounded=True), special.ndtr(points.T)
    truth = np.log(1.1) + stats.norm.logpdf(v, 1.1 * u - 0.1, 1e-3) + PLANE.log_prior(points)
    assert transport.in_quantiles.any()
    assert np.mean(truth - transport.log_density(points, PLANE)) < 0.1


def test_a_blends_best_weights_are_those_that_its_draws_had():
    blend, space = densities()["blend on a plane"]
    even = replace(blend, weights=np.full(3, 1 / 3))
    found = even.best_weights(as_sample(drawn(blend, space, 2**14)), space)
    # The copula and the map overlap so much that their weights have errors of about 0.015.
    assert found == pytest.approx(blend.weights, abs=4 * 0.015)


@quick
@given(st.integers(0, 999), st.sampled_from([1e-6, 1, 1e3]), st.sampled_from([3, 50, 2000]))
def test_marginals_rise_and_invert_for_any_sample(seed, scale, count):
    rng = np.random.default_rng(seed)
    columns = rng.standard_cauchy(count), rng.exponential(size=count), rng.normal(size=count)
    knots = fit_knots(scale * np.column_stack(columns), rng.dirichlet(np.ones(count)), count)
    assert (np.diff(knots, axis=1) > 0).all()
    scores = rng.normal(0, 3, (50, 3))
    values = to_values(scores, knots)
    np.testing.assert_allclose(to_values(to_scores(values, knots)[0], knots), values, 1e-9, 1e-9)


def hierarchy(rng, count=3000):
    """Five parameters, four levels deep. The last serves as an angle."""
    z = rng.standard_normal((5, count))
    a = 0.5 * z[0]
    b = 0.3 * np.exp(a) * z[1]
    c = a**2 - b + 0.1 * z[2]
    d = special.ndtri(0.1 + 0.8 * special.ndtr(c) + 0.01 * z[3])
    return np.column_stack([a, b, c, d, 1.6 + 0.5 * d + 0.1 * z[4]])


@quick
@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_scores_and_latent_invert_each_other_with_the_right_jacobian(seed, bounded, angle):
    rng, space = np.random.default_rng(seed), Space((np.arange(5) == 4) & angle)
    transport = fitted_map(space.wrap(hierarchy(rng)), space, bounded)
    transport = replace(transport, in_quantiles=transport.in_quantiles | (np.arange(5) == 3))
    assert transport.depth.max() >= 2
    scores = rng.standard_normal((TILE, 5))
    latent, inside = transport.to_latent(scores, space)
    assert inside.mean() > 0.8
    again, log_jacobian = transport.to_scores(latent, space)
    np.testing.assert_allclose(again[inside], scores[inside], atol=1e-7)
    nudged = transport.to_scores(latent[:, None] + 1e-8 * np.eye(5), space)[0]
    numerical = np.linalg.slogdet((nudged - again[:, None]) / 1e-8)[1]
    np.testing.assert_allclose(log_jacobian[inside], numerical[inside], atol=1e-3)


def funnel(rng, count, dim=6):
    """Draws and their log density. The scale comes last, so the fit must find the order."""
    scale = 0.5 * rng.standard_normal((count, 1))
    effects = 0.1 * np.exp(3 * scale) * rng.standard_normal((count, dim - 1))
    log_density = stats.norm.logpdf(effects, 0, 0.1 * np.exp(3 * scale)).sum(axis=1)
    return np.hstack([effects, scale]), log_density + stats.norm.logpdf(scale[:, 0], 0, 0.5)


def parabola(rng, count):
    x = 0.5 * rng.standard_normal(count)
    y = rng.normal(x**2, 1e-3)
    return np.column_stack([y, x]), stats.norm.logpdf(x, 0, 0.5) + stats.norm.logpdf(y, x**2, 1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [funnel, parabola])
def test_fit_recovers_a_shape_and_carries_it_beyond_the_draws(shape, seed):
    rng = np.random.default_rng(seed)
    seen, (unseen, truth) = shape(rng, 4000)[0], shape(rng, 200_000)
    transport, space = fitted_map(seen), Space(np.zeros(seen.shape[1], dtype=bool))
    loss = truth - transport.log_density(unseen, space)
    assert 0 < loss.mean() < 0.1
    assert loss[np.abs(unseen[:, -1]) > 3.5 * 0.5].mean() < 1


def test_independent_parameters_get_next_to_no_parents():
    points = np.random.default_rng(0).standard_normal((2000, 10))
    assert np.count_nonzero(fitted_map(points).coefficients) < 5


@pytest.mark.parametrize("fit", [fitted_map, lambda points: Copula.fit(as_sample(points))])
@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_a_few_repeated_points_still_give_a_density(fit, distinct):
    points = np.random.default_rng(0).standard_normal((distinct, 2)).repeat(200, axis=0)
    density = fit(points)
    assert np.isfinite(density.log_density(drawn(density, PLANE, 256), PLANE)).all()
