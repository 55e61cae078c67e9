"""The orders that rank 0 gives, and how any rank carries them out."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ptmpi.arrays import Floats
from ptmpi.engine import Grid, Leg, Place, Plan, Sampler, advance
from ptmpi.parallel.exchange import exchange
from ptmpi.parallel.failure import Failure
from ptmpi.parallel.signals import Alarm, Stopped
from ptmpi.parallel.team import Channel, Check, Team
from ptmpi.parallel.tiling import Tile
from ptmpi.session.caller import Caller, Tally


@dataclass(frozen=True)
class Evaluate:
    latent: Floats


@dataclass(frozen=True)
class TakePlan:
    """The plan itself follows along the tree, since it is large and the same for all."""


@dataclass(frozen=True)
class Advance:
    tile: Tile
    block: Grid
    first_step: int
    steps: int


@dataclass(frozen=True)
class WriteBlock:
    path: Path
    place: Place
    arrays: dict[str, Floats]


Order = Evaluate | TakePlan | Advance | WriteBlock


@dataclass(frozen=True)
class Reply:
    value: Any
    tally: Tally
    failure: Failure | None = None


class Worker:
    plan: Plan

    def __init__(self, team: Team, sampler: Sampler, caller: Caller, alarm: Alarm) -> None:
        self.team, self.sampler, self.caller, self.alarm = team, sampler, caller, alarm

    def serve(self) -> None:
        """The life of every rank but 0: answer orders until there are none."""
        while (order := self.team.receive(0, Channel.ORDER)) is not None:
            if isinstance(order, TakePlan):
                self.plan = self.team.share(None)  # type: ignore[assignment]
                continue
            try:
                value, failure = self.carry_out(order, self._check), None
            except BaseException as error:
                value, failure = None, Failure.of(error).on_rank(self.team.rank)
            self.team.send(0, Channel.REPLY, Reply(value, self.take_tally(), failure))

    def carry_out(self, order: Evaluate | Advance | WriteBlock, check: Check) -> Any:
        match order:
            case Evaluate(latent):
                return self.caller.evaluate(check, latent)
            case Advance():
                return self._advance(order, check)
            case WriteBlock(path, place, arrays):
                from ptmpi.storage.blocks import write_block

                return write_block(self.team, path, place.rungs, place.walkers, arrays)

    def take_tally(self) -> Tally:
        tally, self.caller.tally = self.caller.tally, Tally()
        return tally

    def _advance(self, order: Advance, check: Check) -> Leg:
        tile, tally = order.tile, self.caller.tally
        start, not_stepping = time.monotonic(), self.team.seconds_waited + tally.likelihood
        leg = advance(
            self.sampler,
            self.plan,
            order.block,
            Place(tile.rungs, tile.walkers),
            order.first_step,
            order.steps,
            partial(self.caller.evaluate, check),
            partial(exchange, self.team, tile.group, check),
        )
        not_stepping = self.team.seconds_waited + tally.likelihood - not_stepping
        tally.stepping += time.monotonic() - start - not_stepping
        return leg

    def _check(self) -> None:
        self.alarm.check()
        if self.team.senders(Channel.HALT):
            raise Stopped("rank 0")
