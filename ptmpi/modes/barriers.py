"""Tell whether a point lies on the slope of a known mode, for a few likelihood calls."""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.modes.objective import Objective
from ptmpi.policy import POLICY

EXAMINED = 4  # warm points for each start, both by rank and at random
PROBES = np.array([0.15, 0.5, 0.7, 0.85])[:, None]  # parts of the way to a known component


def _quantile_offsets(objective: Objective, latent: Floats, mean: Floats) -> Floats:
    """Offsets from `mean` in prior quantiles, scaled to match latent offsets close by."""
    slope = np.exp(-np.minimum(mean**2, 400) / 2) / np.sqrt(2 * np.pi)
    offsets = (ndtr(latent) - ndtr(mean)) / slope
    return np.where(objective.space.periodic, objective.space.wrap(latent - mean), offsets)


def shallowness(objective: Objective, latent: Floats, value: Floats) -> tuple[Floats, Ints]:
    """The fall that known components' Gaussian tails predict, over the true fall; and the
    component that predicts the least. It costs no calls.

    A likelihood may be Gaussian in latent space or in the prior's quantiles, so both are tried.
    """
    known, dim = objective.known, objective.space.dim
    radii = known.squared_radii(latent, objective.space)
    for k in range(known.size):
        whitened = _quantile_offsets(objective, latent, known.means[k]) @ known.whiteners[k]
        radii[k] = np.minimum(radii[k], np.square(whitened).sum(axis=1))
    tops = objective.level + known.log_heights - dim * np.log(2 * np.pi) / 2
    falls = tops.max() - tops[:, None] + radii / 2
    # The constant keeps the ratio near one within the bulk, where both falls are small.
    ratio = (falls.min(axis=0) + dim + 5) / (np.maximum(tops.max() - value, 0) + dim + 5)
    return ratio, falls.argmin(axis=0)


def barrier_depth(objective: Objective, latent: Floats, value: Floats) -> Floats:
    """How far the path to the nearest known component dips, as a share of its whole rise.

    On the way to the top of a log-concave mode it neither falls nor dips below an even rise. It may
    run straight in the prior's quantiles or, failing that, in latent space.
    """
    space, towards = objective.space, shallowness(objective, latent, value)[1]
    ends, rise = objective.known.means[towards], objective.at_known_means[towards] - value

    def depth(rows: Ints, probes: Floats) -> Floats:
        gain = np.maximum(rise[rows], 0)
        values = np.maximum(objective(probes[:, rows]), -1e100)
        dip = (value[rows] + PROBES * gain - values) / PROBES
        # From far below, a path may pass over another mode and still keep above an even rise.
        fall = -np.diff(values, axis=0) - POLICY.mode_barrier - objective.ripple
        deepest = np.maximum(dip.max(axis=0), fall.max(axis=0))
        return np.asarray(np.minimum(deepest / (gain + space.dim), 1e3))

    bent, straight = space.between(latent, ends, PROBES.ravel())
    depths = depth(np.arange(len(latent)), bent)
    again = np.flatnonzero(depths > 0)
    depths[again] = np.minimum(depths[again], depth(again, straight))
    return depths


def suspect_points(
    objective: Objective, latent: Floats, value: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Up to `count` warm points that may lie in unknown basins, and all that were examined."""
    ranked, some = np.argsort(-shallowness(objective, latent, value)[0]), EXAMINED * count
    at_random = rng.permutation(ranked[some:])[:some]
    examined = np.concatenate([ranked[:some], at_random])
    depth = barrier_depth(objective, latent[examined], value[examined])
    deepest = np.argsort(-depth)[: count // 2]
    chosen = [examined[deepest[depth[deepest] > 0]], ranked[: count // 4], at_random[: count // 4]]
    return np.unique(np.concatenate(chosen)), examined
