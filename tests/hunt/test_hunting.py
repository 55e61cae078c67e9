"""Scouts on made-up posteriors, of which the walkers are taken to know one Gaussian part."""

import numpy as np
import pytest
from scipy import special, stats

from ptmpi.hunt.climbing import climb
from ptmpi.hunt.peaks import heated, shape, weigh
from ptmpi.hunt.scanning import scan
from ptmpi.hunt.search import extend, hunt
from ptmpi.hunt.terrain import SURPRISING, Terrain
from ptmpi.hunt.valleys import valley_depth
from ptmpi.mixture.density import single
from ptmpi.space import CIRCLE, Space

seeds = pytest.mark.parametrize("seed", range(3))
DIM = 4
HOME, WIDTH = np.full(DIM, -0.5), 0.1


def normal(x, mean, width):
    return stats.norm.logpdf(x, mean, width).sum(axis=-1)


def terrain_of(log_posterior, mean=HOME, widths=WIDTH, mass=1.0, periodic=False):
    """The known component has this much of the unnormalised posterior's mass."""
    space = Space(np.zeros(len(mean), dtype=bool) | periodic)
    known = single(mean, widths * np.eye(len(mean)), 30)

    def log_likelihood(latent):
        return log_posterior(latent) - space.log_prior(latent)

    return Terrain(space, log_likelihood, space.wrap, known, known, np.log(mass), np.log(mass))


def with_second_mode(mean, width, weight):
    def log_posterior(x):
        return np.logaddexp(
            np.log1p(-weight) + normal(x, HOME, WIDTH), np.log(weight) + normal(x, mean, width)
        )

    return terrain_of(log_posterior, mass=1 - weight)


def hunted(terrain, seed, guesses=()):
    rng = np.random.default_rng(seed)
    cold, warm = rng.normal(HOME, WIDTH, (256, DIM)), terrain.space.draw(rng, 2000)
    cold, warm = ((points, terrain.height(points)) for points in (cold, warm))
    return hunt(terrain, cold, np.reshape(guesses, (-1, DIM)), warm, 20, rng)


def assert_found(find, mean, width, weight):
    assert find.peaks.size == 1
    assert find.peaks.means[0] == pytest.approx(mean, abs=width)
    # Some ninety importance draws weigh it, to about 6%.
    assert find.share == pytest.approx(weight, rel=4 * 0.06)


@seeds
@pytest.mark.parametrize("narrowest", [1e-2, 1e-4])
def test_climbing_reaches_the_summit_of_a_tilted_ridge(narrowest, seed):
    rng = np.random.default_rng(seed)
    axes = stats.ortho_group.rvs(DIM, random_state=rng) / np.geomspace(narrowest, 0.1, DIM)
    terrain = terrain_of(lambda x: -np.square((x - 0.7) @ axes).sum(axis=1) / 2)
    scouts = climb(terrain, rng.normal(0.7, 0.3, (8, DIM)), np.ones(8, dtype=bool))
    assert scouts.height == pytest.approx(terrain.height(scouts.latent), abs=1e-6)
    assert np.median(scouts.height) > -0.1


def test_climbing_crosses_an_angles_ends():
    top = CIRCLE / 2 - 0.1
    terrain = terrain_of(
        lambda x: 300 * np.cos(2 * np.pi * (x[:, 0] - top) / CIRCLE), np.zeros(1), periodic=True
    )
    scouts = climb(terrain, np.array([[0.3 - CIRCLE / 2]]), np.ones(1, dtype=bool))
    assert scouts.latent[0, 0] == pytest.approx(top, abs=0.01)


def test_scouts_survive_zero_likelihood():
    terrain = terrain_of(lambda x: np.where(x[:, 0] < 1, normal(x, 0.8, 0.05), -np.inf))
    scouts = climb(terrain, np.array([[0.0] * DIM, [2.0] * DIM]), np.ones(2, dtype=bool))
    assert scouts.latent[0] == pytest.approx(0.8, abs=0.02)
    assert scouts.height[1] == -np.inf


def test_only_scouts_bound_for_a_known_mode_are_recalled():
    terrain, starts = with_second_mode(1.0, 0.05, 0.5), np.array([HOME - 0.6, np.full(DIM, 1.2)])
    assert climb(terrain, starts, np.zeros(2, dtype=bool)).recalled.tolist() == [True, False]
    depths = valley_depth(terrain, starts, terrain.height(starts))
    assert depths[0] <= 0 < depths[1]


