"""Tell whether a point lies on the slope of a known mode, for a few likelihood calls."""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.mixture import FURTHEST_DRAW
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


def _depth(objective: Objective, probes: Floats, value: Floats, end_value: Floats) -> Floats:
    """Of paths through (probes, n, dim) points, as a share of their whole rise."""
    gain, values = np.maximum(end_value - value, 0), np.maximum(objective(probes), -1e100)
    dip = (value + PROBES * gain - values) / PROBES
    # From far below, a path may pass over another mode and still keep above an even rise.
    fall = -np.diff(values, axis=0) - POLICY.mode_barrier - objective.ripple
    deepest = np.maximum(dip.max(axis=0), fall.max(axis=0))
    return np.asarray(np.minimum(deepest / (gain + objective.space.dim), 1e3))


def _curved_paths(objective: Objective, latent: Floats) -> tuple[Floats, Bools]:
    """Probes that run straight in the scores of the likeliest curved map, and which paths exist."""
    space, maps = objective.space, [each for each in objective.maps if each.curved_links.any()]
    probes, exists = np.zeros((len(PROBES), *latent.shape)), np.zeros(len(latent), dtype=bool)
    if not (maps and len(latent) and POLICY.curved_paths):
        return probes, exists
    likeliest = np.argmax([each.log_density(latent, space) for each in maps], axis=0)
    for index in np.unique(likeliest):
        rows = likeliest == index
        scores = maps[index].to_scores(latent[rows], space)[0]
        probes[:, rows], inside = maps[index].to_latent((1 - PROBES[..., None]) * scores, space)
        exists[rows] = inside.all(axis=0) & (np.abs(probes[:, rows]) < FURTHEST_DRAW).all(
            axis=(0, 2)
        )
    return probes, exists


def barrier_depth(objective: Objective, latent: Floats, value: Floats) -> Floats:
    """How far the path to the nearest known component dips, as a share of its whole rise.

    On the way to the top of a log-concave mode it neither falls nor dips below an even rise. It may
    run straight in the prior's quantiles or, failing that, in latent space or along a fitted curve.
    """
    towards = shallowness(objective, latent, value)[1]
    ends, end_values = objective.known.means[towards], objective.at_known_means[towards]
    bent, straight = objective.space.between(latent, ends, PROBES.ravel())
    depths = _depth(objective, bent, value, end_values)

    def try_too(rows: Ints, probes: Floats) -> None:
        other = _depth(objective, probes, value[rows], end_values[rows])
        depths[rows] = np.minimum(depths[rows], other)

    dipped = np.flatnonzero(depths > 0)
    curved, exists = _curved_paths(objective, latent[dipped])
    try_too(dipped[exists], curved[:, exists])
    try_too(np.flatnonzero(depths > 0), straight[:, depths > 0])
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
