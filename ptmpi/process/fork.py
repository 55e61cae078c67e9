"""A forked copy of this process, which never outlives it."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

_PR_SET_PDEATHSIG = 1


class Fork:
    """Runs `function`, in a process group of its own so that its subprocesses end with it."""

    def __init__(self, function: Callable[[], object]) -> None:
        flush_output()
        self._ending = ""
        parent, self.id = os.getpid(), os.fork()
        if self.id:
            with suppress(ProcessLookupError):
                os.setpgid(self.id, self.id)
            return
        try:
            os.setpgid(0, 0)
            if sys.platform == "linux":  # even if it is stuck when the parent is killed
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() == parent:
                function()
        finally:
            os._exit(1)  # the parent's exit handlers, MPI's among them, must not run here

    def ending(self, flags: int = os.WNOHANG) -> str:
        """How it ended, in words. Empty while it runs."""
        if not self._ending:
            try:
                found, status = os.waitpid(self.id, flags)
            except ChildProcessError:  # the script ignores SIGCHLD, or waits for every child
                self._ending = "status unknown"
            else:
                if found and (code := os.waitstatus_to_exitcode(status)) < 0:
                    self._ending = signal.strsignal(-code) or f"signal {-code}"
                elif found:
                    self._ending = f"exit {code}"
        return self._ending

    def kill(self) -> None:
        """End it and all that it started, and wait for it."""
        with suppress(ProcessLookupError, PermissionError):  # as when only a zombie is left
            os.killpg(self.id, signal.SIGKILL)
        self.ending(0)


def flush_output() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
