"""Wake a rank on the same host when a message is sent to it.

MPI can wait only by polling, which takes a core from any rank that shares it. So each rank sleeps
on a POSIX semaphore in shared memory, which counts the messages that were sent to it.
"""

import ctypes
import mmap
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from mpi4py import MPI

_SHARED_MEMORY = Path("/dev/shm")  # Linux has it, and `sem_timedwait` too; macOS has neither
_Semaphore = ctypes.c_int64 * 8  # room for a sem_t, and a cache line of its own
_Timespec = ctypes.c_long * 2
_libc = ctypes.CDLL(None)


class Semaphores:
    def __init__(self, memory: mmap.mmap, comm: MPI.Intracomm) -> None:
        self._each = list((_Semaphore * comm.size).from_buffer(memory))
        self._mine = self._each[comm.rank]
        _libc.sem_init(self._mine, 1, 0)
        self._announced = 0  # messages that this rank has been woken for

    def announce(self, rank: int) -> None:
        """A message has been sent to `rank`."""
        _libc.sem_post(self._each[rank])

    def is_ahead_of(self, received: int) -> bool:
        """Whether a message was announced that is not among so many received."""
        return self._announced > received

    def sleep(self, received: int, seconds: float) -> None:
        """Until one more message is announced than are known of, or a signal comes."""
        deadline = _Timespec(*divmod(time.time_ns() + int(seconds * 1e9), 10**9))
        known = max(self._announced, received)
        while self._announced <= known and _libc.sem_timedwait(self._mine, deadline) == 0:
            self._announced += 1


def shared_semaphores(
    comm: MPI.Intracomm, finish: Callable[[MPI.Request], None]
) -> Semaphores | None:
    """Every rank calls this, and none gets any unless all can map the file that rank 0 makes."""
    token, semaphores = bytearray(os.urandom(16)), None

    def path() -> Path:
        return _SHARED_MEMORY / f"ptmpi-{socket.gethostname()}-{token.hex()}"

    with ExitStack() as cleanup:
        if comm.rank == 0:
            with suppress(OSError):
                path().touch(0o600, exist_ok=False)
                cleanup.callback(path().unlink, missing_ok=True)
                path().write_bytes(bytes(comm.size * ctypes.sizeof(_Semaphore)))
        finish(comm.Ibcast(token))
        with suppress(OSError, ValueError), path().open("r+b") as file:
            semaphores = Semaphores(mmap.mmap(file.fileno(), 0, trackfd=False), comm)
        mine, lacking = np.array([semaphores is None], np.intc), np.zeros(1, np.intc)
        finish(comm.Iallreduce(mine, lacking))
    return None if lacking[0] else semaphores
