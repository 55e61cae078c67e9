"""Keep a forked rank from disturbing the files and subprocesses that the model has open."""

import fcntl
import gc
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path


def solver_pipes() -> list[int]:
    """The descriptors through which this process both asks and hears its subprocesses."""
    found = (each for each in gc.get_objects() if issubclass(type(each), subprocess.Popen))
    pairs = [(each.stdin, each.stdout) for each in found]
    return [end.fileno() for pair in pairs if all(pair) for end in pair if not end.closed]


def unshare_descriptors(pipes: list[int]) -> None:
    """In a fork. A call that uses `pipes` now waits for ever, and takes no other rank's answer.

    On Linux, each file that is open for reading, such as an .npz, gets a position of its own.
    """
    silent, _ = (end.detach() for end in socket.socketpair())
    for descriptor in pipes:
        os.dup2(silent, descriptor, inheritable=False)
    for path in list(Path("/proc/self/fd").glob("*")):
        descriptor = int(path.name)
        with suppress(OSError):
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            if path.is_file() and flags & os.O_ACCMODE == os.O_RDONLY:
                with path.open("rb", buffering=0) as own:
                    own.seek(os.lseek(descriptor, 0, os.SEEK_CUR))
                    os.dup2(own.fileno(), descriptor, os.get_inheritable(descriptor))
