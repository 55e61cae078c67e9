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
from ptmpi.density.transport import TransportMap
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
UNTRIED_WEIGHT = 0.1  # in the blend, of the clusters' maps where there were none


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


def _maps(problem: Problem, rung: Rung, sample: WeightedSample) -> list[tuple[TransportMap, float]]:
    """A map of the whole sample, and of each heavy cluster if there are a few, with its weight."""
    space, most = problem.space, max(MAP_POINTS, 20 * problem.model.dim)
    clustered = clusters(rung.mixture, sample, sample.log_posterior(space), space)
    label = clustered[rung.mixture.nearest(sample.latent, space)]
    masses = np.bincount(label, sample.weights)
    heavy = np.flatnonzero((masses > HEAVY_CLUSTER) & (masses < 1 - HEAVY_CLUSTER))
    parts = [sample[label == each] for each in heavy] if len(heavy) <= MOST_CLUSTER_MAPS else []
    parts = [sample, *(part for part in parts if part.count > FEWEST_DRAWS_FOR_A_MAP)]
    return [
        (fit_transport(part.thinned(most), space, problem.model.bounded), part.weights.sum())
        for part in parts
    ]


def _marginals(
    problem: Problem, rung: Rung, sample: WeightedSample
) -> Copula | LatentClasses | None:
    if POLICY.latent_classes and problem.model.discrete.any():
        return LatentClasses.fit(rung.mixture, sample, problem.model)
    return Copula.fit(sample) if POLICY.copula else None


def fit_cold_rung(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    unseen: WeightedSample | None,
    rng: np.random.Generator,
    prune: bool = False,
) -> Rung:
    """Refit every density at T=1, and weigh each by how its last fit served an `unseen` sample.

    With `prune`, those that served poorly get no weight, which saves their time in each step.
    """
    worth = np.full(4, 0.25)  # of the mixture, the marginals, the whole map and the clusters' maps
    if rung.blend and unseen:
        best = rung.proposal.best_weights(unseen.thinned(UNSEEN_POINTS), problem.space)
        best = np.append(best, [0, 0])
        worth = np.append(best[:3], best[3:].sum() if len(rung.blend.maps) > 1 else UNTRIED_WEIGHT)
    least = POLICY.least_density_weight
    worth = worth * (worth > least) if prune else np.maximum(worth, least)
    rung, sample = fit_rung(problem, rung, pool, POLICY.cold_components, rng)
    maps = _maps(problem, rung, sample) if POLICY.transport_maps and worth[2:].any() else []
    masses = np.array([mass for _, mass in maps[1:]])
    marginals = _marginals(problem, rung, sample.thinned(MARGINAL_POINTS))
    weights = np.array(
        [max(worth[0], least), worth[1] * bool(marginals), *worth[2 : 2 + len(maps[:1])]]
    )
    weights = np.append(weights, worth[3] * masses / (masses.sum() + 1e-300))
    blend = Blend(
        rung.proposal.mixture, marginals, tuple(m for m, _ in maps), weights / weights.sum()
    )
    return replace(rung, blend=blend)
