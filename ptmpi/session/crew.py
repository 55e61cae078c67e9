"""Rank 0's side of the orders: deal the work out, and do a share of it."""

import pickle
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ptmpi.arrays import Floats, Ints
from ptmpi.model import Evaluation
from ptmpi.parallel.team import Check
from ptmpi.parallel.tiling import Tile
from ptmpi.phases.state import SamplerState
from ptmpi.session.caller import Tally
from ptmpi.session.pace import Pace
from ptmpi.session.worker import Advance, Evaluate, Worker, WriteBlock
from ptmpi.tempering.trace import Segment
from ptmpi.walkers import Block

# From this many ranks on, rank 0 gains more by dealing rows promptly than by evaluating some.
_RANKS_FOR_A_DEALER = 16
_NOT_WORTH_A_MESSAGE = 2e-3  # seconds


class Crew:
    def __init__(self, worker: Worker, layout: str) -> None:
        self.worker, self.layout = worker, layout
        self.team, self.delegates = worker.team, worker.delegates
        self.pace = Pace(worker.caller.seconds_per_row, self.team.size)
        self._total = Tally()
        self._tuning: object = None

    def tally(self) -> Tally:
        """All ranks' work in this invocation. The pace learns from what is new in it."""
        latest = self.worker.caller.take_tally()
        self.pace.saw_calls(latest.rows, latest.likelihood)
        self._total.add(latest)
        return self._total

    def tiles(self, run: SamplerState) -> tuple[Tile, ...]:
        return self.worker.tiles(run.tuning, self.layout)

    def advance(self, run: SamplerState, steps: int, check: Check) -> Segment:
        """Every rank steps its own tile. Answers come only at the end."""
        start, tiles = time.monotonic(), self.tiles(run)
        is_new = len(tiles) > 1 and run.tuning is not self._tuning
        new_tuning = pickle.dumps(run.tuning, pickle.HIGHEST_PROTOCOL) if is_new else None
        self._tuning = self.worker.tuning = run.tuning
        order = Advance(range(len(tiles)), run.walkers, run.step, steps, self.layout, new_tuning)
        segment: Segment = self.worker.carry_out(order, check)
        self.tally()
        self.pace.saw_segment(tiles, steps, time.monotonic() - start)
        return segment

    def evaluate(
        self,
        latent: Floats,
        rows: Ints,
        keep: Callable[[Ints, Evaluation], None],
        check: Check,
        go_on: Callable[[], bool],
    ) -> None:
        """Deal `rows` of `latent` to whichever ranks are free, for as long as `go_on` agrees."""
        is_quick = self.pace.seconds_per_row * len(rows) < _NOT_WORTH_A_MESSAGE
        size, total = 1 if is_quick else self.team.size, len(rows)
        helpers, owed, late = range(1, size), self.delegates.owed, self.delegates.late

        def deal(rank: int) -> None:
            nonlocal rows
            count = self._piece_size(len(rows), total, size)
            piece, rows = rows[:count], rows[count:]
            if rank == 0:
                keep(piece, self.worker.caller.evaluate(check, latent[piece]))
            else:
                self.delegates.give(rank, Evaluate(latent[piece]), partial(keep, piece))

        while len(rows) and go_on():
            for rank in helpers:
                if len(rows) and rank not in owed:
                    deal(rank)
            if size < _RANKS_FOR_A_DEALER or len(rows) == 1:
                for rank in helpers:  # a piece in hand, for while rank 0 is busy
                    if len(rows) > size and len(owed[rank]) < 2:
                        deal(rank)
                if len(rows):
                    deal(0)
            else:
                self.team.wait(lambda: late() if len(owed) == len(helpers) else [], check)
            check()
            self.tally()
        self.team.wait(late, check)
        self.tally()

    def write_blocks(self, run: SamplerState, arrays: dict[str, Floats], path: Path) -> None:
        """Have each rank write its own part of these [rung, walker, ...] arrays."""
        nothing = WriteBlock(path, Block(range(0), range(0)), {})
        orders = dict.fromkeys(range(self.team.size), nothing)
        for rank, each in enumerate(self.tiles(run)):
            place = Block(each.rungs, each.walkers)
            mine = {name: array[place.index] for name, array in arrays.items()}
            orders[rank] = WriteBlock(path, place, mine)
        try:
            self.worker.share_out(orders, self.delegates.collect)
        finally:
            self.delegates.settle(self.team.patience)

    def _piece_size(self, left: int, total: int, ranks: int) -> int:
        """Pieces shrink towards the end of a batch, so that the ranks finish together."""
        rows_in = partial(self.worker.caller.rows_per_piece, self.pace.seconds_per_row)
        if ranks == 1:
            return rows_in()
        shortest = min(rows_in(_NOT_WORTH_A_MESSAGE), -(-total // ranks))
        return min(rows_in(), max(shortest, left // (2 * ranks)))
