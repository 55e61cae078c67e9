"""Rank 0's side of a job: hand out the tasks, and do a share of them."""

import pickle
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from ptmpi.arrays import Floats, Ints
from ptmpi.executor import BlockWriter, Executor, Keep
from ptmpi.model import Evaluation
from ptmpi.mpi.communicator import Tag, name_ranks
from ptmpi.mpi.layout import RankBlock
from ptmpi.mpi.worker import Advance, Evaluate, Worker, WriteBlock
from ptmpi.phases.state import SamplerState
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Reason, Stopped
from ptmpi.tempering.trace import Segment
from ptmpi.walkers import Block

# From this many ranks on, rank 0 gains more by dispatching rows promptly than by evaluating some.
_RANKS_FOR_A_DISPATCHER = 16
_NOT_WORTH_A_MESSAGE = 2e-3  # seconds


class RankExecutor(Executor):
    """For ranks of MPI and forked ones alike. On one rank it sends nothing."""

    def __init__(self, worker: Worker, layout: str, deadline: float) -> None:
        super().__init__(worker.problem, worker.evaluator, worker.comm.size)
        self._worker, self._comm, self._pending = worker, worker.comm, worker.pending
        self._layout, self._deadline = layout, deadline
        self._tuning: object = None  # the last that was sent

    def advance(self, state: SamplerState, steps: int) -> Segment:
        """Every rank steps its own block. Answers come only at the end."""
        ranks = range(len(self._blocks(state)))
        is_new = len(ranks) > 1 and state.tuning is not self._tuning
        new_tuning = pickle.dumps(state.tuning, pickle.HIGHEST_PROTOCOL) if is_new else None
        self._tuning = self._worker.tuning = state.tuning
        task = Advance(ranks, state.walkers, state.step, steps, self._layout, new_tuning)
        segment: Segment = self._worker.execute(task, self.check)
        return segment

    def evaluate(self, latent: Floats, rows: Ints, keep: Keep, go_on: Callable[[], bool]) -> None:
        """Pieces go to whichever ranks are free."""
        is_quick = self.cost.seconds_per_row * len(rows) < _NOT_WORTH_A_MESSAGE
        size, total = 1 if is_quick else self.size, len(rows)
        others, busy, late = range(1, size), self._pending.handlers, self._pending.ranks

        def dispatch(rank: int) -> None:
            nonlocal rows
            count = self._piece_size(len(rows), total, size)
            piece, rows = rows[:count], rows[count:]
            if rank == 0:
                keep(piece, self.evaluator.evaluate(self.check, latent[piece]))
            else:
                self._pending.submit(rank, Evaluate(latent[piece]), partial(keep, piece))

        while len(rows) and go_on():
            for rank in others:
                if len(rows) and rank not in busy:
                    dispatch(rank)
            if size < _RANKS_FOR_A_DISPATCHER or len(rows) == 1:
                for rank in others:  # a piece in hand, for while rank 0 is busy
                    if len(rows) > size and len(busy[rank]) < 2:
                        dispatch(rank)
                if len(rows):
                    dispatch(0)
            else:
                self._comm.wait(lambda: late() if len(busy) == len(others) else [], self.check)
            self.check()
            self.counts()
        self._comm.wait(late, self.check)
        self.counts()

    def evaluate_on_each(self, latent: Floats) -> list[Evaluation]:
        return self._worker.scatter(dict.fromkeys(range(self.size), Evaluate(latent)), self.check)

    def load(self, state: SamplerState) -> float:
        return max(block.load for block in self._blocks(state))

    def check(self) -> None:
        self._worker.check()
        if self._pending.handlers and time.monotonic() > self._deadline + self._comm.late_after:
            raise Stopped(Reason.TIME_LIMIT)

    def first_cause(self) -> AbstractContextManager[None]:
        return self._pending.first_cause()

    def cancel(self, seconds: float | None = None) -> list[int]:
        self._pending.halt()
        self._pending.drain(self._comm.late_after if seconds is None else seconds)
        return self._pending.ranks()

    def close(self, reason: Failure, say: Callable[[str], None]) -> None:
        """End `Worker.serve` on the other ranks, or abort them all if one is still busy."""
        if late := self._pending.ranks():
            say(f"no answer from {name_ranks(late)}: ending every rank by force")
            self._comm.abort(reason)
        for rank in range(1, self._comm.size):
            self._comm.send(rank, Tag.TASK, None)

    def block_writer(self) -> BlockWriter | None:
        from ptmpi.store.blocks import is_parallel

        # Parallel HDF5 needs every rank, so rank 0 writes alone while some are busy or lost.
        is_possible = self._comm.mpi is not None and is_parallel() and not self._pending.handlers
        return self._write_blocks if is_possible else None

    def _write_blocks(self, state: SamplerState, arrays: dict[str, Floats], path: Path) -> None:
        tasks = dict.fromkeys(range(self.size), WriteBlock(path, Block(range(0), range(0)), {}))
        for rank, block in enumerate(self._blocks(state)):
            mine = {name: array[block.index] for name, array in arrays.items()}
            tasks[rank] = WriteBlock(path, block, mine)
        try:
            self._worker.scatter(tasks, self._pending.collect)
        finally:
            self._pending.drain(self._comm.late_after)

    def _blocks(self, state: SamplerState) -> tuple[RankBlock, ...]:
        return self._worker.blocks(state.tuning, self._layout)

    def _piece_size(self, left: int, total: int, ranks: int) -> int:
        """Pieces shrink towards the end of a batch, so that the ranks finish together."""
        rows_in = partial(self.evaluator.rows_per_piece, self.cost.seconds_per_row)
        if ranks == 1:
            return rows_in()
        shortest = min(rows_in(_NOT_WORTH_A_MESSAGE), -(-total // ranks))
        return min(rows_in(), max(shortest, left // (2 * ranks)))
