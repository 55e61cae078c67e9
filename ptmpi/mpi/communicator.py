"""Messages between ranks.

Everything is point to point, and no call of MPI blocks. So a waiting rank leaves its core to
others, notices signals, and knows whom it is waiting for.
"""

import pickle
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import Any, Self

from ptmpi.process.failure import Failure
from ptmpi.process.signals import Poll

FAN_OUT = 8  # of the trees that messages to and from all ranks follow


class Tag(IntEnum):
    TASK = 1
    REPLY = 2
    HALT = 3
    EXCHANGE = 4
    BROADCAST = 5
    GATHER = 6
    LEAVE = 7


class Communicator:
    """The ranks of one job. This class is one process alone; its subclasses carry messages."""

    mpi: object = None  # the MPI communicator, if there is one
    largest_part: int  # bytes

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self.late_after = 10.0  # seconds of waiting before `on_late` hears of it
        self.on_late: Callable[[Collection[int], float], None] = lambda ranks, seconds: None
        self.seconds_waited = 0.0
        self._inbox: dict[int, dict[int, deque[bytearray]]] = defaultdict(dict)
        self._incomplete: dict[int, bytearray] = {}

    def allow(self, seconds: float) -> None:
        """From now on, no rank is late before so long."""
        self.late_after = max(self.late_after, seconds)

    def post(self, rank: int, tag: Tag, payload: bytes | memoryview) -> None:
        """Start sending bytes, which must not change until `flush` returns.

        They go in parts, of which only the last is shorter than `largest_part`.
        """
        for start in range(0, len(payload) + 1, self.largest_part):
            self._post_part(rank, tag, memoryview(payload)[start : start + self.largest_part])

    def send(self, rank: int, tag: Tag, message: object) -> None:
        self.post(rank, tag, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def poll(self) -> None:
        """Let messages arrive, as they do all through a wait."""
        if self.size > 1:
            self._progress()

    def senders(self, tag: Tag) -> list[int]:
        """The ranks whose messages have arrived and can be taken."""
        return list(self._inbox[tag])

    def is_halted(self) -> bool:
        """Whether a halt waits to be received. Unlike the rest, another thread may ask this."""
        return False

    def take(self, rank: int, tag: Tag) -> bytearray:
        """The oldest message that has arrived from a rank."""
        queues = self._inbox[tag]
        payload = queues[rank].popleft()
        if not queues[rank]:
            del queues[rank]
        return payload

    def receive(self, rank: int, tag: Tag) -> Any:
        """The same as `take`, for what `send` sent."""
        return pickle.loads(self.take(rank, tag))

    def expect(self, ranks: Collection[int], tag: Tag, check: Poll | None = None) -> None:
        """Wait until a message has arrived from each of `ranks`."""
        self.wait(lambda: [rank for rank in ranks if rank not in self._inbox[tag]], check)

    def flush(self, check: Poll | None = None) -> None:
        """Wait until everything sent has left this rank: MPI moves nothing while we compute."""
        self.wait(self._recipients, check)

    def wait(self, awaited: Callable[[], Collection[int]], check: Poll | None = None) -> None:
        """Poll until `awaited` names no rank."""
        start, late_after = time.monotonic(), self.late_after
        while self.size > 1:
            self._progress()
            if check is not None:
                check()
            if not (late := awaited()):
                self.seconds_waited += time.monotonic() - start
                return
            waited = time.monotonic() - start
            if waited > late_after:
                self.on_late(late, waited)
                late_after *= 3
            self._pause(waited)

    def broadcast[T](self, message: T) -> T:
        """Rank 0's message, on every rank."""
        if self.size == 1:
            return message
        if self.rank == 0:
            payload = memoryview(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        else:
            parent = (self.rank - 1) // FAN_OUT
            self.expect([parent], Tag.BROADCAST)
            payload = memoryview(self.take(parent, Tag.BROADCAST))
        for child in range(self.size)[self.rank * FAN_OUT + 1 :][:FAN_OUT]:
            self.post(child, Tag.BROADCAST, payload)
        self.flush()
        return message if self.rank == 0 else pickle.loads(payload)

    def gather[T](self, message: T) -> list[T]:
        """Every rank's message in rank order on rank 0, and nothing elsewhere."""
        if self.rank != 0:
            self.send(0, Tag.GATHER, message)
            self.flush()
            return []
        self.expect(range(1, self.size), Tag.GATHER)
        return [message, *(self.receive(rank, Tag.GATHER) for rank in range(1, self.size))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Leave together, with no message still under way."""
        if self.size == 1:
            return
        deadline = time.monotonic() + 3 * self.late_after

        def abort_if_alone() -> None:
            if error is not None and time.monotonic() > deadline:
                self.abort(Failure.of(error))

        self.on_late = lambda ranks, seconds: None
        self._leave(abort_if_alone)

    def abort(self, failure: Failure) -> None:
        """End the ranks by force, for when some no longer answer."""
        raise NotImplementedError

    def _post_part(self, rank: int, tag: Tag, part: memoryview) -> None:
        raise NotImplementedError

    def _recipients(self) -> list[int]:
        """The ranks to which something is still being sent."""
        return []

    def _progress(self) -> None:
        """Move messages on without blocking, and pass the parts that arrive to `_deliver`."""

    def _pause(self, waited: float) -> None:
        """Yield the core between two polls of a wait that has lasted so many seconds."""

    def _leave(self, check: Poll) -> None:
        """Wait for the others to finish."""

    def _deliver(self, rank: int, tag: int, part: bytearray) -> None:
        if rank in self._incomplete:
            self._incomplete[rank] += part
        else:
            self._incomplete[rank] = part
        if len(part) < self.largest_part:
            self._inbox[tag].setdefault(rank, deque()).append(self._incomplete.pop(rank))


def name_ranks(ranks: Collection[int]) -> str:
    listed = sorted(set(ranks))
    more = f" and {len(listed) - 8} more" if len(listed) > 8 else ""
    return f"rank{'s' * (len(listed) > 1)} {', '.join(map(str, listed[:8]))}{more}"
