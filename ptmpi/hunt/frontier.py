"""Follow ridges out past the end of the mixture.

A curved ridge that the anneal cut short is no separate mode, so climbing finds nothing new on it,
and walkers extend it only slowly. These scouts look for the highest point that the mixture misses.
"""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.hunt.climbing import Scouts, climb
from ptmpi.hunt.terrain import Terrain

SCOUTS = 6
MISSED = 7.0  # nats of excess over the mixture, short of which a scout is penalised
STRIDES = 14


@dataclass(frozen=True)
class _Outskirts(Terrain):
    def height(self, latent: Floats) -> Floats:
        rows = latent.reshape(-1, self.space.dim)
        heights = super().height(rows)
        penalty = 1.5 * np.logaddexp(0, MISSED - self.excess(rows, heights))
        return (heights - penalty).reshape(latent.shape[:-1])


def explore(terrain: Terrain, latent: Floats, height: Floats) -> Scouts:
    """From the T=1 draws that the mixture underrates most, at most two in any component."""
    order = np.argsort(-terrain.excess(latent, height))
    component = terrain.whole.nearest(latent[order], terrain.space)
    firsts = [np.flatnonzero(component == k)[:2] for k in np.unique(component)]
    starts = latent[order[np.sort(np.concatenate(firsts))[:SCOUTS]]]
    outskirts = _Outskirts(*(getattr(terrain, name) for name in terrain.__dataclass_fields__))
    scouts = climb(outskirts, starts, np.ones(len(starts), dtype=bool), STRIDES)
    heights = terrain.height(scouts.latent)
    # The penalty has bent the scouts' own idea of the curvature.
    roots = terrain.whole.roots[terrain.whole.nearest(scouts.latent, terrain.space)]
    idle = terrain.excess(scouts.latent, heights) < MISSED - 2
    return replace(scouts, height=heights, roots=roots, recalled=idle)
