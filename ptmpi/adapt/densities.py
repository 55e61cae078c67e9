"""Fit a rung's densities to a sample."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.maps import fit_map, heavy_clusters
from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Bools, Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend
from ptmpi.density.copula import Copula
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.mixture import single
from ptmpi.density.split_merge import fit_mixture
from ptmpi.policy import POLICY
from ptmpi.problem import ARCHIVE_SIZE, Problem
from ptmpi.space import CIRCLE
from ptmpi.tempering.tuning import Rung
from ptmpi.weights import resample

# Points that each fit is thinned to, which bounds its time.
MARGINAL_POINTS, UNSEEN_POINTS = 8000, 2000


def prior_rung(problem: Problem, latent: Floats) -> Rung:
    """The rung at beta = 0, with the tuning that every other rung starts from."""
    dim, kernels = problem.model.dim, problem.kernel_set.kernels
    return Rung(
        beta=0.0,
        mixture=single(np.zeros(dim), np.eye(dim), dof=2 * dim + 10),
        archive=np.resize(latent, (ARCHIVE_SIZE, dim)),
        scales=np.ones(dim + 1),
        weights=np.eye(len(kernels))[-1],
        squared_jumps=np.zeros((len(kernels), dim + 1)),
        parameters=tuple(kernel.init(dim) for kernel in kernels),
    )


def fit_rung(
    problem: Problem, rung: Rung, pool: WeightedSample, most: int, rng: np.random.Generator
) -> tuple[Rung, WeightedSample]:
    """Refit the mixture, and renew the archive and the scales. Returns the sample as fitted."""
    space = problem.space
    sample = for_fitting(pool, rung.mixture, space)
    mixture = fit_mixture(rung.mixture, sample, rung.beta, most, space, rng)
    archive = pool[resample(pool.weights, ARCHIVE_SIZE, rng)]
    # Capped near the components' widths, or a jump between modes would dwarf all local progress.
    spreads = [space.wrap(archive.latent + shift).std(axis=0) for shift in (0, CIRCLE / 2)]
    widths = np.min([*spreads, 5 * np.exp(mixture.weights @ np.log(mixture.widths))], axis=0)
    if (discrete := problem.model.discrete).any():
        widths[discrete] = problem.model.to_points(archive.latent)[:, discrete].std(axis=0)
    low, high = np.quantile(archive.log_likelihood, [0.16, 0.84])
    scales = np.append(widths, (high - low) / 2) + 1e-15
    return replace(rung, mixture=mixture, archive=archive.latent, scales=scales), sample


def with_map(
    problem: Problem, rung: Rung, sample: WeightedSample, rng: np.random.Generator
) -> Rung:
    """With a transport map beside its mixture."""
    transport = fit_map(problem, rung, sample, False, rng)
    blend = Blend(rung.proposal.mixture, None, (transport,), np.array([0.5, 0, 0.5]))
    return replace(rung, blend=blend)


def _marginals(
    problem: Problem, rung: Rung, sample: WeightedSample
) -> Copula | LatentClasses | None:
    if POLICY.latent_classes and problem.model.discrete.any():
        return LatentClasses.fit(rung.mixture, sample, problem.model).evened(POLICY.even_share)
    return Copula.fit(sample) if POLICY.copula else None


def _worth(problem: Problem, rung: Rung, unseen: WeightedSample | None, retried: Bools) -> Floats:
    """Weights for the mixture, the marginals, the whole map and the clusters' maps.

    A kind that added little gets none, unless it is `retried`.
    """
    if not rung.blend:
        return np.full(4, 0.25)
    found = rung.blend.weights
    if unseen:
        least_gain = POLICY.least_density_gain * (not retried.all())
        found = rung.proposal.best_weights(unseen.thinned(UNSEEN_POINTS), problem.space, least_gain)
    worth = np.bincount(rung.blend.kinds, found, 4)
    return np.asarray(((worth > 0) | retried) * np.maximum(worth, POLICY.least_density_weight))


def fit_cold_rung(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    unseen: WeightedSample | None,
    rng: np.random.Generator,
    retry: float = 1,
) -> Rung:
    """Refit every density, and weigh each by how its last fit served an `unseen` sample.

    To save time, one that added little is fitted again only with the chance `retry`.
    """
    worth, final = _worth(problem, rung, unseen, rng.random(4) < [1, *[retry] * 3]), rung.beta == 1
    most = POLICY.cold_components if final else POLICY.hot_components
    rung, sample = fit_rung(problem, rung, pool, most, rng)
    marginals = _marginals(problem, rung, sample.thinned(MARGINAL_POINTS)) if worth[1] else None
    worth[1:] *= [bool(marginals), POLICY.transport_maps, POLICY.transport_maps]
    heavy, has_light = heavy_clusters(problem, rung, sample)
    if has_light:  # only the mixture draws from those
        worth[0] = max(worth[0], POLICY.light_mode_weight * final)
    parts = heavy if worth[3] else []
    masses = np.array([part.weights.sum() for part in parts])
    if not parts:
        worth[2] = max(worth[2], worth[3] * (worth[3] > POLICY.least_density_weight))
    whole = bool(worth[2])
    thorough = final or rng.random() < retry
    maps = [fit_map(problem, rung, part, thorough, rng) for part in [sample] * whole + parts]
    weights = np.append(worth[: 2 + whole], worth[3] * masses / masses.sum())
    blend = Blend(rung.proposal.mixture, marginals, tuple(maps), weights / weights.sum(), whole)
    return replace(rung, blend=blend)
