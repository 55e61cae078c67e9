"""One job to a folder. The kernel holds the lock, so it ends with its process."""

import fcntl
import os
import secrets
import socket
import time
import weakref
from contextlib import suppress
from pathlib import Path

from ptmpi.errors import InputError, StorageError

LOCK_NAME = ".lock"
_PATIENCE_SECONDS = 2.0  # the ranks of a job that was just killed take a moment to go


class Lock:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCK_NAME
        self._file = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", 0)
        self._owner = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}".encode()
        _held.add(self)
        try:
            self._acquire()
            self._file.write(self._owner.ljust(128))
        except BaseException:
            self.release()
            raise

    def confirm(self) -> None:
        """Where locks do not reach across nodes, at least two jobs never write in turn."""
        if self._path.exists() and self._path.read_bytes().strip() != self._owner:
            raise StorageError(f"another job has taken over {self._path.parent}")

    def release(self) -> None:
        self._file.close()

    def _acquire(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _is_taken(self._file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                host, _, rest = self._file.read().decode(errors="replace").partition(" ")
                process = rest.partition(" ")[0]
                raise InputError(
                    f"{self._path.parent} is in use by another job (process {process} on {host})"
                )
            time.sleep(0.05)


def is_abandoned(folder: Path) -> bool:
    """Whether the folder's job is known to be gone, which only its own node can tell."""
    try:
        with (folder / LOCK_NAME).open("rb") as file:
            here = file.read().split()[:1] == [socket.gethostname().encode()]
            return here and _is_taken(file.fileno(), fcntl.LOCK_SH) is False
    except OSError:
        return False


def _is_taken(descriptor: int, mode: int) -> bool | None:
    """Try for the lock. None means that this file system has no locks."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def _let_go_in_child() -> None:
    """A process that the model forks could outlive the job, and must not keep its lock."""
    for lock in _held:
        with suppress(OSError):
            lock.release()


_held: weakref.WeakSet[Lock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_let_go_in_child)
