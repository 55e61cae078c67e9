"""Pick, among warm points, those most likely to lie in the basin of an unknown mode."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.terrain import Terrain
from ptmpi.hunt.valleys import surprise, valley_depth

EXAMINED = 4  # for each scout, both by rank and by lot


def choose(
    terrain: Terrain, latent: Floats, height: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Up to `count` suspects, and all the points examined, which need not be examined again."""
    ratio, some = surprise(terrain, latent, height)[0], EXAMINED * count
    ranked = np.argsort(-ratio)
    by_lot = rng.permutation(ranked[some:])[:some]
    examined = np.concatenate([ranked[:some], by_lot])
    depth = valley_depth(terrain, latent[examined], height[examined])
    deepest = np.argsort(-depth)[: count // 2]
    chosen = [examined[deepest[depth[deepest] > 0]], ranked[: count // 4], by_lot[: count // 4]]
    return np.unique(np.concatenate(chosen)), examined
