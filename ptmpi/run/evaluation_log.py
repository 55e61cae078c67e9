"""The likelihood values found since the engine last handed back a state.

The engine's functions are deterministic. So one that is left half way can be run again from its
start, with these values in place of calls, and arrives at the same bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.model import Evaluation


@dataclass
class LoggedBatch:
    latent: Floats  # (n, dim)
    points: Floats  # (n, dim)
    log_likelihood: Floats  # (n,)
    done: Bools  # (n,)
    calls: int = 0
    nans: int = 0

    def keep(self, rows: Ints, evaluation: Evaluation) -> None:
        self.points[rows] = evaluation.points
        self.log_likelihood[rows] = evaluation.log_likelihood
        self.done[rows] = True
        self.calls += evaluation.calls
        self.nans += evaluation.nans

    @property
    def arrays(self) -> tuple[Any, ...]:
        return self.latent, self.points, self.log_likelihood, self.done


@dataclass(frozen=True)
class PackedLog:
    """The batches end to end, for storage."""

    rows: LoggedBatch
    counts: Ints  # (batches, 3): each one's rows, calls and NaNs


class EvaluationLog:
    def __init__(self, packed: PackedLog | None = None) -> None:
        self.batches = [] if packed is None else _unpack(packed)
        self._position = 0
        self.calls_replayed = 0  # in the batches that have been passed

    @property
    def calls(self) -> int:
        return sum(batch.calls for batch in self.batches)

    @property
    def nans(self) -> int:
        return sum(batch.nans for batch in self.batches)

    @property
    def calls_so_far(self) -> int:
        """Up to and including the batch in hand, without a sum over all of them."""
        return self.calls_replayed + sum(batch.calls for batch in self._in_hand())

    def _in_hand(self) -> list[LoggedBatch]:
        return self.batches[self._position : self._position + 1]

    def batch_for(self, latent: Floats) -> LoggedBatch:
        """The next batch: the recorded one if it has these very rows, or else a blank one."""
        recorded = self._in_hand()
        if not (recorded and np.array_equal(recorded[0].latent, latent, equal_nan=True)):
            blank = np.zeros(latent.shape), np.zeros(len(latent)), np.zeros(len(latent), bool)
            self.batches[self._position :] = [LoggedBatch(latent.copy(), *blank)]
        return self.batches[self._position]

    def pass_batch(self) -> Evaluation:
        batch = self.batches[self._position]
        self._position += 1
        self.calls_replayed += batch.calls
        # Copies, since the engine may write into what it is given.
        return Evaluation(batch.points.copy(), batch.log_likelihood.copy(), batch.calls, batch.nans)

    def pack(self) -> PackedLog | None:
        if not self.batches:
            return None
        columns = zip(*(batch.arrays for batch in self.batches), strict=True)
        rows = LoggedBatch(*(np.concatenate(column) for column in columns))
        counts = [(len(batch.done), batch.calls, batch.nans) for batch in self.batches]
        return PackedLog(rows, np.array(counts))


def _unpack(packed: PackedLog) -> list[LoggedBatch]:
    edges = np.cumsum(packed.counts[:-1, 0])
    parts = [np.split(array, edges) for array in packed.rows.arrays]
    return list(map(LoggedBatch, *parts, *packed.counts[:, 1:].T.tolist()))
