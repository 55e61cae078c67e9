"""The likelihood values found since the engine last handed back a state.

The engine's functions are deterministic. So one that is left half way can be run again from its
start, with these values in place of calls, and arrives at the same bits.
"""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.model import Evaluation, Model


@dataclass
class LoggedBatch:
    latent: Floats  # (n, dim)
    found: Evaluation
    done: Bools  # (n,)

    def keep(self, rows: Ints, evaluation: Evaluation) -> None:
        self.found.fill(rows, evaluation)
        self.done[rows] = True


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
        return sum(batch.found.calls for batch in self.batches)

    @property
    def nans(self) -> int:
        return sum(batch.found.nans for batch in self.batches)

    def _in_hand(self) -> list[LoggedBatch]:
        return self.batches[self._position : self._position + 1]

    def batch_for(self, latent: Floats, model: Model) -> LoggedBatch:
        """The next batch: the recorded one if it has these very rows, or else a blank one."""
        recorded = self._in_hand()
        if not (recorded and np.array_equal(recorded[0].latent, latent, equal_nan=True)):
            blank = model.blank(len(latent)), np.zeros(len(latent), bool)
            self.batches[self._position :] = [LoggedBatch(latent.copy(), *blank)]
        return self.batches[self._position]

    def pass_batch(self) -> Evaluation:
        found = self.batches[self._position].found
        self._position += 1
        self.calls_replayed += found.calls
        # Copies, since the engine may write into what it is given.
        return Evaluation.joined([found])

    def pack(self) -> PackedLog | None:
        if not (batches := self.batches):
            return None
        rows = LoggedBatch(
            np.concatenate([batch.latent for batch in batches]),
            Evaluation.joined([batch.found for batch in batches]),
            np.concatenate([batch.done for batch in batches]),
        )
        counts = [(len(batch.done), batch.found.calls, batch.found.nans) for batch in batches]
        return PackedLog(rows, np.array(counts))


def _unpack(packed: PackedLog) -> list[LoggedBatch]:
    rows, edges = packed.rows, np.cumsum(packed.counts[:-1, 0])
    parts = [np.split(array, edges) for array in rows.found.arrays]
    found = map(Evaluation, *parts, *packed.counts[:, 1:].T.tolist(), strict=True)
    return list(
        map(
            LoggedBatch,
            np.split(rows.latent, edges),
            found,
            np.split(rows.done, edges),
            strict=True,
        )
    )
