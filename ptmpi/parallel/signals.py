"""Turn SIGUSR1, SIGTERM and Ctrl-C into a request to save and stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
GRACE_SECONDS = 2.0  # for the user's code to return by itself after a signal


class Stopped(BaseException):
    """The job is to be saved and left, for the reason given. Exit status 75.

    Like KeyboardInterrupt it is no Exception, so that it passes through the user's handlers.
    """


class Alarm:
    """The first stop signal that this process got. Later ones never disturb a save."""

    def __init__(self) -> None:
        self._number, self._reason = 0, ""
        self._rung_at = 0.0
        self._may_interrupt = self._interrupted = False
        self._finished = threading.Event()

    def check(self) -> None:
        if self._number:
            raise Stopped(self._reason)

    def ring(self, reason: str, number: int = signal.SIGUSR1) -> None:
        if not self._number:
            self._reason, self._rung_at, self._number = reason, time.monotonic(), number

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Around the user's code: if it outlasts the grace after a signal, break into it."""
        self._may_interrupt, self._interrupted = True, False
        try:
            yield
        finally:
            self._may_interrupt = False
            if self._interrupted:
                self.check()  # the code may have swallowed the exception and made up a value

    def _is_overdue(self) -> bool:
        waited = time.monotonic() - self._rung_at
        return bool(self._number) and self._may_interrupt and waited > GRACE_SECONDS

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.ring(signal.Signals(number).name, number)
        if self._is_overdue():
            self._interrupted = True
            self.check()

    def _insist(self, thread: int) -> None:
        while not self._finished.wait(0.25):
            if self._is_overdue():
                signal.pthread_kill(thread, self._number)


@contextmanager
def catching_signals() -> Iterator[Alarm]:
    """Catch the stop signals, then hand them back. A nested use shares the outer alarm."""
    if threading.current_thread() is not threading.main_thread():
        yield Alarm()  # Python delivers signals to the main thread only
        return
    outer = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    alarm = outer if isinstance(outer, Alarm) else Alarm()
    previous = {number: signal.signal(number, alarm._handle) for number in STOP_SIGNALS}
    if alarm is not outer:
        threading.Thread(target=alarm._insist, args=[threading.get_ident()], daemon=True).start()
    try:
        yield alarm
    finally:
        if alarm is not outer:
            alarm._finished.set()
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
