"""Fit a rung's densities to a sample."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend
from ptmpi.density.clusters import clusters
from ptmpi.density.copula import Copula
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.mixture import single
from ptmpi.density.split_merge import fit_mixture
from ptmpi.density.transport_fit import fit_transport
from ptmpi.policy import POLICY
from ptmpi.problem import ARCHIVE_SIZE, Problem
from ptmpi.space import CIRCLE
from ptmpi.tempering.tuning import Rung
from ptmpi.weights import resample

MOST_CLUSTER_MAPS = 4  # with more heavy clusters than this, none gets a map of its own
HEAVY_CLUSTER = 0.03  # of the mass, in it and outside it
FEWEST_DRAWS_FOR_A_MAP = 100
# Points that each fit is thinned to, which bounds its time.
QUICK_MAP_POINTS, MAP_POINTS, MARGINAL_POINTS, UNSEEN_POINTS = 1000, 3000, 8000, 2000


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
    low, high = np.quantile(archive.log_likelihood, [0.16, 0.84])
    scales = np.append(widths, (high - low) / 2) + 1e-15
    return replace(rung, mixture=mixture, archive=archive.latent, scales=scales), sample


def with_map(problem: Problem, rung: Rung, sample: WeightedSample) -> Rung:
    """With a transport map beside its mixture."""
    if not POLICY.transport_maps or sample.count < FEWEST_DRAWS_FOR_A_MAP / 2:
        return replace(rung, blend=None)
    transport = fit_transport(
        sample.thinned(QUICK_MAP_POINTS), problem.space, problem.model.bounded
    )
    return replace(
        rung, blend=Blend(rung.proposal.mixture, None, (transport,), np.array([0.5, 0, 0.5]))
    )


def _heavy_clusters(problem: Problem, rung: Rung, sample: WeightedSample) -> list[WeightedSample]:
    """The parts of a sample that are worth a map of their own."""
    space = problem.space
    clustered = clusters(rung.mixture, sample, sample.log_posterior(space), space)
    label = clustered[rung.mixture.nearest(sample.latent, space)]
    masses = np.bincount(label, sample.weights)
    heavy = np.flatnonzero((masses > HEAVY_CLUSTER) & (masses < 1 - HEAVY_CLUSTER))
    parts = [sample[label == each] for each in heavy] if len(heavy) <= MOST_CLUSTER_MAPS else []
    return [part for part in parts if part.count > FEWEST_DRAWS_FOR_A_MAP]


def _marginals(
    problem: Problem, rung: Rung, sample: WeightedSample
) -> Copula | LatentClasses | None:
    if POLICY.latent_classes and problem.model.discrete.any():
        return LatentClasses.fit(rung.mixture, sample, problem.model)
    return Copula.fit(sample) if POLICY.copula else None


def _worth(problem: Problem, rung: Rung, unseen: WeightedSample | None, prune: bool) -> Floats:
    """Weights for the mixture, the marginals, the whole map and the clusters' maps."""
    if not (rung.blend and unseen):
        return np.full(4, 0.25)
    least_gain = POLICY.least_density_gain * prune
    found = rung.proposal.best_weights(unseen.thinned(UNSEEN_POINTS), problem.space, least_gain)
    worth = np.bincount(np.minimum(np.arange(len(found)), 3), found, 4)
    kept = (worth > 0) | (np.arange(4) == 0) | (not prune)
    return np.asarray(kept * np.maximum(worth, POLICY.least_density_weight))


def fit_cold_rung(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    unseen: WeightedSample | None,
    rng: np.random.Generator,
    prune: bool = False,
) -> Rung:
    """Refit every density at T=1, and weigh each by how its last fit served an `unseen` sample.

    With `prune`, those that added little are left out, to save their time.
    """
    worth = _worth(problem, rung, unseen, prune)
    rung, sample = fit_rung(problem, rung, pool, POLICY.cold_components, rng)
    marginals = _marginals(problem, rung, sample.thinned(MARGINAL_POINTS)) if worth[1] else None
    parts = [sample, *(_heavy_clusters(problem, rung, sample) if worth[3] else [])]
    parts = parts if POLICY.transport_maps and worth[2:].any() else []
    most, masses = (
        max(MAP_POINTS, 20 * problem.model.dim),
        [part.weights.sum() for part in parts[1:]],
    )
    maps = [
        fit_transport(part.thinned(most), problem.space, problem.model.bounded) for part in parts
    ]
    of_maps = [worth[2], *(worth[3] * mass / sum(masses) for mass in masses)][: len(maps)]
    weights = np.array([worth[0], worth[1] * bool(marginals), *of_maps])
    blend = Blend(rung.proposal.mixture, marginals, tuple(maps), weights / weights.sum())
    return replace(rung, blend=blend)
