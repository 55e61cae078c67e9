"""Pick, among warm points, those most likely to lie in the basin of an unknown mode."""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.terrain import Terrain

PROBES = np.array([0.15, 0.5])  # parts of the way to a known mode


def _quantile_offsets(terrain: Terrain, latent: Floats, mean: Floats) -> Floats:
    """Offsets from `mean` in prior quantiles, scaled to match latent offsets close by."""
    slope = np.exp(-np.minimum(mean**2, 400) / 2) / np.sqrt(2 * np.pi)
    offsets = (ndtr(latent) - ndtr(mean)) / slope
    return np.where(terrain.space.periodic, terrain.space.wrap(latent - mean), offsets)


def surprise(terrain: Terrain, latent: Floats, height: Floats) -> tuple[Floats, Ints]:
    """The fall that known components' Gaussian tails predict, over the true fall; and the
    component that predicts the least.

    A likelihood may be Gaussian in latent space or in the prior's quantiles, so both are tried.
    """
    known, dim = terrain.known, terrain.space.dim
    radii = known.squared_radii(latent, terrain.space)
    for k in range(known.size):
        whitened = _quantile_offsets(terrain, latent, known.means[k]) @ known.whiteners[k]
        radii[k] = np.minimum(radii[k], np.square(whitened).sum(axis=1))
    tops = terrain.level + known.log_heights - dim * np.log(2 * np.pi) / 2
    falls = tops.max() - tops[:, None] + radii / 2
    ratio = (falls.min(axis=0) + dim + 5) / (np.maximum(tops.max() - height, 0) + dim + 5)
    return ratio, falls.argmin(axis=0)


def valley_depth(terrain: Terrain, latent: Floats, height: Floats, towards: Ints) -> Floats:
    """How far the way to a known component sags below a straight climb, as a share of the climb.

    Within one log-concave mode it never does, whatever that mode's tails.
    """
    means = terrain.known.means
    climbs = np.maximum(terrain.height(means)[towards] - height, 0)
    ways = terrain.space.wrap(means[towards] - latent)
    probed = terrain.height(latent + PROBES[:, None, None] * ways)
    sag = (height + PROBES[:, None] * climbs - probed) / PROBES[:, None]
    return np.asarray(np.minimum(sag.max(axis=0) / (climbs + terrain.space.dim), 1e3))


def choose(
    terrain: Terrain, latent: Floats, height: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """About `count` suspects, and all the points examined, which need not be examined again."""
    ratio, nearest = surprise(terrain, latent, height)
    ranked = np.argsort(-ratio)
    by_lot = rng.permutation(ranked[6 * count :])[: 6 * count]
    examined = np.concatenate([ranked[: 6 * count], by_lot])
    depth = valley_depth(terrain, latent[examined], height[examined], nearest[examined])
    chosen = [
        examined[np.argsort(-depth)[: count // 2]],
        ranked[: count // 3],
        by_lot[: count // 4],
    ]
    return np.unique(np.concatenate(chosen)), examined
