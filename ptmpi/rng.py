"""Random numbers that depend on the seed, purpose, step, rung and walker, and on nothing else.

Walkers come in tiles. Every rank draws, and multiplies, whole tiles of one fixed shape and keeps
its own part, so neither the numbers nor their rounding depend on how ranks share the work.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from ptmpi.arrays import Floats, Ints

TILE = 32


class Purpose(IntEnum):
    START = 0
    END_ROUND = 1
    SWAP = 2
    COLD_STEP = 3
    HOT_STEP = 4
    RELABEL = 5


@lru_cache(maxsize=8)
def _key(seed: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed)


def stream(
    seed: int, purpose: Purpose, step: int, kernel: int = 0, tile: int = 0
) -> np.random.Generator:
    """The Philox stream at one address. The counter's first word runs within the stream."""
    counter = np.array([0, purpose << 32 | kernel, step, tile], dtype=np.uint64)
    return np.random.Generator(np.random.Philox(_key(seed), counter=counter))


def tiles_of(walkers: range) -> range:
    return range(walkers.start // TILE, -(-walkers.stop // TILE))


def tiled_product(rows: Floats, matrices: Floats) -> Floats:
    """`rows @ matrices`, (..., walkers, dim) by (..., dim, k), one tile of walkers at a time."""
    *lead, walkers, dim = rows.shape
    if walkers % TILE or not walkers:
        return rows @ matrices
    product = rows.reshape(*lead, walkers // TILE, TILE, dim) @ matrices[..., None, :, :]
    return product.reshape(*product.shape[:-3], walkers, matrices.shape[-1])


@dataclass(frozen=True)
class TileRandom:
    """Draws shaped (this rank's rungs, walkers in its tiles, *shape)."""

    streams: list[np.random.Generator]  # one for each tile
    rungs: int  # that draw together, on any rank
    mine: slice | Ints
    shares_tuning: bool = True  # all of those rungs have the same tuning

    def _draw(
        self, draw: Callable[[np.random.Generator, tuple[int, ...]], Any], shape: tuple[int, ...]
    ) -> NDArray[Any]:
        size = (self.rungs, TILE, *shape)
        return np.concatenate([draw(tile, size)[self.mine] for tile in self.streams], axis=1)

    def uniform(self, *shape: int) -> Floats:
        return self._draw(np.random.Generator.random, shape)

    def normal(self, *shape: int) -> Floats:
        return self._draw(np.random.Generator.standard_normal, shape)

    def exponential(self, *shape: int) -> Floats:
        return self._draw(np.random.Generator.standard_exponential, shape)

    def integers(self, stop: int, *shape: int) -> Ints:
        return (self.uniform(*shape) * stop).astype(np.int64)

    def chi_squared(self, dof: Floats) -> Floats:
        """One draw for each walker. `dof` has one value, or one for each of this rank's rungs."""
        if len(dof) == 1 and self.shares_tuning:
            return self._draw(lambda tile, size: tile.chisquare(dof[0], size), ())
        # By inversion, since rejection would use a number of draws that depends on other rungs.
        return np.asarray(chdtri(dof[:, None], 1 - self.uniform()) + 1e-300)

    def choice(self, weights: Floats) -> Ints:
        """An index for each walker, from weights shaped (rungs or 1, options, walkers or 1)."""
        totals = np.cumsum(weights, axis=1)
        level = self.uniform()[:, None] * totals[:, -1:]
        chosen: Ints = (totals[:, :-1] <= level).sum(axis=1)
        return chosen
