"""Components that the likelihood cannot tell apart, though the model does not declare it.

k such components make k! copies of every mode. The run samples the one copy in which their first
columns rise, and gives each draw a random order on its way to the user (label switching;
Fruhwirth-Schnatter 2001).
"""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Symmetry:
    columns: Ints  # (components, parameters of each)

    @property
    def log_copies(self) -> float:
        return lgamma(len(self.columns) + 1)

    def permute(self, rows: Floats, orders: Ints) -> Floats:
        """Rows (n, dim), in which component i is what was component `orders[:, i]`."""
        result = rows.copy()
        result[:, self.columns] = rows[np.arange(len(rows))[:, None, None], self.columns[orders]]
        return result

    def sort(self, latent: Floats) -> Floats:
        return self.permute(latent, np.argsort(latent[:, self.columns[:, 0]], axis=1))

    def is_sorted(self, latent: Floats) -> Bools:
        return np.asarray((np.diff(latent[:, self.columns[:, 0]], axis=1) >= 0).all(axis=1))

    def random_orders(self, count: int, rng: np.random.Generator) -> Ints:
        return np.argsort(rng.random((count, len(self.columns))), axis=1)
