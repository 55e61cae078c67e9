"""One rank's calls of the model: timed, watched, and cut short when the job must stop."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.isolation import Isolation
from ptmpi.calls.supervisor import CallSupervisor
from ptmpi.calls.watchdog import LATE_FACTOR
from ptmpi.calls.watching import watched
from ptmpi.model import Evaluation, Model
from ptmpi.model.calls import supervised
from ptmpi.model.returns import STAND_IN, is_zero
from ptmpi.options import Options
from ptmpi.process.requeue import Hang, refuse_requeue
from ptmpi.process.signals import Poll, StopFlag, Stopped
from ptmpi.process.threads import one_thread
from ptmpi.store.snapshot import crash_path

PIECE_SECONDS = 0.1  # between looks at signals and messages
_VECTOR_ROWS = 256  # a vectorised call may have a large fixed cost, so it is never cut finer
_MOST_ZERO_VALUES = 16_384
_FAR_OUT = 6.0  # in latent space; zeros beyond this are mostly overflow


@dataclass
class WorkCounts:
    """Work done since it was last reported."""

    rows: int = 0
    likelihood: float = 0.0  # seconds
    stepping: float = 0.0
    longest_call: float = 0.0
    timeouts: int = 0
    hang: Hang | None = None
    zeros: Floats = field(default_factory=lambda: np.empty((0, 0)))  # latent, where L was zero

    def add(self, other: WorkCounts) -> None:
        self.rows += other.rows
        self.likelihood += other.likelihood
        self.stepping += other.stepping
        self.longest_call = max(self.longest_call, other.longest_call)
        self.timeouts += other.timeouts
        self.hang = max(filter(None, (self.hang, other.hang)), default=None)  # in any order
        if other.zeros.size:
            zeros = np.vstack([self.zeros, other.zeros]) if self.zeros.size else other.zeros
            self.zeros = zeros[:: 1 + zeros.size // _MOST_ZERO_VALUES]


class Evaluator:
    """Until `cleanup` closes, every call of the user's functions in this thread is supervised."""

    def __init__(
        self,
        model: Model,
        options: Options,
        stop_flag: StopFlag,
        cleanup: ExitStack,
        rank: int = 0,
        is_halted: Callable[[], bool] = lambda: False,
    ) -> None:
        self.model, self.nan_is_zero, self.stop_flag = model, options.nan_is_zero, stop_flag
        # Told how long a call may last, given those seen here or counted, before it is late.
        self.on_late_after: Callable[[float], None] = lambda seconds: None
        self.counts = WorkCounts()
        self.seconds_inside = 0.0  # of this rank alone
        self.fewest_rows = _VECTOR_ROWS if model.vectorized else 1
        self.seconds_per_row = PIECE_SECONDS  # until one is measured
        self._has_begun = False  # to sample, after the checks
        self._cleanup = cleanup

        names = ["" if name in model.fixed else name for name in model.signature.order]
        note = options.folder and crash_path(options.folder)
        call = cleanup.enter_context(watched(names, rank, note))
        self._supervisor = CallSupervisor(call, stop_flag, options.deadline(), is_halted)
        cleanup.enter_context(supervised(self._supervisor))
        cleanup.enter_context(stop_flag.polling(self._supervisor.interruption))
        self._threads = cleanup.enter_context(one_thread())

    def isolate(self, timeout: float, say: Callable[[str], None]) -> None:
        """From now on, call the likelihood in a child process."""
        isolation = Isolation(self.model, self._supervisor, timeout, say)
        self._cleanup.callback(isolation.close)
        self._cleanup.enter_context(supervised(isolation))

    def begin_run(self) -> None:
        """The checks are over. They are no part of the run, and may have loaded libraries."""
        self._threads.cover_new_libraries()
        self.take_counts()
        self._has_begun = True

    def rows_per_piece(self, seconds_per_row: float, seconds: float = PIECE_SECONDS) -> int:
        return max(self.fewest_rows, int(seconds / max(seconds_per_row, 1e-9)))

    def count(self, work: WorkCounts) -> None:
        """Add work, this rank's or another's, to what will be reported."""
        self.counts.add(work)
        self.on_late_after(LATE_FACTOR * work.longest_call)

    def take_counts(self) -> WorkCounts:
        counts, self.counts = self.counts, WorkCounts()
        counts.add(WorkCounts(timeouts=self._supervisor.timeouts, hang=self._supervisor.hang))
        self._supervisor.timeouts = 0
        return counts

    def evaluate(self, check: Poll, latent: Floats, nan_is_zero: bool = False) -> Evaluation:
        """Evaluate (n, dim) rows in pieces, calling `check` before each."""
        pieces: list[Evaluation] = []
        start = 0
        while start < len(latent) or not pieces:
            check()
            stop = start + self.rows_per_piece(self.seconds_per_row)
            pieces.append(self.call(latent[start:stop], nan_is_zero or self.nan_is_zero))
            start = stop
        return pieces[0] if len(pieces) == 1 else Evaluation.joined(pieces)

    def call(self, latent: Floats, nan_is_zero: bool) -> Evaluation:
        start, timeouts = time.monotonic(), self._supervisor.timeouts
        with self.inside_model():
            evaluation = self.model.evaluate(latent, nan_is_zero=nan_is_zero)
        seconds = time.monotonic() - start
        work, values = WorkCounts(len(latent), seconds, 0.0, seconds), evaluation.log_likelihood
        # Most calls meet no zero, and the search for them costs as much as a message.
        if values.min(initial=0) <= STAND_IN and self._supervisor.timeouts == timeouts:
            work.zeros = latent[is_zero(values) & (np.abs(latent) < _FAR_OUT).all(axis=1)]
        self.count(work)
        self.seconds_inside += seconds
        if len(latent):
            # A piece of cheap rows must not be followed by a huge one.
            self.seconds_per_row = max(seconds / len(latent), self.seconds_per_row / 8)
        return evaluation

    @contextmanager
    def inside_model(self) -> Iterator[None]:
        try:
            with self._threads.for_model(), self.stop_flag.interruptible():
                yield
        except Stopped as stop:
            if self._supervisor.hang and not self._has_begun:
                refuse_requeue(stop.reason, self._supervisor.hang)
            raise


@contextmanager
def supervised_alone(
    model: Model, options: Options, say: Callable[[str], None]
) -> Iterator[Evaluator]:
    """Outside a job: name a hang or a crash, and keep to `call_timeout`."""
    with ExitStack() as cleanup:
        evaluator = Evaluator(model, options, StopFlag(), cleanup)
        if options.call_timeout:
            evaluator.isolate(options.call_timeout, say)
        yield evaluator
