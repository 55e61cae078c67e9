"""Fit a rung's transport maps: from positions, from any gradients, and then from values."""

from dataclasses import replace

import numpy as np

from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import clusters
from ptmpi.density.transport import TransportMap
from ptmpi.density.transport_fit import fit_transport
from ptmpi.density.transport_linear import from_gradients, linear_map
from ptmpi.density.transport_values import Fit
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.tempering.tuning import Rung

MOST_CLUSTER_MAPS = 4  # with more heavy clusters than this, none gets a map of its own
HEAVY_CLUSTER = 0.03  # of the mass, in it and outside it
POINTS_PER_PARAMETER = 8  # that a cluster needs for a map
# Nats of misfit from which a map's structure is chosen anew: in a thorough fit, and in a quick one.
LOOSE_FIT, LOST_FIT = 0.35, 2.5
POOR_FIT = 0.7  # and from which a dense map is tried
SMALL_DIM = 16  # past which those grow with its root, as the misfit of a sound map does
THOROUGH_STEPS, DENSE_STEPS, QUICK_STEPS = 8, 5, 3
MAP_POINTS, QUICK_MAP_POINTS = 3000, 1000
QUICK_DENSE_DIM = 50  # up to which every fit has enough points for a dense map
SPARSE_POINTS = 16  # for each parameter, past that
FEW_POINTS = 200  # which tell the old maps apart


def heavy_clusters(
    problem: Problem, rung: Rung, sample: WeightedSample
) -> tuple[list[WeightedSample], bool]:
    """The parts of a sample that are worth a map of their own, and whether any part is light."""
    space, values = problem.space, rung.beta * sample.log_likelihood
    clustered = clusters(rung.mixture, sample, values + space.log_prior(sample.latent), space)
    label = clustered[rung.mixture.nearest(sample.latent, space)]
    masses = np.bincount(label, sample.weights)
    heavy = np.flatnonzero((masses > HEAVY_CLUSTER) & (masses < 1 - HEAVY_CLUSTER))
    parts = [sample[label == each] for each in heavy] if len(heavy) <= MOST_CLUSTER_MAPS else []
    has_light = bool(((masses > POLICY.negligible_mass) & (masses < HEAVY_CLUSTER)).any())
    return [part for part in parts if len(part) > POINTS_PER_PARAMETER * (space.dim + 4)], has_light


def _misfit(fits: list[Fit], dim: int) -> float:
    """That of the best, on a scale that suits any number of parameters."""
    best = min(fits, key=lambda fit: fit.loss).misfit if fits else np.inf
    return float(best / np.sqrt(max(1, dim / SMALL_DIM)))


def _fits(
    problem: Problem, rung: Rung, sample: WeightedSample, thorough: bool, rng: np.random.Generator
) -> list[Fit]:
    """The rung's likeliest map, refined, and new ones for as long as none fits closely.

    A new structure takes most of the time, so it is tried the less often the more it has lost.
    """
    space, bounded, fits = problem.space, problem.model.bounded, list[Fit]()

    def add(transport: TransportMap, steps: int) -> None:
        fits.append(Fit.of(transport, sample, rung.beta, space).refined(steps))

    if rung.blend and rung.blend.maps:
        some = sample.thinned(FEW_POINTS).latent
        old = max(rung.blend.maps, key=lambda each: np.median(each.log_density(some, space)))
        add(old, THOROUGH_STEPS if rung.beta == 1 else QUICK_STEPS)
    if problem.model.has_gradient and _misfit(fits, space.dim) > LOOSE_FIT:
        add(from_gradients(sample, rung.beta, space, bounded), 1)
    wins = fits[0].transport.wins if fits else 0
    is_loose = _misfit(fits, space.dim) > (LOOSE_FIT if thorough else LOST_FIT)
    if is_loose and rng.random() < 1 / (1 + wins):
        fits = [replace(fit, transport=replace(fit.transport, wins=wins + 1)) for fit in fits]
        add(fit_transport(sample, space, bounded), THOROUGH_STEPS)
    return fits


def fit_map(
    problem: Problem, rung: Rung, sample: WeightedSample, thorough: bool, rng: np.random.Generator
) -> TransportMap:
    """To a part of the sample that bounds the time.

    With many parameters a dense map needs far more points, so it is tried only now and then.
    """
    space, bounded, dense = problem.space, problem.model.bounded, problem.dense_points
    most = MAP_POINTS if thorough and rung.beta == 1 else QUICK_MAP_POINTS
    most = max(most, dense if space.dim <= QUICK_DENSE_DIM else SPARSE_POINTS * space.dim)
    part = sample.heaviest(4 * most).thinned(most)
    if not POLICY.value_fit:
        return fit_transport(part, space, bounded)
    fits = _fits(problem, rung, part, thorough, rng)
    may_be_dense = most < dense < 1.3 * len(sample) and _misfit(fits, space.dim) > POOR_FIT
    if may_be_dense and rng.random() < (QUICK_DENSE_DIM / space.dim) ** 2 * (1 + thorough):
        wide = sample.heaviest(dense)
        start = linear_map(wide, space, bounded, np.arange(space.dim))
        dense_map = Fit.of(start, wide, rung.beta, space).refined(DENSE_STEPS).transport
        fits.append(Fit.of(dense_map, part, rung.beta, space))
    return min(fits, key=lambda fit: fit.loss).transport
