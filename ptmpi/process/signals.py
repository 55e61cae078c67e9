"""Turn SIGUSR1, SIGTERM and Ctrl-C into a request to save and stop."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from types import FrameType

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
GRACE_SECONDS = 2.0  # for the user's code to return by itself after a signal
_POLL_SECONDS = 0.1
_INTERRUPT = signal.SIGVTALRM  # ends a system call in the main thread; hardly anyone else uses it

Poll = Callable[[], None]  # called all through a wait; it ends the wait by raising
Handler = Callable[[int, FrameType | None], object]


class Reason(Enum):
    """Why a job stops. The program compares members, and only messages use their words."""

    SIGUSR1 = "SIGUSR1"
    SIGTERM = "SIGTERM"
    SIGINT = "SIGINT"
    EARLIER_SIGNAL = "an earlier SIGUSR1 or SIGTERM"
    OWN_HANDLER = "the script's own signal handler"
    TIME_LIMIT = "the time limit"
    MEMORY_LIMIT = "the memory limit"
    ANOTHER_RANK = "another rank"


class Stopped(BaseException):
    """The job is to be saved and left. Exit status 75.

    Like KeyboardInterrupt it is no Exception, so that it passes through the user's handlers.
    """

    def __init__(self, reason: Reason, message: str = "") -> None:
        super().__init__(message or f"stopped by {reason.value}")
        self.reason = reason


class StopFlag:
    """The first request to stop that this process got. Later ones never disturb a save."""

    def __init__(self) -> None:
        self.reason: Reason | None = None
        self.signals: list[signal.Signals] = []  # all that came
        self.exit: BaseException | None = None  # raised by a signal handler of the caller's own
        self.relay: Callable[[int], None] = lambda number: None  # to ranks that this one forked
        self._interruptions: list[Callable[[], BaseException | None]] = []
        self._set_at = 0.0
        self._may_interrupt = False
        self._finished = threading.Event()

    @property
    def age(self) -> float:
        """Seconds since the request to stop, or zero."""
        return time.monotonic() - self._set_at if self.reason else 0.0

    def check(self) -> None:
        if self.reason:
            raise Stopped(self.reason)

    def set(self, reason: Reason) -> None:
        if not self.reason:
            self._set_at, self.reason = time.monotonic(), reason

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Around the user's code: if it outlasts the grace after a signal, break into it.

        Launchers signal its child processes too, so what it gives after a signal is discarded.
        """
        self._may_interrupt = True
        try:
            yield
        finally:
            self._may_interrupt = False
            self.check()

    @contextmanager
    def polling(self, interruption: Callable[[], BaseException | None]) -> Iterator[None]:
        """Two threads will poll `interruption`. What it returns is raised in the main one."""
        self._interruptions.append(interruption)
        try:
            yield
        finally:
            self._interruptions.pop()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self.signals.append(signal.Signals(number))
        self.set(Reason[self.signals[-1].name])
        if not self._finished.is_set():  # as it is in a process that the model forks
            self.relay(number)

    def _defer_exit(self, handler: Handler, number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except (SystemExit, KeyboardInterrupt) as error:
            if self._finished.is_set():
                raise
            self.exit = error
            self.set(Reason.OWN_HANDLER)

    def _due(self) -> BaseException | None:
        error = next((interruption() for interruption in self._interruptions[-1:]), None)
        is_overdue = self._may_interrupt and self.age > GRACE_SECONDS
        return Stopped(self.reason) if self.reason and is_overdue and not error else error

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if (error := self._due()) is not None:
            raise error

    def _poll(self, thread: int) -> None:
        while not self._finished.wait(_POLL_SECONDS):
            if self._due() is not None:
                signal.pthread_kill(thread, _INTERRUPT)


@contextmanager
def catching_signals() -> Iterator[StopFlag]:
    """Catch the stop signals, then hand them back. A nested use shares the outer flag.

    The caller's handlers of other signals still run, but their `sys.exit` waits in `StopFlag.exit`.
    """
    if threading.current_thread() is not threading.main_thread():
        yield StopFlag()  # Python delivers signals to the main thread only
        return
    outer = _owner(_INTERRUPT)
    outer = None if outer is None or outer._finished.is_set() else outer
    stop_flag = outer or StopFlag()
    handlers: dict[int, Handler] = {
        number: partial(stop_flag._defer_exit, handler)
        for number in signal.valid_signals()
        if callable(handler := signal.getsignal(number))
    }
    handlers |= dict.fromkeys(STOP_SIGNALS, stop_flag._handle) | {_INTERRUPT: stop_flag._interrupt}
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    poller = threading.Thread(target=stop_flag._poll, args=[threading.get_ident()], daemon=True)
    if outer is None:
        poller.start()
    try:
        yield stop_flag
    finally:
        if outer is None:
            stop_flag._finished.set()
            poller.join()
        for number, before in previous.items():
            signal.signal(number, signal.SIG_DFL if before is None else before)


@contextmanager
def holding_signals() -> Iterator[None]:
    """Stop signals wait until the end. A process that is started meanwhile has them blocked."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _owner(number: int) -> StopFlag | None:
    """The flag that handles a signal, if any does."""
    owner = getattr(signal.getsignal(number), "__self__", None)
    return owner if isinstance(owner, StopFlag) else None


# A process that the model forks must end on SIGTERM, which `Pool` and `Process.terminate` send.
# The signal is blocked across the fork, since Python drops one that comes before the child's hooks.
_forking = threading.local()


def _before_fork() -> None:
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork_in_child() -> None:
    # The job may have ended already, and its main thread not yet have put the handlers back.
    if (stop_flag := _owner(signal.SIGTERM) or _owner(_INTERRUPT)) is not None:
        stop_flag._finished = threading.Event()  # the old one's lock may be held by a lost thread
        stop_flag._finished.set()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
    _after_fork()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
