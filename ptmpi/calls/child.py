"""A forked copy of a rank, in which a call can be ended even if it is stuck in compiled code."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Pipe
from typing import Any, NoReturn

from ptmpi.process.failure import Failure

_POLL_SECONDS = 0.01
_PR_SET_PDEATHSIG = 1


class CrashError(Exception):
    """The child ended, for the reason given."""


class Child:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._pipe, other_end = Pipe()
        _flush()
        self._id = os.fork()
        if not self._id:
            self._pipe.close()
            self._pipe = other_end
            self._serve(function)
        # A group of its own, so that its subprocesses can be ended with it.
        os.setpgid(self._id, self._id)
        other_end.close()

    def call(self, check: Callable[[], None], *arguments: object) -> Any:
        """What the function returns or raises. `check` may end the wait by raising."""
        try:
            self._pipe.send(arguments)
            while not self._pipe.poll(_POLL_SECONDS):
                check()
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self.close()
            raise CrashError(signal.strsignal(-code) if code < 0 else f"exit {code}") from None
        if isinstance(answer, Failure):
            raise answer.rebuild()
        return answer

    @contextmanager
    def paused(self) -> Iterator[None]:
        os.kill(self._id, signal.SIGSTOP)
        try:
            yield
        finally:
            if not self._pipe.closed:
                os.kill(self._id, signal.SIGCONT)

    def close(self) -> int:
        """End the child and all that it started. Returns its exit code."""
        if self._pipe.closed:
            return 0
        with suppress(ProcessLookupError, PermissionError):  # as when only a zombie is left
            os.killpg(self._id, signal.SIGKILL)
        self._pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._id, 0)[1])

    def _serve(self, function: Callable[..., Any]) -> NoReturn:
        try:
            if sys.platform == "linux":  # a hung child must not outlive a killed rank
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            while True:
                arguments = self._pipe.recv()
                try:
                    answer = function(*arguments)
                except Exception as error:
                    answer = Failure.of(error)
                _flush()
                self._pipe.send(answer)
        finally:
            os._exit(1)  # the rank's exit handlers, MPI's among them, must not run here


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
