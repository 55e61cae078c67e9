"""Which mode each point belongs to."""

from dataclasses import dataclass
from itertools import permutations
from math import factorial

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.mixture import Mixture
from ptmpi.space import Space

MOST_COPIES = 2000  # of all the modes together; past this, a mode's copies are listed as one


@dataclass(frozen=True)
class ModePartition:
    """A point's mode is that of the component most responsible for it.

    Under a symmetry these are the sorted modes. Each has a copy for every distinct order of its
    `ranks`, (modes, symmetric components), in which components that overlap have the same rank.
    """

    mixture: Mixture
    mode_of: Ints  # (k,)
    ranks: Ints

    @property
    def modes(self) -> int:
        return int(self.mode_of.max()) + 1

    @property
    def weights(self) -> Floats:
        return np.asarray(np.bincount(self.mode_of, self.mixture.weights), dtype=np.float64)

    def label(self, latent: Floats, space: Space) -> Ints:
        """Of points (..., dim)."""
        if self.modes == 1 or not latent.size:
            return np.zeros(latent.shape[:-1], dtype=np.int64)
        nearest = self.mixture.nearest(latent.reshape(-1, space.dim), space)
        return self.mode_of[nearest].reshape(latent.shape[:-1])

    @property
    def _lists_copies(self) -> bool:
        return self.modes * factorial(self.ranks.shape[1]) <= MOST_COPIES

    def copy_labels(self, modes: Ints, orders: Ints) -> Ints:
        """For points of sorted `modes`, (n,), once their components are put in `orders`."""
        count = self.ranks.shape[1]
        code = self.ranks[modes[:, None], orders] @ count ** np.arange(count)
        return np.asarray(modes + self.modes * code * self._lists_copies)

    def copies(self, mode: int) -> list[int]:
        """The labels of a sorted mode's copies."""
        if not self._lists_copies:
            return [mode]
        orders = np.array(list(permutations(range(self.ranks.shape[1]))))
        return sorted(set(self.copy_labels(np.full(len(orders), mode), orders).tolist()))
