"""Group a mixture's components into modes, so that a curved ridge is one."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import clusters, merge_by_saddles
from ptmpi.density.mixture import Mixture
from ptmpi.density.partition import ModePartition
from ptmpi.modes.symmetries import exchange_barrier
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.target import Target

PROBES = np.array([0.17, 0.35, 0.47, 0.6, 0.81])  # uneven, lest they all land on a row of peaks
NEIGHBOURS = 6


def _neighbours(mixture: Mixture, group: Ints, space: Space) -> Ints:
    """The nearest pair of components for each of the nearest pairs of groups."""
    apart = mixture.squared_radii(mixture.means, space)
    apart = np.where(group[:, None] == group, np.inf, np.minimum(apart, apart.T))
    near = np.argsort(apart, axis=1)[:, :NEIGHBOURS]
    pairs = np.column_stack([np.repeat(np.arange(mixture.size), near.shape[1]), near.ravel()])
    pairs = pairs[group[pairs[:, 0]] != group[pairs[:, 1]]]
    pairs = pairs[np.argsort(apart[pairs[:, 0], pairs[:, 1]])]
    firsts = np.unique(np.sort(group[pairs], axis=1), axis=0, return_index=True)[1]
    return np.asarray(pairs[np.sort(firsts)[: 3 * (group.max() + 1)]])


def _best_points(mixture: Mixture, sample: WeightedSample, space: Space) -> Floats:
    """The likeliest point under each component, whose mean may lie off a curved ridge."""
    order, best = np.argsort(sample.log_posterior(space)), mixture.means.copy()
    best[mixture.nearest(sample.latent[order], space)] = sample.latent[order]
    return best


def find_partition(mixture: Mixture, sample: WeightedSample, target: Target) -> ModePartition:
    """Join components that no barrier separates, as the draws show it or, failing that, probes."""
    space = target.model.space
    group, best = clusters(mixture, sample, space), _best_points(mixture, sample, space)
    if group.any():
        pairs = _neighbours(mixture, group, space)
        paths = space.ways(best[pairs[:, 0]], best[pairs[:, 1]], PROBES)
        latent = np.vstack([best, paths.reshape(-1, space.dim)])
        values = target(latent).log_likelihood + space.log_prior(latent)
        peaks, between = np.split(values, [mixture.size])
        saddles = between.reshape(paths.shape[:-1]).min(axis=1).max(axis=0)
        group = merge_by_saddles(group, peaks, pairs, np.minimum(saddles, peaks[pairs].min(axis=1)))
    ranks = np.zeros((group.max() + 1, 1), dtype=np.int64)
    if symmetry := target.symmetry:
        heaviest = np.argmax((group == np.arange(len(ranks))[:, None]) * mixture.weights, axis=1)
        barriers = [
            exchange_barrier(symmetry, best[heaviest], np.array([[first, first + 1]]), target)
            for first in range(len(symmetry.columns) - 1)
        ]
        ranks = np.hstack([ranks, np.cumsum(np.transpose(barriers) > POLICY.mode_barrier, axis=1)])
    return ModePartition(mixture, group, ranks)
