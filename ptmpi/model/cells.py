"""The intervals of the latent line that the values of discrete parameters own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Bools, Floats, Ints

GRID = 4096  # prior quantiles, among which the values' edges are found
MOST_CELLS = 64  # of one parameter; more values than this share them


@dataclass(frozen=True)
class Cells:
    """Only proposals use them, so an edge that is slightly off biases nothing."""

    discrete: Bools  # (dim,)
    edges: Floats  # (discrete columns, cells + 1): prior quantiles, padded with 1

    @staticmethod
    def of(discrete: Bools, to_points: Callable[[Floats], Floats]) -> Cells:
        quantiles = (np.arange(GRID) + 0.5) / GRID
        points = to_points(ndtri(quantiles)[:, None] * discrete)[:, discrete]
        steps = [np.flatnonzero(np.diff(column)) + 1 for column in points.T]
        found = [each[:: 1 + len(each) // MOST_CELLS] / GRID for each in steps]
        size = max(map(len, found))
        edges = [np.concatenate([[0], each, np.ones(1 + size - len(each))]) for each in found]
        return Cells(discrete, np.array(edges))

    @cached_property
    def widths(self) -> Floats:
        """Each cell's prior probability, (discrete columns, cells)."""
        return np.diff(self.edges)

    @cached_property
    def counts(self) -> Ints:
        return np.asarray((self.widths > 0).sum(axis=1))

    def holding(self, latent: Floats) -> Ints:
        """The cells of points (..., dim), as (..., discrete columns)."""
        quantiles = np.minimum(ndtr(latent[..., self.discrete]), 1 - 1e-16)
        return np.asarray((quantiles[..., None] >= self.edges[:, 1:-1]).sum(axis=-1))

    def within(self, cell: Ints, uniform: Floats) -> Floats:
        """Latent values that follow the prior within those cells."""
        columns = np.arange(len(self.edges))
        quantiles = self.edges[columns, cell] + self.widths[columns, cell] * uniform
        return np.asarray(ndtri(np.clip(quantiles, 1e-300, 1 - 1e-16)))
