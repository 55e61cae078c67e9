"""Rank 0's side of the orders: deal the work out, do a share, and collect the answers."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ptmpi.arrays import Floats, Ints
from ptmpi.engine import Leg, Place, Run, join
from ptmpi.model import Evaluation
from ptmpi.parallel.team import Channel, Check
from ptmpi.parallel.tiling import Tile, tile
from ptmpi.session.caller import Tally
from ptmpi.session.pace import Pace
from ptmpi.session.worker import Advance, Evaluate, Order, Reply, TakePlan, Worker, WriteBlock

# From this many ranks on, rank 0 gains more by dealing rows promptly than by evaluating some.
_RANKS_FOR_A_DEALER = 16
_NOT_WORTH_A_MESSAGE = 2e-3  # seconds


class Crew:
    def __init__(self, worker: Worker, layout: str) -> None:
        self.worker, self.team, self.layout = worker, worker.team, layout
        self.total = Tally()
        self.pace = Pace(worker.caller.seconds_per_row, self.team.size)
        self._plan: object = None
        # What to do with each answer that a rank still owes, oldest first.
        self._owed: dict[int, deque[Callable[[Any], object]]] = {}

    @property
    def late(self) -> list[int]:
        return list(self._owed)

    def tiles(self, run: Run) -> tuple[Tile, ...]:
        costs = tuple(run.plan.rung_costs.tolist())
        return tile(costs, self.worker.sampler.walkers, self.team.size, self.layout)

    def advance(self, run: Run, steps: int, check: Check) -> Leg:
        """Every rank steps its own tile. Answers come only at the end."""
        if run.plan is not self._plan:
            for rank in range(1, self.team.size):
                self.team.send(rank, Channel.ORDER, TakePlan())
            self._plan = self.worker.plan = self.team.share(run.plan)
        start, tiles = time.monotonic(), self.tiles(run)
        places = [Place(each.rungs, each.walkers) for each in tiles]
        orders = [
            Advance(each, run.grid.cut(place), run.step, steps)
            for each, place in zip(tiles, places, strict=True)
        ]
        legs = self._one_each(orders, check)
        self.pace.saw_leg(tiles, steps, time.monotonic() - start)
        return join(legs, places)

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
        helpers = range(1, size)

        def deal(rank: int) -> None:
            nonlocal rows
            count = self._piece_size(len(rows), total, size)
            piece, rows = rows[:count], rows[count:]
            self._give(rank, Evaluate(latent[piece]), partial(keep, piece), check)

        while len(rows) and go_on():
            for rank in helpers:
                if len(rows) and rank not in self._owed:
                    deal(rank)
            if size < _RANKS_FOR_A_DEALER or len(rows) == 1:
                for rank in helpers:  # a piece in hand, for while rank 0 is busy
                    if len(rows) > size and len(self._owed[rank]) < 2:
                        deal(rank)
                if len(rows):
                    deal(0)
            else:
                self.team.wait(lambda: self.late * (len(self._owed) == len(helpers)), check)
            check()
        self.team.wait(lambda: self.late, check)

    def write_blocks(self, run: Run, arrays: dict[str, Floats], path: Path) -> None:
        """Have each rank write its own part of these [rung, walker, ...] arrays."""
        orders = [WriteBlock(path, Place(range(0), range(0)), {})] * self.team.size
        for rank, each in enumerate(self.tiles(run)):
            cut = tuple(slice(axis.start, axis.stop) for axis in (each.rungs, each.walkers))
            mine = {name: array[cut] for name, array in arrays.items()}
            orders[rank] = WriteBlock(path, Place(each.rungs, each.walkers), mine)
        try:
            self._one_each(orders, self.collect)
        finally:
            self.settle(self.team.patience)

    def collect(self) -> None:
        """Take the answers that have arrived, and raise the first failure among them."""
        while ranks := self.team.senders(Channel.REPLY):
            for rank in ranks:
                reply: Reply = pickle.loads(self.team.take(rank, Channel.REPLY))
                use = self._owed[rank].popleft()
                if not self._owed[rank]:
                    del self._owed[rank]
                self._count(reply.tally)
                if reply.failure is not None:
                    raise reply.failure.rebuild()
                use(reply.value)

    def halt(self) -> None:
        for rank in self._owed:
            self.team.send(rank, Channel.HALT, None)

    def settle(self, seconds: float) -> None:
        """Give the ranks so long to answer. The job is ending, so further failures are dropped."""
        deadline = time.monotonic() + seconds
        while self._owed and time.monotonic() < deadline:
            with suppress(BaseException):
                self.collect()
            time.sleep(1e-3)

    def _one_each(self, orders: Sequence[Order], check: Check) -> list[Any]:
        answers: list[Any] = [None] * len(orders)
        for rank in reversed(range(len(orders))):
            if rank == 0:
                self.team.flush(check)
            self._give(rank, orders[rank], partial(answers.__setitem__, rank), check)
        self.team.wait(lambda: self.late, check)
        return answers

    def _give(self, rank: int, order: Any, use: Callable[[Any], object], check: Check) -> None:
        if rank == 0:
            value = self.worker.carry_out(order, check)
            self._count(self.worker.take_tally())
            use(value)
        else:
            self.team.send(rank, Channel.ORDER, order)
            self._owed.setdefault(rank, deque()).append(use)

    def _piece_size(self, left: int, total: int, ranks: int) -> int:
        """Pieces shrink towards the end of a batch, so that the ranks finish together."""
        rows_in = partial(self.worker.caller.rows_per_piece, self.pace.seconds_per_row)
        if ranks == 1:
            return rows_in()
        shortest = min(rows_in(_NOT_WORTH_A_MESSAGE), -(-total // ranks))
        return min(rows_in(), max(shortest, left // (2 * ranks)))

    def _count(self, tally: Tally) -> None:
        self.total.add(tally)
        self.pace.saw_calls(tally.rows, tally.likelihood)
        self.worker.caller.allow_for(tally.longest_call)
