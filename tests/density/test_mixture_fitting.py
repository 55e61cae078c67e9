from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from stepping import evaluator

import ptmpi
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import denoised_root, fit_tails, improve
from ptmpi.density.mixture import Mixture, single
from ptmpi.density.split_merge import fit_mixture
from ptmpi.modes.partition import find_partition
from ptmpi.space import CIRCLE, Space
from ptmpi.target import Target

seeds = pytest.mark.parametrize("seed", range(3))


def flat(dim):
    return Space(np.zeros(dim, dtype=bool))


def as_sample(points, log_likelihood=None):
    """The halves fall at random, as they do in a run."""
    count = len(points)
    values = np.zeros(count) if log_likelihood is None else log_likelihood(points)
    walker = np.random.default_rng(count).integers(64, size=count)  # no test's own stream
    return WeightedSample(
        points, values, np.ones(count), walker, np.ones(count), *np.empty((2, count, 0))
    )


def fitted(sample, space, rng, rounds=4):
    mixture = single(np.zeros(space.dim), np.eye(space.dim), 30)
    for _ in range(rounds):
        mixture = fit_mixture(mixture, sample, 1.0, 48, space, rng)
    return mixture


def partitioned(points, log_posterior, rng):
    space = flat(points.shape[1])

    def log_likelihood(latent):
        return log_posterior(latent) - space.log_prior(latent)

    sample = as_sample(points, log_likelihood)
    # Under standard normal priors, points are their own latent values.
    model = ptmpi.Model(log_likelihood, {f"x{n}": stats.norm() for n in range(space.dim)}, True)
    return find_partition(fitted(sample, space, rng), sample, Target(model, evaluator(model)))


def clusters(centres, width, rng, count=4000, weights=None):
    """Draws, the peak that each is from, and their log density."""
    weights = np.full(len(centres), 1 / len(centres)) if weights is None else weights
    source = rng.choice(len(centres), count, p=weights)

    def log_density(x):
        radii = np.square(x[:, None] - centres).sum(axis=-1) / width**2
        return special.logsumexp(np.log(weights) - radii / 2, axis=1)

    return rng.normal(centres[source], width), source, log_density


def assert_one_label_for_each_peak(labels, source):
    pairs = np.unique(np.column_stack([labels, source]), axis=0)
    assert len(pairs) == len(set(labels)) == len(set(source))


@seeds
@pytest.mark.parametrize("dim", [1, 3, 12])
def test_one_gaussian_stays_simple_and_is_fitted_closely(dim, seed):
    rng = np.random.default_rng(seed)
    root = 0.1 * rng.standard_normal((dim, dim))
    truth = stats.multivariate_normal(np.full(dim, 0.5), root.T @ root)
    seen, unseen = 0.5 + rng.standard_normal((2, 4000, dim)) @ root
    mixture = fitted(as_sample(seen), flat(dim), rng)
    assert mixture.size <= 2
    assert np.mean(truth.logpdf(unseen) - mixture.log_density(unseen, flat(dim))) < 0.2


def test_no_time_goes_to_splitting_a_component_that_matches_the_values(monkeypatch):
    rng, space, law = np.random.default_rng(0), flat(2), stats.multivariate_t([0, 0], 0.1, df=14)
    sample = as_sample(law.rvs(4000, rng), lambda x: law.logpdf(x) - space.log_prior(x))
    mixture = fitted(sample, space, rng)
    monkeypatch.setattr("ptmpi.density.split_merge._split", None)
    assert fit_mixture(mixture, sample, 1.0, 48, space, rng).size == 1


def test_fit_finds_a_students_centre_scale_and_tails():
    rng, count = np.random.default_rng(0), 2000
    points = 0.3 + 0.01 * stats.multivariate_t(np.zeros(3), df=4).rvs(count, random_state=rng)
    sample = as_sample(points)
    mixture = improve(single(np.zeros(3), np.eye(3), 4), sample, flat(3), passes=12)
    assert mixture.means[0] == pytest.approx(0.3, abs=4 * 0.012 / np.sqrt(count))
    assert mixture.widths[0] == pytest.approx(0.01, rel=4 / np.sqrt(count))
    assert 3 <= fit_tails(mixture, sample, flat(3)).dof <= 6


def test_fit_follows_the_weights():
    points = np.random.default_rng(0).standard_normal((8000, 1))
    weights = np.exp(-((points[:, 0] - 1) ** 2) / 2)  # which leaves a mean and a variance of 1/2
    sample = replace(as_sample(points), weights=weights)
    mixture = improve(single(np.zeros(1), np.eye(1), 400), sample, flat(1), passes=3)
    error = np.sqrt(0.5) * np.linalg.norm(weights) / weights.sum()
    assert mixture.means[0, 0] == pytest.approx(0.5, abs=4 * error)
    assert mixture.widths[0, 0] == pytest.approx(np.sqrt(0.5), abs=4 * error)


