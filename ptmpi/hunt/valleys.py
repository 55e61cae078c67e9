"""Tell whether a point lies on the slope of a known mode, for a few likelihood calls."""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.terrain import Terrain

PROBES = np.array([0.15, 0.5])[:, None]  # parts of the way to a known component


def _quantile_offsets(terrain: Terrain, latent: Floats, mean: Floats) -> Floats:
    """Offsets from `mean` in prior quantiles, scaled to match latent offsets close by."""
    slope = np.exp(-np.minimum(mean**2, 400) / 2) / np.sqrt(2 * np.pi)
    offsets = (ndtr(latent) - ndtr(mean)) / slope
    return np.where(terrain.space.periodic, terrain.space.wrap(latent - mean), offsets)


def surprise(terrain: Terrain, latent: Floats, height: Floats) -> tuple[Floats, Ints]:
    """The fall that known components' Gaussian tails predict, over the true fall; and the
    component that predicts the least. It costs no calls.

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


def valley_depth(terrain: Terrain, latent: Floats, height: Floats) -> Floats:
    """How far the way to the nearest known component sags below an even climb, as a share of it.

    Within one log-concave mode it never does, whatever that mode's tails. The way may run
    straight in the prior's quantiles or, failing that, in latent space.
    """
    space, towards = terrain.space, surprise(terrain, latent, height)[1]
    ends, rise = terrain.known.means[towards], terrain.component_heights[towards] - height

    def depth(rows: Ints, probes: Floats) -> Floats:
        climb = np.maximum(rise[rows], 0)
        sag = (height[rows] + PROBES * climb - terrain.height(probes[:, rows])) / PROBES
        return np.asarray(np.minimum(sag.max(axis=0) / (climb + space.dim), 1e3))

    bent, straight = space.ways(latent, ends, PROBES.ravel())
    depths = depth(np.arange(len(latent)), bent)
    again = np.flatnonzero(depths > 0)
    depths[again] = np.minimum(depths[again], depth(again, straight))
    return depths
