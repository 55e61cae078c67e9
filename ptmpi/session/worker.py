"""The orders that start from rank 0, and how any rank carries them out."""

import math
import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ptmpi.arrays import Floats
from ptmpi.parallel.exchange import exchange
from ptmpi.parallel.failure import Failure
from ptmpi.parallel.signals import Alarm
from ptmpi.parallel.team import Channel, Check, Team
from ptmpi.parallel.tiling import Tile, branches, tile
from ptmpi.problem import Problem
from ptmpi.session.caller import Caller
from ptmpi.session.delegates import Delegates, Reply
from ptmpi.tempering.segment import advance
from ptmpi.tempering.trace import Segment, join
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Block, Walkers


@dataclass(frozen=True)
class Evaluate:
    latent: Floats


@dataclass(frozen=True)
class Advance:
    """Goes to the first of `ranks`, which passes on the others' parts and joins their segments."""

    ranks: range
    block: Walkers  # all of their tiles
    first_step: int
    steps: int
    layout: str
    new_tuning: bytes | None  # pickled once, for every rank


@dataclass(frozen=True)
class WriteBlock:
    path: Path
    place: Block
    arrays: dict[str, Floats]


Order = Evaluate | Advance | WriteBlock


def place_of(tiles: tuple[Tile, ...], ranks: range) -> Block:
    first, last = tiles[ranks[0]], tiles[ranks[-1]]
    return Block(
        range(first.rungs.start, last.rungs.stop), range(first.walkers.start, last.walkers.stop)
    )


def divide(order: Advance, tiles: tuple[Tile, ...]) -> dict[int, Advance]:
    """The parts of an order, by the rank that each goes to."""
    whole, parts = place_of(tiles, order.ranks), {}
    for ranks in branches(order.ranks, len(tiles[0].group)):
        place, offset = place_of(tiles, ranks), whole.walkers.start
        walkers = range(place.walkers.start - offset, place.walkers.stop - offset)
        block = order.block[Block(place.rungs, walkers).index]
        parts[ranks[0]] = replace(order, ranks=ranks, block=block)
    return parts


class Worker:
    tuning: Tuning

    def __init__(self, team: Team, problem: Problem, caller: Caller, alarm: Alarm) -> None:
        self.team, self.problem, self.caller, self.alarm = team, problem, caller, alarm
        self.delegates = Delegates(team, caller)

    def serve(self) -> None:
        """The life of every rank but 0: answer orders until there are none."""
        team = self.team
        while True:
            team.wait(lambda: [] if team.senders(Channel.ORDER) else [0])
            sender = team.senders(Channel.ORDER)[0]
            if (order := pickle.loads(team.take(sender, Channel.ORDER))) is None:
                return
            try:
                with self.delegates.blaming(self.alarm):
                    value = self.carry_out(order, self._check)
            except BaseException as error:
                value = None
                team.send(sender, Channel.HALT, Failure.of(error).on_rank(team.rank))
                self.delegates.halt()
                self.delegates.settle(math.inf)  # rank 0 ends the job if this takes too long
            team.send(sender, Channel.REPLY, Reply(value, self.caller.take_tally()))

    def carry_out(self, order: Order, check: Check) -> Any:
        match order:
            case Evaluate(latent):
                return self.caller.evaluate(check, latent)
            case Advance():
                return self._advance(order, check)
            case WriteBlock(path, place, arrays):
                from ptmpi.storage.blocks import write_block

                return write_block(self.team, path, place.rungs, place.walkers, arrays)

    def share_out(self, orders: Mapping[int, Order], check: Check) -> list[Any]:
        """Send other ranks their orders, carry out our own, and wait for every answer."""
        answers = dict.fromkeys(orders)
        for rank in sorted(orders, reverse=True)[:-1]:
            self.delegates.give(rank, orders[rank], partial(answers.__setitem__, rank))
        self.team.flush(check)
        answers[self.team.rank] = self.carry_out(orders[self.team.rank], check)
        self.team.wait(self.delegates.late, check)
        return list(answers.values())

    def tiles(self, tuning: Tuning, layout: str) -> tuple[Tile, ...]:
        return tile(tuple(tuning.rung_costs.tolist()), self.problem.walkers, self.team.size, layout)

    def _advance(self, order: Advance, check: Check) -> Segment:
        if order.new_tuning is not None and self.team.rank != 0:
            self.tuning = pickle.loads(order.new_tuning)
        tiles = self.tiles(self.tuning, order.layout)
        if len(order.ranks) == 1:
            return self._step(order, tiles[self.team.rank], check)
        parts = divide(order, tiles)
        parts[self.team.rank] = replace(parts[self.team.rank], new_tuning=None)
        places = [place_of(tiles, part.ranks) for part in parts.values()]
        return join(self.share_out(parts, check), places)

    def _step(self, order: Advance, mine: Tile, check: Check) -> Segment:
        team, caller = self.team, self.caller
        start = time.monotonic() - team.seconds_waited - caller.seconds_inside
        segment = advance(
            self.problem,
            self.tuning,
            order.block,
            order.first_step,
            order.steps,
            partial(caller.evaluate, check),
            Block(mine.rungs, mine.walkers),
            partial(exchange, team, mine.group, check),
        )
        end = time.monotonic() - team.seconds_waited - caller.seconds_inside
        caller.tally.stepping += end - start
        return segment

    def _check(self) -> None:
        self.alarm.check()
        self.delegates.collect()
