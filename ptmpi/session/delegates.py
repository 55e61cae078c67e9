"""The orders that one rank has given to others, and the answers that it is still owed."""

import pickle
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ptmpi.parallel.failure import Failure
from ptmpi.parallel.team import Channel, Team
from ptmpi.session.caller import Caller, Tally


@dataclass(frozen=True)
class Reply:
    """The answer to an order. A `Failure` may be sent ahead of it, and then it has no value."""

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
        """Take the answers that have arrived, and raise the first failure among them."""
        while ranks := self._team.senders(Channel.REPLY):
            for rank in ranks:
                reply: Reply | Failure = pickle.loads(self._team.take(rank, Channel.REPLY))
                if isinstance(reply, Failure):
                    raise reply.rebuild()
                use = self.owed[rank].popleft()
                if not self.owed[rank]:
                    del self.owed[rank]
                self._caller.count(reply.tally)
                if reply.value is not None:
                    use(reply.value)

    def halt(self) -> None:
        for rank in self.owed:
            self._team.send(rank, Channel.HALT, None)

    def settle(self, seconds: float) -> None:
        """Give the ranks so long to answer. The job is ending, so further failures are dropped."""
        deadline = time.monotonic() + seconds
        while self.owed and time.monotonic() < deadline:
            with suppress(BaseException):
                self.collect()
            time.sleep(1e-3)
