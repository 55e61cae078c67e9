"""Record each call of the model, interrupt one that is stuck, and repeat one that lost a child."""

import os
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.watchdog import (
    ARGUMENTS,
    HANG_ADVICE,
    LATE_FACTOR,
    LATE_SECONDS,
    LONGEST,
    ROWS,
    STARTED,
    STOP_AT,
    CurrentCall,
)
from ptmpi.errors import ModelError
from ptmpi.model.calls import Function, Supervisor, UserFunction
from ptmpi.process.requeue import Hang
from ptmpi.process.signals import GRACE_SECONDS, Reason, StopFlag, Stopped

# A launcher may signal a child process this long before the rank itself.
SIGNAL_DELAY = 1.0
_PIECE_SECONDS = 0.2  # a call this long keeps the rank from its messages


class TimedOut(BaseException):
    """A call has passed its limit. Like `Stopped`, it passes through the user's handlers."""


class CallSupervisor(Supervisor):
    def __init__(
        self, call: CurrentCall, stop_flag: StopFlag, deadline: float, is_halted: Callable[[], bool]
    ) -> None:
        self.call, self.stop_flag = call, stop_flag
        self.limit = np.inf  # seconds, for the calls under way
        self.timeouts = 0
        self.hang: Hang | None = None
        self._is_halted = is_halted
        self._arguments = np.asarray(call.fields)[ARGUMENTS:]
        self._children = _ended_children()
        self._process, self._has_waited = os.getpid(), False
        call.fields[STOP_AT] = deadline

    def watch(self, function: Function) -> Function:
        fields, shared, clock = self.call.fields, self._arguments, time.monotonic

        def watched(arguments: Floats) -> Any:
            shared[:], fields[ROWS] = (
                (arguments, 1) if arguments.ndim == 1 else (arguments[0], len(arguments))
            )
            fields[STARTED] = start = clock()
            try:
                return function(arguments)
            finally:
                fields[STARTED] = 0
                seconds = clock() - start
                if seconds > self.limit:
                    raise TimedOut  # even if the function caught it, and made up a value
                if seconds > fields[LONGEST] and not self.stop_flag.reason:
                    fields[LONGEST] = seconds

        return watched

    def evaluate(self, function: UserFunction, points: Floats, nan_is_zero: bool) -> Floats:
        """Repeat a call that fails while a child process ends.

        A stop signal may reach that child first. The failure is then false, and must not be saved
        in the moment before the signal reaches this rank.
        """
        try:
            values = function(points, nan_is_zero)
        except ModelError:
            if not self._has_lost_a_child():
                raise
            failed, values = np.ones(len(points), bool), function.blank(len(points))
        else:
            if not self._has_lost_a_child():
                return values
            # NaN, -inf, or a whole number such as -1e30 that stands for it.
            first = function.values_in(values)
            failed = np.isnan(first) | ((first < 0) & (first == np.floor(first)))
        if failed.any() and not self._has_waited and os.getpid() == self._process:
            self._has_waited = True  # a lasting child, once dead, fails the second call too
            time.sleep(SIGNAL_DELAY)
        self.stop_flag.check()
        values[failed] = function(points[failed], nan_is_zero)
        return values

    def interruption(self) -> BaseException | None:
        """What to raise inside the call that is under way, if anything."""
        call, stop_flag, seconds = self.call, self.stop_flag, self.call.seconds
        if seconds > _PIECE_SECONDS and self._is_halted():
            stop_flag.set(Reason.ANOTHER_RANK)
        if seconds > call.late_after and time.monotonic() > call.fields[STOP_AT]:
            self._blame_call()
            stop_flag.set(Reason.TIME_LIMIT)
        if stop_flag.reason and min(seconds, stop_flag.age) > GRACE_SECONDS:
            # A call that was not late before the signal may only have lost its workers to it.
            late = LATE_FACTOR * call.fields[LONGEST] or LATE_SECONDS
            if seconds - stop_flag.age > late + SIGNAL_DELAY:
                self._blame_call()
            return Stopped(stop_flag.reason)
        return TimedOut() if seconds > self.limit else None

    def _blame_call(self) -> None:
        message = f"the model did not return {self.call.place()}. {HANG_ADVICE}"
        self.hang = self.hang or Hang(message, tuple(self._arguments.tolist()))

    def _has_lost_a_child(self) -> bool:
        before, self._children = self._children, _ended_children()
        return before != self._children


def _ended_children() -> object:
    """A value that changes whenever a child process ends, whether or not it is waited for."""
    unreaped = None
    with suppress(ChildProcessError):
        unreaped = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    return resource.getrusage(resource.RUSAGE_CHILDREN), unreaped
