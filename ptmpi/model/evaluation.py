"""What a model gives for a batch of latent points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints


@dataclass
class Evaluation:
    points: Floats  # (n, dim)
    log_likelihood: Floats  # (n,), the tempered term: the user's, plus `Model.log_correction`
    gradient: Floats  # (n, dim or 0), of that term in the latent space; 0 where it has none
    blobs: Floats  # (n, blobs)
    calls: int = 0
    nans: int = 0

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.points, self.log_likelihood, self.gradient, self.blobs

    def fill(self, rows: Ints | slice, part: Evaluation) -> None:
        """Take the evaluation of some of its rows."""
        for array, values in zip(self.arrays, part.arrays, strict=True):
            if array.size:
                array[rows] = values
        self.calls, self.nans = self.calls + part.calls, self.nans + part.nans

    @staticmethod
    def joined(parts: Sequence[Evaluation]) -> Evaluation:
        points, values, gradient, blobs = (
            np.concatenate(arrays) for arrays in zip(*(part.arrays for part in parts), strict=True)
        )
        calls, nans = sum(part.calls for part in parts), sum(part.nans for part in parts)
        return Evaluation(points, values, gradient, blobs, calls, nans)
