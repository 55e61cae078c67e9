"""A forked copy of a rank, in which a call can be ended even if it is stuck in compiled code."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Pipe
from typing import Any

from ptmpi.process.failure import Failure
from ptmpi.process.fork import Fork, flush_output

_POLL_SECONDS = 0.01


class CrashError(Exception):
    """The child ended, for the reason given."""


class Child:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._pipe, other_end = Pipe()

        def serve() -> None:
            self._pipe.close()
            while True:
                arguments = other_end.recv()
                try:
                    answer = function(*arguments)
                except Exception as error:
                    answer = Failure.of(error)
                flush_output()
                other_end.send(answer)

        with other_end:
            self._fork = Fork(serve)

    def call(self, check: Callable[[], None], *arguments: object) -> Any:
        """What the function returns or raises. `check` may end the wait by raising."""
        try:
            self._pipe.send(arguments)
            while not self._pipe.poll(_POLL_SECONDS):
                check()
            answer = self._pipe.recv()
        except EOFError, ConnectionError:
            self.close()
            raise CrashError(self._fork.ending()) from None
        if isinstance(answer, Failure):
            raise answer.rebuild()
        return answer

    @contextmanager
    def paused(self) -> Iterator[None]:
        os.kill(self._fork.id, signal.SIGSTOP)
        try:
            yield
        finally:
            if not self._pipe.closed:
                os.kill(self._fork.id, signal.SIGCONT)

    def close(self) -> None:
        if not self._pipe.closed:
            self._fork.kill()
            self._pipe.close()
