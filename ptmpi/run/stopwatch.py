"""Where an invocation's time goes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ptmpi.calls.evaluator import WorkCounts
from ptmpi.record import Effort


class Stopwatch:
    """Rank 0's seconds, by activity. An inner activity pauses the outer one."""

    def __init__(self, earlier: Effort) -> None:
        self._earlier = earlier
        self._seconds: dict[str, float] = defaultdict(float)
        self.activity = "sampling"
        self._since = time.monotonic()

    @contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        outer = self._switch(activity)
        try:
            yield
        finally:
            self._switch(outer)

    def effort(self, work: WorkCounts, ranks: int, usable_ranks: int) -> Effort:
        """While rank 0 tunes or saves it holds up the others, so that counts for every rank."""
        self._switch(self.activity)
        earlier, seconds = self._earlier, self._seconds
        idle = ranks * seconds["sampling"] - work.likelihood - work.stepping
        return Effort(
            likelihood=earlier.likelihood + work.likelihood,
            stepping=earlier.stepping + work.stepping,
            waiting=earlier.waiting + max(idle, 0.0),
            tuning=earlier.tuning + ranks * seconds["tuning"],
            saving=earlier.saving + ranks * seconds["saving"],
            wall=earlier.wall + sum(seconds.values()),
            ranks=ranks,
            usable_ranks=usable_ranks,
        )

    def _switch(self, activity: str) -> str:
        now, previous = time.monotonic(), self.activity
        self._seconds[previous] += now - self._since
        self.activity, self._since = activity, now
        return previous
