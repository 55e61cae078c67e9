"""Call the likelihood in a child process, to pass a hang or to find the point of a crash."""

import multiprocessing
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.calls.child import Child, CrashError
from ptmpi.calls.supervisor import SIGNAL_DELAY, CallSupervisor, TimedOut
from ptmpi.calls.watchdog import ARGUMENTS, ROWS, STARTED
from ptmpi.errors import ModelError
from ptmpi.model import Model
from ptmpi.model.calls import Function, Supervisor, UserFunction, supervised

# Extra seconds for the first call in a process, which may compile or load something.
_FIRST_TRIES, _WARM_UP = (0.0, 1.0, 3.0, 9.0), 60.0
_SUSPENDED = 0.5  # seconds between two polls, which show that the job was not running
_DRAWS = 200  # in search of a few points that the constraints allow
_IN_PLACE = (
    "the likelihood cannot run in a forked process, so it runs in the rank itself, where "
    "call_timeout cannot end a call that is stuck in compiled code"
)


class Isolation(Supervisor):
    """Passes all but the likelihood on to `direct`. `timeout` may be infinite."""

    def __init__(
        self, model: Model, direct: CallSupervisor, timeout: float, say: Callable[[str], None]
    ) -> None:
        self._model, self._direct, self._timeout, self._say = model, direct, timeout, say
        self._child: Child | None = None
        self._may_fork: bool | None = None  # until it has been tried
        self._good_point: Floats | None = None  # (1, dim), where a call has returned
        self._needs_warm_up = self._has_named_a_point = False

    def watch(self, function: Function) -> Function:
        return self._direct.watch(function)

    def evaluate(self, function: UserFunction, points: Floats, nan_is_zero: bool) -> Floats:
        if function is not self._model.likelihood:
            return self._direct.evaluate(function, points, nan_is_zero)
        if self._may_fork is None:
            self._choose_process(function)
        values, parts = function.blank(len(points)), [np.arange(len(points))]
        while parts:
            if not len(rows := parts.pop()):
                continue
            self._warm_up(function)
            try:
                values[rows] = self._try(function, points[rows], nan_is_zero, self._timeout)
            except (TimedOut, CrashError) as error:
                if (lost := self._lost_rows(function, points[rows])).any():
                    self._count(function.signature.describe(points[rows[lost][0]]), error)
                    parts += np.split(rows[~lost], [lost.argmax()])
                else:
                    parts += np.array_split(rows, 2)
        return values

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None
            self._direct.call.fields[STARTED] = 0

    def _choose_process(self, function: UserFunction) -> None:
        """A fork has none of the threads that a model may rely on, such as JAX's or a `Pool`'s."""
        forked = () if multiprocessing.active_children() else _FIRST_TRIES
        tries = [*((True, extra) for extra in forked), (False, _WARM_UP)]
        limit = self._timeout if self._timeout < np.inf else self._direct.call.late_after
        for point, (may_fork, extra) in zip(allowed_draws(self._model)[1], tries, strict=False):
            self._may_fork = may_fork
            with suppress(TimedOut, CrashError):
                self._try(function, point[None], True, limit + extra)
                self._good_point, self._needs_warm_up = point[None], False
                break
        else:
            self._may_fork = bool(forked)
        if not self._may_fork:
            self._say(_IN_PLACE)

    def _try(
        self, function: UserFunction, points: Floats, nan_is_zero: bool, limit: float
    ) -> Floats:
        direct, checked_at = self._direct, time.monotonic()

        def check() -> None:
            nonlocal limit, checked_at
            direct.stop_flag.check()
            gap, checked_at = time.monotonic() - checked_at, time.monotonic()
            limit += gap if gap > _SUSPENDED else 0.0
            if direct.call.seconds > limit and self._child is not None:
                with self._child.paused():  # lest the next call start, and get the blame
                    if direct.call.seconds > limit:
                        self.close()
                        raise TimedOut

        try:
            if not self._may_fork:
                direct.limit = limit
                return direct.evaluate(function, points, nan_is_zero)
            if self._child is None:
                self._child = Child(lambda *arguments: direct.evaluate(function, *arguments))
            values: Floats = self._child.call(check, points, nan_is_zero)
        except BaseException:
            self.close()
            self._needs_warm_up = True
            raise
        finally:
            direct.limit = np.inf
        return values

    def _warm_up(self, function: UserFunction) -> None:
        """It also shows that the model still works: a solver that it talks to may still hang."""
        while self._needs_warm_up and self._good_point is not None:
            try:
                self._try(function, self._good_point, True, self._timeout + _WARM_UP)
                self._needs_warm_up = False
            except TimedOut, CrashError:
                if not self._may_fork:
                    raise ModelError(
                        "since a call was ended, the log-likelihood no longer returns at "
                        f"{function.signature.describe(self._good_point[0])}, where it did before"
                    ) from None
                self._may_fork = False  # the rank may have started threads since the last fork
                self._say(_IN_PLACE)

    def _lost_rows(self, function: UserFunction, points: Floats) -> Bools:
        """Marks the point of the call that was lost, or none if that call had a batch."""
        fields = self._direct.call.fields
        if len(points) == 1 or fields[ROWS] > 1:
            return np.full(len(points), len(points) == 1)
        same: Bools = (function.signature.arguments(points) == fields[ARGUMENTS:].tolist()).all(1)
        return same

    def _count(self, place: str, error: BaseException) -> None:
        if isinstance(error, CrashError):
            time.sleep(SIGNAL_DELAY)  # in case a stop signal is to blame
            raise ModelError(f"the log-likelihood crashed ({error}) at {place}") from None
        self._direct.timeouts += 1
        if not self._has_named_a_point:
            self._has_named_a_point = True
            self._say(f"a call timed out at {place}. Such calls count as zero likelihood")


def allowed_draws(model: Model) -> tuple[Floats, Floats]:
    """Prior draws that reach the likelihood, which is not called: latent, and as points."""

    class Flat(Supervisor):
        def evaluate(self, function: UserFunction, points: Floats, nan_is_zero: bool) -> Floats:
            zeros = np.zeros((len(points), *function.shape))
            return zeros if function is model.likelihood else function(points, nan_is_zero)

    latent = model.relabel(model.space.draw(np.random.default_rng(1), _DRAWS))
    with supervised(Flat()):
        found = model.evaluate(latent, nan_is_zero=True)
    allowed = np.isfinite(found.log_likelihood)
    return latent[allowed], found.points[allowed]
