"""Hop from summit to summit on a rugged posterior.

An alias may differ from every known mode in two parameters at once, so that no scan through them
meets it. A scan through a minor summit in between does.
"""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.climbing import Scouts, climb
from ptmpi.hunt.scanning import FIRST_POINTS, Line
from ptmpi.hunt.terrain import Terrain
from ptmpi.space import CIRCLE

GENERATIONS, SUMMITS, PEAKS = 2, 6, 4
NEAR_THE_TOP = 12.0  # nats
OFFSETS = np.sinh(np.linspace(-6.2, 6.2, 240))  # in widths of the nearest known component


def _neighbours(terrain: Terrain, summit: Floats, column: int, rng: np.random.Generator) -> Floats:
    """Other peaks along one axis, which is scanned finely close by and coarsely far away."""
    known, line = terrain.known, Line(summit, column)
    near = (
        summit[column]
        + OFFSETS * known.widths[known.nearest(summit[None], terrain.space)[0], column]
    )
    near = (near / CIRCLE + 0.5) % 1 if terrain.space.periodic[column] else ndtr(near)
    quantiles = np.append(near, (np.arange(FIRST_POINTS) + rng.random()) / FIRST_POINTS)
    quantiles = np.unique(quantiles[(quantiles > 1e-6) & (quantiles < 1 - 1e-6)])
    line.add(quantiles, terrain.log_likelihood(terrain.tidy(line.points(terrain, quantiles))))
    return line.other_peaks(terrain)[:PEAKS]


def hop(terrain: Terrain, scouts: Scouts, columns: Ints, rng: np.random.Generator) -> Scouts:
    """`scouts`, joined by those sent along `columns` from the highest summits."""
    left: list[float] = []  # heights, which tell one summit from another
    for _ in range(GENERATIONS):
        high = np.flatnonzero(
            ~scouts.recalled & (scouts.height > scouts.height.max() - NEAR_THE_TOP)
        )
        starts: list[Floats] = []
        for index in high[np.argsort(-scouts.height[high] - 2 * rng.gumbel(size=len(high)))]:
            is_new = not np.isclose(left, scouts.height[index], rtol=0, atol=0.03).any()
            if is_new and len(starts) < SUMMITS * len(columns):
                left.append(scouts.height[index])
                starts += [_neighbours(terrain, scouts.latent[index], c, rng) for c in columns]
        latent = terrain.tidy(np.vstack([scouts.latent[:0], *starts]))
        if not len(latent):
            break
        latent = latent[np.argsort(-terrain.height(latent))[: SUMMITS * PEAKS * 2]]
        more = climb(terrain, latent, np.zeros(len(latent), dtype=bool))
        scouts = Scouts(
            *map(np.concatenate, zip(vars(scouts).values(), vars(more).values(), strict=True))
        )
    return scouts