def test_denoising_removes_chance_correlations_but_keeps_a_thin_ridge():
    rng, dim, count = np.random.default_rng(0), 20, 200
    root = np.eye(dim)
    root[0, 1], root[1, 1] = 1, 1e-4
    covariance = np.cov((rng.standard_normal((count, dim)) @ root).T)
    whitener, denoised = np.linalg.inv(root), denoised_root(covariance, count)
    raw, clean = (
        np.log(np.linalg.eigvalsh(whitener.T @ each @ whitener))
        for each in (covariance, denoised.T @ denoised)
    )
    assert clean.std() < raw.std()
    assert np.abs(clean).max() < np.log(2.5)


@seeds
def test_separate_clusters_split_and_get_their_weights(seed):
    rng, weights = np.random.default_rng(seed), np.array([0.6, 0.3, 0.1])
    points, source, log_density = clusters(np.eye(5)[:3], 0.03, rng, weights=weights)
    partition = partitioned(points, log_density, rng)
    assert_one_label_for_each_peak(partition.label(points, flat(5)), source)
    assert np.sort(partition.weights)[::-1] == pytest.approx(weights, abs=4 * 0.5 / np.sqrt(4000))


@seeds
@pytest.mark.parametrize("shape", [(8, 1), (4, 4)], ids=["row", "lattice"])
def test_evenly_spaced_peaks_are_each_a_mode(shape, seed):
    rng = np.random.default_rng(seed)
    points, source, log_density = clusters(0.3 * np.argwhere(np.ones(shape)) - 0.5, 0.015, rng)
    assert_one_label_for_each_peak(
        partitioned(points, log_density, rng).label(points, flat(2)), source
    )


@seeds
def test_a_banana_is_one_mode(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((2, 4000))

    def log_density(p):
        return -((p[:, 0] / 0.4) ** 2 + ((p[:, 1] - 2 * p[:, 0] ** 2) / 0.05) ** 2) / 2

    partition = partitioned(np.column_stack([0.4 * x, 0.32 * x**2 + 0.05 * y]), log_density, rng)
    assert partition.mixture.size > 2
    assert partition.modes == 1


def test_the_light_end_of_a_ridge_joins_it_across_a_wide_gap(monkeypatch):
    def log_likelihood(p):
        return -(((p[:, 1] - p[:, 0] ** 2) / 0.001) ** 2) / 2

    model = ptmpi.Model(log_likelihood, dict.fromkeys("xy", stats.norm()), True)
    along, rng = np.array([0.0, 1.2]), np.random.default_rng(0)
    roots = np.array([[[0.01, 0.02 * x], [0, 0.001]] for x in along])
    mixture = Mixture(
        np.array([0.99, 0.01]), np.column_stack([along, along**2]), roots, np.array(30)
    )
    sample = as_sample(mixture.draw(4096, model.space, rng), log_likelihood)
    assert find_partition(mixture, sample, Target(model, evaluator(model))).modes == 1
    monkeypatch.setattr("ptmpi.modes.partition.LIGHT", 0)
    assert find_partition(mixture, sample, Target(model, evaluator(model))).modes == 2


@seeds
def test_a_ring_is_one_mode(seed):
    rng = np.random.default_rng(seed)
    angle, radius = rng.uniform(0, 2 * np.pi, 4000), rng.normal(1, 0.03, 4000)
    points = (radius * np.array([np.cos(angle), np.sin(angle)])).T
    partition = partitioned(points, lambda p: -(((np.hypot(*p.T) - 1) / 0.03) ** 2) / 2, rng)
    assert partition.mixture.size > 4
    assert partition.modes == 1


def test_a_cluster_across_an_angles_ends_is_fitted_whole():
    rng, space = np.random.default_rng(0), Space(np.array([True, False]))
    points = space.wrap(rng.normal([CIRCLE / 2, 0], 0.1, (3000, 2)))
    sample = as_sample(points, lambda p: -np.square(space.wrap(p - [CIRCLE / 2, 0])).sum(1) / 0.02)
    mixture = fitted(sample, space, rng)
    assert mixture.size <= 2
    entropy = np.log(2 * np.pi * np.e * 0.01)
    assert -mixture.log_density(points, space).mean() < entropy + 0.2


@seeds
def test_points_that_stuck_walkers_repeat_give_no_spike(seed):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((2000, 3))
    sample = as_sample(np.vstack([points, points[:4].repeat(150, axis=0)])).distinct()
    assert len(sample.latent) == 2000
    assert np.linalg.svd(fitted(sample, flat(3), rng).roots, compute_uv=False).min() > 0.1


def test_needless_components_are_merged_or_dropped():
    rng = np.random.default_rng(0)
    means = np.vstack([rng.normal(0, 0.3, (5, 2)), [[1e3, 1e3]]])
    mixture = Mixture(np.full(6, 1 / 6), means, np.tile(np.eye(2), (6, 1, 1)), np.array(14.0))
    sample = as_sample(rng.standard_normal((3000, 2)))
    for _ in range(5):
        mixture = fit_mixture(mixture, sample, 1.0, 48, flat(2), rng)
    assert mixture.size <= 2
    assert np.abs(mixture.means).max() < 3
