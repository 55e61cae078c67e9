"""Fit a rung's densities to a sample."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.maps import fit_map, heavy_clusters, thin_tail
from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Bools, Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.blocks import find_blocks
from ptmpi.density.copula import Copula
from ptmpi.density.factors import Factors
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.mixture import single
from ptmpi.density.split_merge import fit_mixture
from ptmpi.kernels.block import RedrawBlock
from ptmpi.policy import POLICY
from ptmpi.problem import ARCHIVE_SIZE, Problem
from ptmpi.space import CIRCLE
from ptmpi.tempering.tuning import Rung
from ptmpi.weights import resample

# Points that each fit is thinned to, which bounds its time.
MARGINAL_POINTS, BLOCK_POINTS, UNSEEN_POINTS = 8000, 4000, 2000
WEIGHED_KINDS = int(Kind.TAIL_MAP)  # those before the tail's map, whose share is fixed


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
    transport = fit_map(problem, rung, Kind.WHOLE_MAP, sample, False, rng)
    blend = Blend.of(rung.proposal.mixture).with_map(transport, Kind.WHOLE_MAP, 0.5)
    return replace(rung, blend=blend)


def _marginals(
    problem: Problem, rung: Rung, sample: WeightedSample, rng: np.random.Generator
) -> Copula | Factors | LatentClasses | None:
    sample = sample.thinned(MARGINAL_POINTS)
    if POLICY.latent_classes and problem.model.discrete.any():
        return LatentClasses.fit(rung.mixture, sample, problem.model).evened(POLICY.even_share)
    some, old = sample.thinned(BLOCK_POINTS), rung.blend and rung.blend.marginals
    # An SMC has too few points to show blocks.
    if POLICY.factors and rung.beta == 1 and (blocks := find_blocks(some)):
        return Factors.fit(
            blocks, some, old if isinstance(old, Factors) else None, problem.space, rng
        )
    return Copula.fit(sample) if POLICY.copula else None


def _worth(problem: Problem, rung: Rung, unseen: WeightedSample | None, retried: Bools) -> Floats:
    """For each of `WEIGHED_KINDS`. One that added little gets none, unless it is `retried`."""
    if not rung.blend:
        return np.full(WEIGHED_KINDS, 1 / WEIGHED_KINDS)
    found = rung.blend.weights
    if unseen:
        least_gain = POLICY.least_density_gain * (not retried.all())
        found = rung.proposal.best_weights(unseen.thinned(UNSEEN_POINTS), problem.space, least_gain)
    worth = np.bincount(rung.blend.kinds, found, len(Kind))[:WEIGHED_KINDS]
    return np.asarray(((worth > 0) | retried) * np.maximum(worth, POLICY.least_density_weight))


def _redraws_blocks(problem: Problem, rung: Rung) -> bool:
    """Whether that kernel has earned steps, and so needs its densities whatever the blend does."""
    is_block = [isinstance(kernel, RedrawBlock) for kernel in problem.kernel_set.kernels]
    return bool(rung.weights @ is_block > POLICY.least_density_weight)


def retry_chance(rejected: float) -> float:
    """The more draws are rejected, the more a density that added little may yet add."""
    return float(np.interp(rejected, *POLICY.retry))


def fit_cold_rung(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    unseen: WeightedSample | None,
    rng: np.random.Generator,
    retry: float,
) -> Rung:
    """Refit every density, and weigh each by how its last fit served an `unseen` sample.

    To save time, one that added little is fitted again only with the chance `retry`.
    """
    retried, final = rng.random(WEIGHED_KINDS) < retry, rung.beta == 1
    retried[Kind.MIXTURE] = True
    retried[Kind.MARGINALS] |= final and _redraws_blocks(problem, rung)
    of_mixture, of_marginals, of_whole, of_clusters = _worth(problem, rung, unseen, retried)
    most = POLICY.cold_components if final else POLICY.hot_components
    rung, sample = fit_rung(problem, rung, pool, most, rng)
    marginals = _marginals(problem, rung, sample, rng) if of_marginals else None
    heavy, has_small = heavy_clusters(problem, rung, sample)
    if has_small and final:  # only the mixture draws from those
        of_mixture = max(of_mixture, POLICY.sole_mixture_weight)
    parts = heavy if of_clusters and POLICY.transport_maps else []
    if not parts and of_clusters > POLICY.least_density_weight:
        of_whole = max(of_whole, of_clusters)
    if heavy and not final and of_whole <= POLICY.least_density_weight:
        of_whole = 0  # one map seldom serves several modes, and an SMC makes many fits
    whole = bool(of_whole and POLICY.transport_maps)
    thorough = final or rng.random() < retry
    wanted = [(Kind.WHOLE_MAP, sample)] * whole + [(Kind.CLUSTER_MAPS, part) for part in parts]
    maps = [fit_map(problem, rung, kind, part, thorough, rng) for kind, part in wanted]
    masses = np.array([part.weights.sum() for part in parts])
    weights = [of_mixture, of_marginals * bool(marginals), *[of_whole] * whole]
    shares = np.append(weights, of_clusters * masses / masses.sum())
    kinds = tuple(int(kind) for kind, _ in wanted)
    blend = Blend(rung.proposal.mixture, marginals, tuple(maps), shares / shares.sum(), kinds)
    may_map_a_tail = final and POLICY.transport_maps and POLICY.tail_map
    if may_map_a_tail and (tail := thin_tail(blend, sample, problem.model)):
        of_tail = fit_map(problem, rung, Kind.TAIL_MAP, tail, True, rng)
        blend = blend.with_map(of_tail, Kind.TAIL_MAP, POLICY.tail_weight)
    return replace(rung, blend=blend)
