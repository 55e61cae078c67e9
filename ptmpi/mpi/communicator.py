"""Messages between ranks.

Everything is point to point and polled, never blocking. So a waiting rank leaves its core to
others, notices signals, and knows whom it is waiting for.
"""

import pickle
import sys
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from enum import IntEnum
from itertools import count
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from ptmpi.process.signals import Poll

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm, Request

T = TypeVar("T")

FAN_OUT = 8  # of the trees that messages to and from all ranks follow
_SPIN_SECONDS = 2e-4
_LONGEST_PAUSE = 4e-3
_LARGEST_PART = 1 << 30  # bytes: MPI 3 counts them in a 32-bit integer
_ALONE = "ptmpi: still waiting for other ranks to start: call sample on all, or give it a comm"


class Tag(IntEnum):
    TASK = 1
    REPLY = 2
    HALT = 3
    EXCHANGE = 4
    BROADCAST = 5
    GATHER = 6


class Communicator:
    """The ranks of one job. With no communicator it is one process, which sends nothing."""

    def __init__(self, comm: "Intracomm | None" = None, oversubscribed: bool = False) -> None:
        self.rank, self.size = (0, 1) if comm is None else (comm.rank, comm.size)
        self.late_after = 10.0  # seconds of waiting before `on_late` hears of it
        self.on_late: Callable[[Collection[int], float], None] = lambda ranks, seconds: None
        self.seconds_waited = 0.0
        self._oversubscribed = oversubscribed  # more ranks than cores
        self._sending: list[tuple[int, Request]] = []
        self._arriving: list[tuple[int, int, Request, bytearray]] = []
        self._inbox: dict[int, dict[int, deque[bytearray]]] = defaultdict(dict)
        self._incomplete: dict[int, bytearray] = {}
        if comm is not None:
            # A communicator of our own keeps these messages apart from the model's.
            self.mpi, request = comm.Idup()
            polls = count()
            while not request.Test():
                time.sleep(2e-3)
                if next(polls) == 15_000 and self.rank == 0:
                    print(_ALONE, file=sys.stderr, flush=True)

    def allow(self, seconds: float) -> None:
        """From now on, no rank is late before so long."""
        self.late_after = max(self.late_after, seconds)

    def post(self, rank: int, tag: Tag, payload: bytes | memoryview) -> None:
        """Start sending bytes, which must not change until `flush` returns.

        They go in parts, of which only the last is shorter than `_LARGEST_PART`.
        """
        for start in range(0, len(payload) + 1, _LARGEST_PART):
            part = memoryview(payload)[start : start + _LARGEST_PART]
            self._sending.append((rank, self.mpi.Issend(part, rank, tag)))

    def send(self, rank: int, tag: Tag, message: object) -> None:
        self.post(rank, tag, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def senders(self, tag: Tag) -> list[int]:
        """The ranks whose messages have arrived and can be taken."""
        if self.size > 1:
            self._progress()
        return list(self._inbox[tag])

    def has_message(self, tag: Tag) -> bool:
        """Whether a message waits to be received. Unlike the rest, another thread may ask this."""
        if self.size == 1:
            return False
        from mpi4py import MPI

        return MPI.Query_thread() == MPI.THREAD_MULTIPLE and self.mpi.Iprobe(tag=tag)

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
        """Wait until everything sent has been received: MPI moves nothing while we compute."""
        self.wait(lambda: [rank for rank, _ in self._sending], check)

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
            if self._oversubscribed or waited > _SPIN_SECONDS:
                time.sleep(
                    min(max(waited / 16, 5e-4 if self._oversubscribed else 0), _LONGEST_PAUSE)
                )

    def broadcast(self, message: T) -> T:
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

    def gather(self, message: T) -> list[T]:
        """Every rank's message in rank order on rank 0, and nothing elsewhere."""
        if self.rank != 0:
            self.send(0, Tag.GATHER, message)
            self.flush()
            return []
        others = range(1, self.size)
        self.expect(others, Tag.GATHER)
        return [message, *(self.receive(rank, Tag.GATHER) for rank in others)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Leave together, with no message still under way."""
        if self.size == 1:
            return
        deadline = time.monotonic() + 3 * self.late_after

        def abort_if_alone() -> None:
            if error is not None and time.monotonic() > deadline:
                traceback.print_exception(error)
                self.abort(1)

        self.on_late = lambda ranks, seconds: None
        self.flush(abort_if_alone)
        barrier = self.mpi.Ibarrier()
        self.wait(lambda: [] if barrier.Test() and not self._arriving else [0], abort_if_alone)
        self.mpi.Free()

    def abort(self, status: int) -> NoReturn:
        """End every rank, for when some no longer answer."""
        from mpi4py import MPI

        time.sleep(0.2)  # lets the launcher pass on what has been printed
        MPI.COMM_WORLD.Abort(status)  # on another communicator, MPICH may lose the status

    def _progress(self) -> None:
        from mpi4py import MPI

        status = MPI.Status()
        while (found := self.mpi.Improbe(status=status)) is not None:
            buffer = bytearray(status.Get_count())
            self._arriving.append((status.source, status.tag, found.Irecv(buffer), buffer))
        arriving, self._arriving = self._arriving, []
        behind = set()  # a short message must not overtake a long one from the same rank
        for rank, tag, request, buffer in arriving:
            if rank not in behind and request.Test():
                self._deliver(rank, tag, buffer)
            else:
                behind.add(rank)
                self._arriving.append((rank, tag, request, buffer))
        self._sending = [(rank, request) for rank, request in self._sending if not request.Test()]

    def _deliver(self, rank: int, tag: int, part: bytearray) -> None:
        if rank in self._incomplete:
            self._incomplete[rank] += part
        else:
            self._incomplete[rank] = part
        if len(part) < _LARGEST_PART:
            self._inbox[tag].setdefault(rank, deque()).append(self._incomplete.pop(rank))


def name_ranks(ranks: Collection[int]) -> str:
    listed = sorted(set(ranks))
    more = f" and {len(listed) - 8} more" if len(listed) > 8 else ""
    return f"rank{'s' * (len(listed) > 1)} {', '.join(map(str, listed[:8]))}{more}"
