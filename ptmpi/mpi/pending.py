"""The tasks that one rank has sent to others, until their answers come."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ptmpi.calls.evaluator import Evaluator, WorkCounts
from ptmpi.errors import ModelError
from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Reason, Stopped


@dataclass(frozen=True)
class Reply:
    """The answer to a task. It has no value if a `Failure` went ahead of it as a halt."""

    value: Any
    counts: WorkCounts


class PendingTasks:
    def __init__(self, comm: Communicator, evaluator: Evaluator) -> None:
        self._comm, self._evaluator = comm, evaluator
        # What to do with each answer that a rank still owes, oldest first.
        self.handlers: dict[int, deque[Callable[[Any], object]]] = {}

    def ranks(self) -> list[int]:
        """Those that owe an answer. Forked ranks that have been dismissed owe none."""
        return [rank for rank in self.handlers if rank < self._comm.size]

    def submit(self, rank: int, task: object, use: Callable[[Any], object]) -> None:
        self._comm.send(rank, Tag.TASK, task)
        self.handlers.setdefault(rank, deque()).append(use)

    def collect(self) -> None:
        """Raise any halt that has arrived, from above or below; or else take the answers."""
        comm = self._comm
        comm.poll()
        if halting := comm.senders(Tag.HALT):
            raise comm.receive(halting[0], Tag.HALT).rebuild()
        while ranks := comm.senders(Tag.REPLY):
            for rank in ranks:
                self._use(rank, comm.receive(rank, Tag.REPLY))

    def _use(self, rank: int, reply: Reply) -> None:
        use = self.handlers[rank].popleft()
        if not self.handlers[rank]:
            del self.handlers[rank]
        self._evaluator.count(reply.counts)
        if reply.value is not None:
            use(reply.value)

    @contextmanager
    def first_cause(self) -> Iterator[None]:
        """Raise the first cause: a signal that broke the model, or another rank's failure."""
        try:
            yield
        except Stopped, ModelError:
            if self._evaluator.stop_flag.signals:
                self._evaluator.stop_flag.check()
            self.collect()
            raise

    def halt(self) -> None:
        for rank in self.ranks():
            self._comm.send(rank, Tag.HALT, Failure.of(Stopped(Reason.ANOTHER_RANK)))

    def drain(self, seconds: float) -> None:
        """Give the ranks so long to answer. The job is ending, so further failures are dropped."""
        deadline = time.monotonic() + seconds
        while self.ranks() and time.monotonic() < deadline:
            with suppress(BaseException):
                self.collect()
            time.sleep(1e-3)
