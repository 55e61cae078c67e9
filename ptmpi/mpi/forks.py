"""Ranks with no MPI: rank 0 forks the others, and does for them what a launcher would.

Each rank reads one datagram socket, to which all the others write.
"""

import mmap
import os
import select
import signal
import socket
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from ptmpi.errors import InputError, ModelError
from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.process.descriptors import solver_pipes, unshare_descriptors
from ptmpi.process.failure import Failure
from ptmpi.process.fork import Fork, flush_output
from ptmpi.process.signals import STOP_SIGNALS, Poll, StopFlag, catching_signals, holding_signals

_HEADER = struct.Struct("HH")  # the sender and the tag
_BUFFER_BYTES = 1 << 20  # the system may grant less
_POLL_SECONDS = 0.05  # between looks at signals and at the other processes
_SECONDS_FOR_THE_WATCHDOG = 0.3  # to name the point at which its rank died


@contextmanager
def forked(
    size: int, stop_flag: StopFlag, work: Callable[[Communicator], object]
) -> Iterator[Communicator]:
    """Yields rank 0, while each other rank does `work`. None is left afterwards."""
    with ExitStack() as cleanup:
        try:
            comm = ForkCommunicator(size, cleanup)
            with holding_signals():
                comm.start(work)
                stop_flag.relay = comm.relay
        except OSError as error:
            raise InputError(f"cannot start {size} processes: {error.strerror}") from None
        with comm:
            yield comm


class ForkCommunicator(Communicator):
    largest_part = 1 << 15

    def __init__(self, size: int, cleanup: ExitStack) -> None:
        super().__init__(0, size)
        self._readers: list[socket.socket] = []
        self._writers: list[socket.socket] = []
        for _ in range(size):
            ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
            for end, kept in zip(ends, (self._readers, self._writers), strict=True):
                kept.append(cleanup.enter_context(end))
                end.setblocking(False)
                for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
                    end.setsockopt(socket.SOL_SOCKET, option, _BUFFER_BYTES)
        self._halts = mmap.mmap(-1, size)  # shared: whether one is on its way to each rank
        self._sending: dict[int, deque[bytes]] = {}
        self._forks: list[Fork] = []
        self._first, self._looked_at = os.getpid(), 0.0
        cleanup.callback(self.dismiss)

    def start(self, work: Callable[[Communicator], object]) -> None:
        pipes = solver_pipes()
        for rank in range(1, self.size):
            self._forks.append(Fork(partial(self._serve, rank, pipes, work)))
        self._become(0)

    def relay(self, number: int) -> None:
        for fork in self._forks:
            with suppress(ProcessLookupError):
                os.kill(fork.id, number)

    def dismiss(self) -> None:
        """End the other ranks. Rank 0 is then a job of one process."""
        self.size = 1
        while self._forks:
            self._forks.pop().kill()

    def is_halted(self) -> bool:
        return bool(self._halts[self.rank]) or self._is_orphan()

    def abort(self, failure: Failure) -> None:
        """Rank 0 is the user's own process, so it lives on."""
        if self.rank:
            failure.explain()
            os._exit(failure.status)
        self.dismiss()

    def _serve(self, rank: int, pipes: list[int], work: Callable[[Communicator], object]) -> None:
        unshare_descriptors(pipes)
        self._forks = []
        self._become(rank)
        with catching_signals(), self:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            work(self)

    def _become(self, rank: int) -> None:
        self.rank, self._reader = rank, self._readers.pop(rank)
        for other in self._readers:
            other.close()

    def _is_orphan(self) -> bool:
        return self.rank > 0 and os.getppid() != self._first

    def _post_part(self, rank: int, tag: Tag, part: memoryview) -> None:
        if tag == Tag.HALT:
            self._halts[rank] = 1
        self._sending.setdefault(rank, deque()).append(_HEADER.pack(self.rank, tag) + part)
        self._send_queued(rank)

    def _send_queued(self, rank: int) -> None:
        queue = self._sending[rank]
        with suppress(OSError):  # its socket is full, or it has died, which rank 0 will notice
            while queue:
                self._writers[rank].send(queue[0])
                queue.popleft()
            del self._sending[rank]

    def _recipients(self) -> list[int]:
        return list(self._sending)

    def _progress(self) -> None:
        for rank in self._recipients():
            self._send_queued(rank)
        with suppress(BlockingIOError):
            while True:
                datagram = self._reader.recv(_HEADER.size + self.largest_part)
                sender, tag = _HEADER.unpack_from(datagram)
                if tag == Tag.HALT:
                    self._halts[self.rank] = 0
                self._deliver(sender, tag, bytearray(datagram[_HEADER.size :]))
        if time.monotonic() > self._looked_at + _POLL_SECONDS:
            self._looked_at = time.monotonic()
            self._require_all_alive()

    def _require_all_alive(self) -> None:
        if self._is_orphan():  # Linux has ended it by now
            os.killpg(0, signal.SIGKILL)
        for rank, fork in enumerate(self._forks, 1):
            if ending := fork.ending():
                time.sleep(_SECONDS_FOR_THE_WATCHDOG)
                self.dismiss()
                raise ModelError(
                    f"the process of rank {rank} died ({ending}). If it was inside the model, "
                    "the log names the point"
                )

    def _pause(self, waited: float) -> None:
        sockets = select.poll()
        sockets.register(self._reader, select.POLLIN)
        for rank in self._sending:
            sockets.register(self._writers[rank], select.POLLOUT)
        sockets.poll(1000 * _POLL_SECONDS)

    def _leave(self, check: Poll) -> None:
        """Once all have cleaned up, rank 0 ends them, with whatever they have left running."""
        if self.rank:
            flush_output()
            self.send(0, Tag.LEAVE, None)
            self.wait(lambda: [0], check)
        with suppress(ModelError):  # the job is over, so no rank is missed
            self.expect(range(1, self.size), Tag.LEAVE, check)
