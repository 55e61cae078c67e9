"""Rank 0's side of a job: hand out the tasks, and do a share of them."""

import pickle
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptmpi.arrays import Floats, Ints
from ptmpi.executor import Executor, Keep
from ptmpi.model import Evaluation
from ptmpi.mpi.communicator import Tag, name_ranks
from ptmpi.mpi.holdings import Held, HeldArrays
from ptmpi.mpi.layout import RankBlock, is_turn_of_rank_zero, load_by_row
from ptmpi.mpi.worker import Advance, Task, Worker
from ptmpi.options import Options
from ptmpi.phases.state import SamplerState
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Poll, Reason, Stopped
from ptmpi.record import Draws
from ptmpi.tempering.trace import Segment

if TYPE_CHECKING:
    from ptmpi.store.checksummed import Delegated

_NOT_WORTH_A_MESSAGE = 2e-3  # seconds
_NOT_WORTH_BALANCING = 0.04  # seconds for each rank; a shorter batch is cut into equal parts


class RankExecutor(Executor):
    """For ranks of MPI and forked ones alike. On one rank it sends nothing."""

    def __init__(self, worker: Worker, options: Options, deadline: float) -> None:
        super().__init__(worker.problem, worker.evaluator, worker.comm.size)
        self._worker, self._comm, self._pending = worker, worker.comm, worker.pending
        self._layout, self._deadline = options.layout, deadline
        self._tuning: object = None  # the last that was sent
        self._held = HeldArrays(keeps_draws=False)
        if options.folder and self._comm.mpi is not None:
            from ptmpi.store.blocks import is_parallel

            self._held.keeps_draws = is_parallel()

    def advance(self, state: SamplerState, steps: int) -> Segment:
        """Every rank steps its own block, and keeps it. Answers come only at the end."""
        blocks, held = self._blocks(state), self._held
        is_new = len(blocks) > 1 and state.tuning is not self._tuning
        self._tuning = self._worker.tuning = state.tuning
        is_kept = held.has_walkers(state.walkers, blocks)
        task = Advance(
            range(len(blocks)),
            None if is_kept else state.walkers,
            state.step,
            steps,
            self._layout,
            pickle.dumps(state.tuning, pickle.HIGHEST_PROTOCOL) if is_new else None,
            held.begin_segment(state, steps),
        )
        segment = self._worker.advance(self.check, task)
        if self.size > 1:
            held.end_segment(segment.walkers, blocks)
        return segment

    def evaluate(self, latent: Floats, rows: Ints, keep: Keep, go_on: Callable[[], bool]) -> None:
        """Pieces go to whichever ranks are free."""
        is_quick = self.cost.seconds_per_row * len(rows) < _NOT_WORTH_A_MESSAGE
        size, total = 1 if is_quick else self.size, len(rows)
        others, busy = range(1, size), self._pending.handlers

        def dispatch(rank: int) -> None:
            nonlocal rows
            # Pieces shrink towards the end of a batch, so that the ranks finish together.
            count = max(least, min(most, len(rows) // (2 * size)))
            piece, rows = rows[:count], rows[count:]
            task = partial(Worker.evaluate, latent=latent[piece])
            if rank == 0:
                keep(piece, task(self._worker, self.check))
            else:
                self._pending.submit(rank, task, partial(keep, piece))

        while len(rows) and go_on():
            least, most = self._piece_sizes(total, size)
            for rank in others:
                if len(rows) and rank not in busy:
                    dispatch(rank)
            if is_turn_of_rank_zero(-(-len(rows) // least), -(-total // least), size):
                for rank in others:  # a piece in hand, for while rank 0 is busy
                    if len(rows) > size * least and len(busy[rank]) < 2:
                        dispatch(rank)
                dispatch(0)
                self.check()
            elif len(rows):
                self._comm.wait(lambda: busy if len(busy) == len(others) else [], self.check)
            self.counts()
        self._comm.wait(self._pending.ranks, self.check)
        self.counts()

    def evaluate_on_each(self, latent: Floats) -> list[Evaluation]:
        return self._on_each(partial(Worker.evaluate, latent=latent), self.check)

    def load(self, state: SamplerState) -> float:
        return max(block.load for block in self._blocks(state))

    def is_quicker_by_row(self, state: SamplerState) -> bool:
        costs, walkers = tuple(state.tuning.rung_costs.tolist()), self.problem.walkers
        loads = self.load(state), load_by_row(costs, walkers, self.size)
        may_deal = self._layout == "auto" and self.size > 1
        return may_deal and self.waits.favour_rows(
            sum(costs) * walkers, *loads, self.cost.seconds_per_row, state.tuning.steps
        )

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

    def note_draws(self, state: SamplerState, draws: Draws) -> None:
        self._held.note_draws(state, draws)

    def delegated(self, state: SamplerState | None) -> Delegated | None:
        from ptmpi.store.checksummed import Delegated

        # Parallel HDF5 needs every rank, so rank 0 writes alone while some are busy or lost.
        is_possible = self._held.keeps_draws and not self._pending.handlers
        return Delegated(self._held.by_id(state), self._write) if is_possible else None

    def _write(self, path: Path, datasets: dict[str, Held]) -> None:
        """A rank that could not open the file might leave the others waiting for ever."""
        check, owners = self._pending.collect, len(self._held.blocks)
        try:
            answers = self._on_each(partial(Worker.can_write, path=path), check)
            if lacking := [rank for rank, can in enumerate(answers) if not can]:
                raise RuntimeError(f"{name_ranks(lacking)} cannot write to {path.parent} with it")
            self._on_each(partial(Worker.write, path=path, datasets=datasets, owners=owners), check)
        finally:
            self._pending.drain(self._comm.late_after)

    def _on_each(self, task: Task, check: Poll) -> list[Any]:
        return self._worker.scatter(dict.fromkeys(range(self.size), task), check)

    def _blocks(self, state: SamplerState) -> tuple[RankBlock, ...]:
        return self._worker.blocks(state.tuning, self._layout)

    def _piece_sizes(self, total: int, ranks: int) -> tuple[int, int]:
        """The fewest and the most rows in a piece of a batch."""
        rows_in = partial(self.evaluator.rows_per_piece, self.cost.seconds_per_row)
        share, most = -(-total // ranks), rows_in()
        if ranks == 1:
            return most, most
        is_short = self.cost.seconds_per_row * share < _NOT_WORTH_BALANCING
        return share if is_short else min(rows_in(_NOT_WORTH_A_MESSAGE), share), most
