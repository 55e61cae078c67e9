"""One rank's calls of the model: timed, watched, and cut short when the job must stop."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model import Evaluation, Model
from ptmpi.parallel.signals import Alarm
from ptmpi.parallel.team import Channel, Check, Team
from ptmpi.parallel.threads import ModelThreads

PIECE_SECONDS = 0.1  # between looks at signals and messages
_VECTOR_ROWS = 256  # a vectorised call may have a large fixed cost, so it is never cut finer


@dataclass
class Tally:
    """Work done since it was last reported."""

    rows: int = 0
    likelihood: float = 0.0  # seconds
    stepping: float = 0.0
    longest_call: float = 0.0

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.likelihood += other.likelihood
        self.stepping += other.stepping
        self.longest_call = max(self.longest_call, other.longest_call)


class Caller:
    def __init__(self, model: Model, nan_is_zero: bool, team: Team, alarm: Alarm) -> None:
        self.model, self.nan_is_zero = model, nan_is_zero
        self.threads: ModelThreads = nullcontext
        self.tally = Tally()
        self.seconds_inside = 0.0  # of this rank alone
        self.fewest_rows = _VECTOR_ROWS if model.vectorized else 1
        self.seconds_per_row = PIECE_SECONDS  # until one is measured
        self._team, self._alarm = team, alarm
        self._entered: float | None = None

    def rows_per_piece(self, seconds_per_row: float, seconds: float = PIECE_SECONDS) -> int:
        return max(self.fewest_rows, int(seconds / max(seconds_per_row, 1e-9)))

    def count(self, work: Tally) -> None:
        """Add work, this rank's or a delegate's, to what will be reported."""
        self.tally.add(work)
        # A rank is late only when it takes far longer than any call that did return.
        self._team.patience = max(self._team.patience, 3 * work.longest_call)

    def take_tally(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        return tally

    def evaluate(self, check: Check, latent: Floats) -> Evaluation:
        """Evaluate (n, dim) rows in pieces, calling `check` before each."""
        pieces: list[Evaluation] = []
        start = 0
        while start < len(latent) or not pieces:
            check()
            stop = start + self.rows_per_piece(self.seconds_per_row)
            pieces.append(self.call(latent[start:stop], self.nan_is_zero))
            start = stop
        if len(pieces) == 1:
            return pieces[0]
        return Evaluation(
            points=np.concatenate([piece.points for piece in pieces]),
            log_likelihood=np.concatenate([piece.log_likelihood for piece in pieces]),
            calls=sum(piece.calls for piece in pieces),
            nans=sum(piece.nans for piece in pieces),
        )

    def call(self, latent: Floats, nan_is_zero: bool) -> Evaluation:
        start = time.monotonic()
        with self.inside_model():
            evaluation = self.model.evaluate(latent, nan_is_zero=nan_is_zero)
        seconds = time.monotonic() - start
        self.count(Tally(len(latent), seconds, 0.0, seconds))
        self.seconds_inside += seconds
        if len(latent):
            # A piece of cheap rows must not be followed by a huge one.
            self.seconds_per_row = max(seconds / len(latent), self.seconds_per_row / 8)
        return evaluation

    @contextmanager
    def inside_model(self) -> Iterator[None]:
        with self.threads(), self._alarm.interruptible():
            self._entered = time.monotonic()
            try:
                yield
            finally:
                self._entered = None

    @contextmanager
    def watched(self, say: Callable[[str], None]) -> Iterator[None]:
        """While this rank is inside the model, a thread hears halts and reports a long stay."""
        finished = threading.Event()

        def watch() -> None:
            reported, limit = None, 0.0
            while not finished.wait(0.25):
                if (entered := self._entered) is None:
                    continue
                seconds = time.monotonic() - entered
                if seconds > 2 * PIECE_SECONDS and self._team.is_knocking(Channel.HALT):
                    self._alarm.ring("another rank")
                if seconds > (limit if entered == reported else self._team.patience):
                    reported, limit = entered, 3 * seconds
                    say(
                        f"rank {self._team.rank} on {socket.gethostname()} has been inside "
                        f"the model for {seconds:.0f} s without returning"
                    )

        thread = threading.Thread(target=watch, name="ptmpi-watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
