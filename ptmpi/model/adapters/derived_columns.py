"""Transforms that append derived columns, which the likelihood then sees: UltraNest, MultiNest."""

from collections.abc import Callable

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.priors import THIN_TAIL

REMEMBERED_ROWS = 10_000  # beside the latest batch
HALVINGS = 64
SWEEPS = 50  # one suffices if each parameter depends only on those before it


class DerivedColumns:
    """A model's likelihood gets only the parameters, so their derived columns are looked up."""

    def __init__(self, transform: Callable[[Floats], Floats], dim: int) -> None:
        """`transform` maps (n, dim) to (n, dim + derived)."""
        self._transform, self._dim = transform, dim
        self._rows: dict[bytes, Floats] = {}

    def to_points(self, cube: Floats) -> Floats:
        if len(self._rows) > REMEMBERED_ROWS:
            self._rows.clear()
        rows = self._transform(cube)
        self._rows |= {row[: self._dim].tobytes(): row for row in rows}
        return rows[:, : self._dim]

    def whole_row(self, point: Floats) -> Floats:
        known = self._rows.get(point.tobytes())
        return self._solved(point) if known is None else known.copy()

    def _solved(self, point: Floats) -> Floats:
        """For a point from a stored run or another process: Gauss-Seidel sweeps of bisection."""
        cube = np.full(self._dim, 0.5)

        def at(column: int, u: float) -> float:
            cube[column] = u
            return float(self._transform(cube[None])[0, column])

        for _ in range(SWEEPS):
            for column, target in enumerate(point):
                below, above = THIN_TAIL, 1 - THIN_TAIL
                if at(column, below) > at(column, above):
                    below, above = above, below
                for _ in range(HALVINGS):
                    middle = (below + above) / 2
                    below, above = (
                        (middle, above) if at(column, middle) < target else (below, middle)
                    )
                cube[column] = above
            (row,) = self._transform(cube[None])
            if np.allclose(row[: self._dim], point, rtol=1e-9, atol=0):
                return np.concatenate([point, row[self._dim :]])
        raise ValueError(
            "the transform could not be inverted to find its derived columns: "
            "compute them in the likelihood, and return them as blobs"
        )