def test_a_summit_gets_its_covariance_and_its_mass():
    rng, summit = np.random.default_rng(0), np.ones(DIM)
    root = 1e-3 * (np.eye(DIM) + 0.3 * rng.standard_normal((DIM, DIM)))
    density = stats.multivariate_normal(summit, root.T @ root)
    terrain = terrain_of(lambda x: 3 + np.atleast_1d(density.logpdf(x)))
    peak = shape(terrain, summit, 3 + density.logpdf(summit), WIDTH * np.eye(DIM))
    ratios = np.linalg.svd(peak.roots[0] @ np.linalg.inv(root), compute_uv=False)
    assert ratios == pytest.approx(1, abs=0.05)
    assert weigh(terrain, peak, SURPRISING, rng)[1] == pytest.approx(3, abs=4 * 0.06)


def test_heating_a_peak_tempers_its_likelihood_and_not_its_prior():
    widths = np.array([0.01, 0.5, 1])
    warm = heated(single(np.zeros(3), np.diag(widths), 9), 0.1)
    assert warm.widths[0] == pytest.approx((1 + 0.1 * (widths**-2 - 1)) ** -0.5)


@seeds
def test_scan_resolves_a_rugged_axis_and_spends_little_on_a_smooth_one(seed):
    peaks, best = 300, 210.5 / 300

    def log_likelihood(x):
        quantile = special.ndtr(x[:, 0])
        ripple = -5 * np.cos(2 * np.pi * peaks * quantile)
        return ripple + 20 * np.exp(-(((quantile - best) * peaks) ** 2)) - 50 * x[:, 1] ** 2

    terrain = terrain_of(lambda x: log_likelihood(x) + normal(x, 0, 1), np.zeros(2))
    rugged, smooth = scan(terrain, np.zeros((1, 2)), np.arange(2), np.random.default_rng(seed))
    assert rugged.rugged
    assert 2 * peaks < len(rugged.values) < 40 * peaks
    assert special.ndtr(rugged.other_peaks(terrain)[0, 0]) == pytest.approx(best, abs=0.5 / peaks)
    assert not smooth.rugged
    assert len(smooth.values) <= 64
    assert not len(smooth.other_peaks(terrain))


def test_scan_of_pure_noise_ends():
    rng = np.random.default_rng(0)
    terrain = terrain_of(lambda x: normal(x, 0, 1) + rng.standard_normal(len(x)), np.zeros(1))
    assert 1000 < len(scan(terrain, np.zeros((1, 1)), np.arange(1), rng)[0].values) < 200_000


@seeds
def test_nothing_is_found_where_nothing_is_missing(seed):
    terrain, rng = terrain_of(lambda x: normal(x, HOME, WIDTH)), np.random.default_rng(seed)
    catch, cold = hunted(terrain, seed), rng.normal(HOME, WIDTH, (256, DIM))
    assert catch.find is None
    assert not catch.rugged
    assert extend(terrain, (cold, terrain.height(cold)), rng) is None


@seeds
def test_a_planted_narrow_mode_is_found_and_weighed(seed):
    mean = np.array([0.8, -0.9, 0.7, 0.5])
    assert_found(hunted(with_second_mode(mean, 0.03, 0.4), seed).find, mean, 0.03, 0.4)


@seeds
def test_a_spike_on_a_known_mode_is_found(seed):
    assert_found(hunted(with_second_mode(HOME, 0.004, 0.5), seed).find, HOME, 0.004, 0.5)


def test_a_guess_leads_to_a_mode_that_chance_would_not():
    terrain = with_second_mode(1.5, 1e-4, 0.3)
    assert_found(hunted(terrain, 0, guesses=np.full(DIM, 1.5005)).find, 1.5, 1e-4, 0.3)


def test_a_mode_of_no_weight_is_passed_over():
    assert hunted(with_second_mode(0.7, 0.1, 1e-8), 0, guesses=np.full(DIM, 0.7)).find is None


@seeds
def test_a_ridge_is_followed_past_the_end_of_the_mixture(seed):
    def log_posterior(x):
        return normal(x[:, :1], 0, 0.6) + normal(x[:, 1:], 0.3 * x[:, :1] ** 2, 0.01)

    rng = np.random.default_rng(seed)
    terrain = terrain_of(log_posterior, np.zeros(2), np.array([0.08, 0.01]), mass=0.13)
    along = rng.uniform(-0.15, 0.15, 256)
    cold = np.column_stack([along, rng.normal(0.3 * along**2, 0.01)])
    x, y = extend(terrain, (cold, terrain.height(cold)), rng).peaks.means.T
    assert np.abs(x).min() > 0.2
    assert y == pytest.approx(0.3 * x**2, abs=0.1)
