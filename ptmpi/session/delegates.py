"""The orders that one rank has given to others, and the answers that it is still owed."""

import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ptmpi.errors import ModelError
from ptmpi.parallel.failure import Failure
from ptmpi.parallel.signals import Alarm, Stopped
from ptmpi.parallel.team import Channel, Team
from ptmpi.session.caller import Caller, Tally


@dataclass(frozen=True)
class Reply:
    """The answer to an order. It has no value if a `Failure` went ahead of it as a halt."""

    value: Any
    tally: Tally


class Delegates:
    def __init__(self, team: Team, caller: Caller) -> None:
        self._team, self._caller = team, caller
        # What to do with each answer that a rank still owes, oldest first.
        self.owed: dict[int, deque[Callable[[Any], object]]] = {}

    def late(self) -> list[int]:
        return list(self.owed)

    def give(self, rank: int, order: object, use: Callable[[Any], object]) -> None:
        self._team.send(rank, Channel.ORDER, order)
        self.owed.setdefault(rank, deque()).append(use)

    def collect(self) -> None:
        """Raise any halt that has arrived, from above or below; or else take the answers."""
        team = self._team
        while True:
            ranks = team.senders(Channel.REPLY)
            if halting := team.senders(Channel.HALT):
                raise pickle.loads(team.take(halting[0], Channel.HALT)).rebuild()
            if not ranks:
                return
            for rank in ranks:
                self._use(rank, pickle.loads(team.take(rank, Channel.REPLY)))

    def _use(self, rank: int, reply: Reply) -> None:
        use = self.owed[rank].popleft()
        if not self.owed[rank]:
            del self.owed[rank]
        self._caller.count(reply.tally)
        if reply.value is not None:
            use(reply.value)

    @contextmanager
    def blaming(self, alarm: Alarm) -> Iterator[None]:
        """Raise the first cause: a signal that broke the model, or another rank's failure."""
        try:
            yield
        except (Stopped, ModelError):
            if alarm.signals:
                alarm.check()
            self.collect()
            raise

    def halt(self) -> None:
        for rank in self.owed:
            self._team.send(rank, Channel.HALT, Failure(Stopped, "another rank", ""))

    def settle(self, seconds: float) -> None:
        """Give the ranks so long to answer. The job is ending, so further failures are dropped."""
        deadline = time.monotonic() + seconds
        while self.owed and time.monotonic() < deadline:
            with suppress(BaseException):
                self.collect()
            time.sleep(1e-3)
