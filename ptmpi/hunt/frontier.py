"""Follow ridges out past the end of the mixture.

A curved ridge that the anneal cut short is no separate mode, so climbing finds nothing new on it,
and walkers extend it only slowly. These scouts look for the highest point that the mixture misses.
"""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.climbing import Scouts, climb
from ptmpi.hunt.terrain import Terrain

SCOUTS = 3  # of each kind
MISSED = 7.0  # nats of excess over the mixture, short of which a scout is penalised
STRIDES = 14


@dataclass(frozen=True)
class _Outskirts(Terrain):
    def height(self, latent: Floats) -> Floats:
        rows = latent.reshape(-1, self.space.dim)
        heights = super().height(rows)
        penalty = 1.5 * np.logaddexp(0, MISSED - self.excess(rows, heights))
        return np.asarray((heights - penalty).reshape(latent.shape[:-1]))


def _leading(scores: Floats, component: Ints) -> Ints:
    """The highest-scoring point of each component, for the best few components."""
    order = np.argsort(-scores)
    return order[np.sort(np.unique(component[order], return_index=True)[1])[:SCOUTS]]


def explore(terrain: Terrain, latent: Floats, height: Floats) -> Scouts:
    """From the T=1 draws that the mixture underrates most, and from those furthest out."""
    whole, space = terrain.whole, terrain.space
    component = whole.nearest(latent, space)
    # Distance from the second-nearest component is greatest at the free end of a chain of them.
    apart = np.sort(whole.squared_radii(latent, space), axis=0)[:2].max(axis=0)
    chosen = np.union1d(
        _leading(terrain.excess(latent, height), component), _leading(apart, component)
    )
    outskirts = _Outskirts(*(getattr(terrain, name) for name in terrain.__dataclass_fields__))
    scouts = climb(outskirts, latent[chosen], np.ones(len(chosen), dtype=bool), STRIDES)
    heights = terrain.height(scouts.latent)
    # The penalty has bent the scouts' own idea of the curvature.
    roots = whole.roots[whole.nearest(scouts.latent, space)]
    idle = terrain.excess(scouts.latent, heights) < MISSED - 2
    return replace(scouts, height=heights, roots=roots, recalled=idle)
