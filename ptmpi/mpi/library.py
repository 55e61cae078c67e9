"""Ranks whose messages an MPI library carries."""

import sys
import time
from itertools import count

from mpi4py import MPI

from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.mpi.semaphores import shared_semaphores
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Poll

_SPIN_SECONDS = 2e-4
_LONGEST_PAUSE = 4e-3
_LONGEST_SLEEP = 0.2  # seconds on a semaphore, between looks at the clock
_ALONE = "ptmpi: still waiting for other ranks to start: call sample on all, or give it a comm"


class MpiCommunicator(Communicator):
    mpi: MPI.Intracomm
    largest_part = 1 << 30  # MPI 3 counts bytes in a 32-bit integer

    def __init__(self, comm: MPI.Intracomm, oversubscribed: bool) -> None:
        super().__init__(comm.rank, comm.size)
        self._oversubscribed = oversubscribed  # more ranks than cores
        self._sending: list[MPI.Request] = []
        self._destinations: list[int] = []  # of each of those
        self._arriving: list[tuple[int, int, MPI.Request, bytearray]] = []
        self._received = 0  # parts, whole or still arriving
        # A communicator of our own keeps these messages apart from the model's.
        self.mpi, request = comm.Idup()
        self._finish_starting(request)
        self._semaphores = shared_semaphores(self.mpi, self._finish_starting)

    def _finish_starting(self, request: MPI.Request) -> None:
        polls = count()
        while not request.Test():
            time.sleep(2e-3)
            if next(polls) == 15_000 and self.rank == 0:
                print(_ALONE, file=sys.stderr, flush=True)

    def is_halted(self) -> bool:
        return MPI.Query_thread() == MPI.THREAD_MULTIPLE and self.mpi.Iprobe(tag=Tag.HALT)

    def abort(self, failure: Failure) -> None:
        failure.explain()
        time.sleep(0.2)  # lets the launcher pass on what has been printed
        MPI.COMM_WORLD.Abort(failure.status)  # on another communicator, MPICH may lose the status

    def _post_part(self, rank: int, tag: Tag, part: memoryview) -> None:
        # A job cannot end with a reply still owed, so a worker need not wait for its receipt.
        send = self.mpi.Isend if tag == Tag.REPLY else self.mpi.Issend
        self._sending.append(send(part, rank, tag))
        self._destinations.append(rank)
        if self._semaphores:
            self._semaphores.announce(rank)

    def _recipients(self) -> list[int]:
        return list(self._destinations)

    def _progress(self) -> None:
        # A call of MPI may take in only one packet: a message, or the receipt for one of ours.
        while self._forget_sent() + self._probe():
            pass
        arriving, self._arriving = self._arriving, []
        behind = set()  # a short message must not overtake a long one from the same rank
        for rank, tag, request, buffer in arriving:
            if rank not in behind and request.Test():
                self._deliver(rank, tag, buffer)
            else:
                behind.add(rank)
                self._arriving.append((rank, tag, request, buffer))

    def _forget_sent(self) -> int:
        sent = MPI.Request.Testsome(self._sending) or []
        for index in sorted(sent, reverse=True):
            del self._sending[index], self._destinations[index]
        return len(sent)

    def _probe(self) -> bool:
        """Start to receive a message, if one has come. The first probe may only take it in."""
        status = MPI.Status()
        found = self.mpi.Improbe(status=status) or self.mpi.Improbe(status=status)
        if found is not None:
            buffer = bytearray(status.Get_count())
            self._arriving.append((status.source, status.tag, found.Irecv(buffer), buffer))
            self._received += 1
        return found is not None

    def _pause(self, waited: float) -> None:
        if not self._oversubscribed and waited < _SPIN_SECONDS:
            return
        pause = min(max(waited / 16, 5e-4 if self._oversubscribed else 0), _LONGEST_PAUSE)
        if self._semaphores is None:
            time.sleep(pause)
        else:
            # A message that is under way moves only while both of its ranks poll.
            must_poll = (
                self._sending or self._arriving or self._semaphores.is_ahead_of(self._received)
            )
            self._semaphores.sleep(self._received, pause if must_poll else _LONGEST_SLEEP)

    def _leave(self, check: Poll) -> None:
        self.flush(check)
        self._semaphores = None  # nothing announces a barrier
        barrier = self.mpi.Ibarrier()
        self.wait(lambda: [] if barrier.Test() and not self._arriving else [0], check)
        self.mpi.Free()
