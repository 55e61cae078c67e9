"""Group a mixture's components into modes, so that a curved ridge is one."""

from itertools import pairwise

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import clusters, merge_by_saddles
from ptmpi.density.mixture import Mixture
from ptmpi.density.partition import ModePartition
from ptmpi.modes.objective import Objective
from ptmpi.modes.paths import lowest_on_paths, over_quantiles
from ptmpi.modes.symmetries import are_separate
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.target import Target

NEIGHBOURS, PATHS_PER_GROUP = 6, 3  # which bound the calls, however many the components
# Joint standard deviations, within which two components may share a curved ridge. A mixture leaves
# gaps of up to about this in a thin one.
ADJACENT = 25.0
# The end of a ridge has few draws, and so wider gaps. So a group that stays this light gets a
# few more paths, which may curve however long they are.
LIGHT, FAR_PATHS = 0.02, 8


def _neighbours(mixture: Mixture, group: Ints, space: Space) -> tuple[Ints, Floats]:
    """Pairs of components in different groups, and their distances.

    The nearest for each two groups come first. Others follow, as one may lie off a curved ridge.
    """
    apart = mixture.squared_radii(mixture.means, space)
    apart = np.where(group[:, None] == group, np.inf, np.minimum(apart, apart.T))
    near = np.argsort(apart, axis=1)[:, :NEIGHBOURS]
    pairs = np.column_stack([np.repeat(np.arange(mixture.size), near.shape[1]), near.ravel()])
    pairs = np.unique(np.sort(pairs[group[pairs[:, 0]] != group[pairs[:, 1]]]), axis=0)
    roots = np.linalg.qr(np.hstack([*mixture.roots[pairs.T]]))[1]
    offsets = space.wrap(np.diff(mixture.means[pairs], axis=1))
    distances = np.linalg.norm(np.linalg.solve(roots.mT, offsets.mT), axis=(1, 2))
    order = np.argsort(distances)
    firsts = np.unique(np.sort(group[pairs[order]], axis=1), axis=0, return_index=True)[1]
    ranked = np.append(order[np.sort(firsts)], np.delete(order, firsts))
    chosen = ranked[: PATHS_PER_GROUP * (group.max() + 1)]
    return pairs[chosen], distances[chosen]


def _high_points(
    objective: Objective, sample: WeightedSample, values: Floats
) -> tuple[Floats, Floats]:
    """Each component's mean or, if that lies off a curved ridge, its likeliest point; and the
    objective there."""
    mixture, order = objective.known, np.argsort(values)
    high, peaks = mixture.means.copy(), objective(mixture.means)
    best = np.full(mixture.size, -1)
    best[mixture.nearest(sample.latent[order], objective.space)] = order
    higher = (best >= 0) & (values[best] > peaks)
    high[higher], peaks[higher] = sample.latent[best[higher]], values[best[higher]]
    return high, peaks


def _joined(
    objective: Objective, group: Ints, high: Floats, peaks: Floats, pairs: Ints, may_curve: Bools
) -> Ints:
    """The groups, once those are joined between whose `high` points a path hardly dips."""
    noise = objective.ripple
    lower, (starts, ends) = peaks[pairs].min(axis=1), high[pairs.T]
    floors = lower - POLICY.mode_barrier - noise
    saddles = lowest_on_paths(objective, starts, ends, floors, may_curve)
    return merge_by_saddles(group, peaks, pairs, np.minimum(saddles + noise, lower))


def find_partition(mixture: Mixture, sample: WeightedSample, target: Target) -> ModePartition:
    """Join components that no barrier separates, as the draws show it or, failing that, paths."""
    space, objective = target.model.space, over_quantiles(target, mixture, sample.latent)
    values = sample.log_posterior(space) + target.model.log_quantile_jacobian(sample.latent)
    group = clusters(mixture, sample, values, space)
    high, peaks = _high_points(objective, sample, values)
    if group.any():
        pairs, distances = _neighbours(mixture, group, space)
        group = _joined(objective, group, high, peaks, pairs, distances < ADJACENT)
    if (is_light := np.bincount(group, mixture.weights)[group] < LIGHT).any() and group.any():
        pairs = _neighbours(mixture, group, space)[0]
        pairs = pairs[is_light[pairs].any(axis=1)][:FAR_PATHS]
        group = _joined(objective, group, high, peaks, pairs, np.ones(len(pairs), dtype=bool))
    ranks = np.zeros((group.max() + 1, 1), dtype=np.int64)
    if symmetry := target.symmetry:
        heaviest = np.argmax((group == np.arange(len(ranks))[:, None]) * mixture.weights, axis=1)
        separate = [
            are_separate(symmetry, high[heaviest], np.array([pair]), objective, may_curve=True)
            for pair in pairwise(range(len(symmetry.columns)))
        ]
        ranks = np.hstack([ranks, np.cumsum(separate, axis=0).T])
    return ModePartition(mixture, group, ranks)
