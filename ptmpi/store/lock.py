"""One job to a folder. The kernel holds the lock, so it ends with its process.

The holder's name is in a file of its own, since SMB refuses to read a locked file through another
descriptor (flock(2), "CIFS details"). The holder keeps touching that file, since an NFSv3 server
keeps a dead node's locks until the node boots again.
"""

import fcntl
import os
import secrets
import socket
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ptmpi.errors import InputError, StorageError
from ptmpi.process.signals import Poll

LOCK_NAME, OWNER_NAME = ".lock", ".owner"
_RETRY_SECONDS = 2.0  # the ranks of a job that was just killed take a moment to go
_HEARTBEAT_SECONDS = 2.0
_DEAD_AFTER_SECONDS = 120.0  # twice the time for which NFS caches attributes by default


class Lock:
    def __init__(
        self, folder: Path, say: Callable[[str], None], check: Poll = lambda: None
    ) -> None:
        self._path, self._owner_path = folder / LOCK_NAME, folder / OWNER_NAME
        self._owner = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}"
        self._file, self._released = self._open(), threading.Event()
        _held.add(self)
        try:
            self._acquire(say, check)
            self._owner_path.write_text(self._owner)
        except BaseException:
            self.release()
            raise
        beat = (self._owner_path, self._released)
        threading.Thread(target=_beat, args=beat, name="ptmpi-lock", daemon=True).start()

    def confirm(self) -> None:
        """Where locks do not reach across nodes, at least two jobs never write in turn."""
        if self._owner_path.exists() and self._owner_path.read_text() != self._owner:
            raise StorageError(f"another job has taken over {self._path.parent}")

    def release(self) -> None:
        self._released.set()
        self._file.close()

    def _open(self) -> BinaryIO:
        return self._path.open("ab", buffering=0)

    def _acquire(self, say: Callable[[str], None], check: Poll) -> None:
        folder, seen = self._path.parent, _heartbeat(self._owner_path)
        if self._wait(_RETRY_SECONDS, lambda: True):
            return
        host, process = _holder(folder)
        holder = f"process {process} on {host}"
        if host != socket.gethostname() and seen is not None:

            def is_silent() -> bool:
                check()
                return _heartbeat(self._owner_path) == seen

            if is_silent():
                say(f"{holder} holds {folder}: waiting for a sign that it is still running")
            if self._wait(_DEAD_AFTER_SECONDS, is_silent):
                return
            if is_silent():
                say(f"{holder} has been silent for {_DEAD_AFTER_SECONDS:.0f} s: taking over")
                self._file.close()
                self._path.unlink(missing_ok=True)
                self._file = self._open()
                if self._wait(0, is_silent):
                    return
        raise InputError(
            f"{folder} is in use by another job ({holder}). If that job is dead and the file "
            f"system has kept its lock, delete {self._path}"
        )

    def _wait(self, seconds: float, go_on: Callable[[], bool]) -> bool:
        """Whether the lock was gained."""
        deadline = time.monotonic() + seconds
        while _is_taken(self._file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline or not go_on():
                return False
            time.sleep(0.05)
        return True


def is_abandoned(folder: Path) -> bool:
    """Whether the folder's job is known to be gone, which only its own node can tell."""
    with suppress(OSError, ValueError), (folder / LOCK_NAME).open("rb") as file:
        here = _holder(folder)[0] == socket.gethostname()
        return here and _is_taken(file.fileno(), fcntl.LOCK_SH) is False
    return False


def _holder(folder: Path) -> tuple[str, str]:
    """Its host and process. Format 1 wrote them in the lock file."""
    for name in (OWNER_NAME, LOCK_NAME):
        with suppress(OSError, ValueError):
            host, process, _ = (folder / name).read_text().split()
            return host, process
    return "an unknown host", "?"


def _beat(path: Path, released: threading.Event) -> None:
    while not released.wait(_HEARTBEAT_SECONDS):
        with suppress(OSError):
            os.utime(path)


def _heartbeat(path: Path) -> int | None:
    """The time of the last one. Opening the file makes NFS ask its server."""
    with suppress(OSError), path.open("rb") as file:
        return os.fstat(file.fileno()).st_mtime_ns
    return None


def _is_taken(descriptor: int, mode: int) -> bool | None:
    """Try for the lock. None means that this file system has no locks."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:  # SMB reports a conflict as EACCES
        return True
    except OSError:
        return None
    return False


def _let_go_in_child() -> None:
    """A process that the model forks could outlive the job, and must not keep its lock."""
    for lock in _held:
        with suppress(OSError):
            lock._file.close()


_held: weakref.WeakSet[Lock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_let_go_in_child)
