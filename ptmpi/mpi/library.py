"""Ranks whose messages an MPI library carries."""

import sys
import time
from itertools import count

from mpi4py import MPI

from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Poll

_SPIN_SECONDS = 2e-4
_LONGEST_PAUSE = 4e-3
_ALONE = "ptmpi: still waiting for other ranks to start: call sample on all, or give it a comm"


class MpiCommunicator(Communicator):
    mpi: MPI.Intracomm
    largest_part = 1 << 30  # MPI 3 counts bytes in a 32-bit integer

    def __init__(self, comm: MPI.Intracomm, oversubscribed: bool) -> None:
        super().__init__(comm.rank, comm.size)
        self._oversubscribed = oversubscribed  # more ranks than cores
        self._sending: list[tuple[int, MPI.Request]] = []
        self._arriving: list[tuple[int, int, MPI.Request, bytearray]] = []
        # A communicator of our own keeps these messages apart from the model's.
        self.mpi, request = comm.Idup()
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
        self._sending.append((rank, self.mpi.Issend(part, rank, tag)))

    def _recipients(self) -> list[int]:
        return [rank for rank, _ in self._sending]

    def _progress(self) -> None:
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

    def _pause(self, waited: float) -> None:
        if self._oversubscribed or waited > _SPIN_SECONDS:
            time.sleep(min(max(waited / 16, 5e-4 if self._oversubscribed else 0), _LONGEST_PAUSE))

    def _leave(self, check: Poll) -> None:
        self.flush(check)
        barrier = self.mpi.Ibarrier()
        self.wait(lambda: [] if barrier.Test() and not self._arriving else [0], check)
        self.mpi.Free()
