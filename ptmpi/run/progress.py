"""Progress on standard error: a bar on a terminal, and timed lines in a log."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from ptmpi.phases.outcome import provisional
from ptmpi.phases.state import SamplerState
from ptmpi.problem import Problem
from ptmpi.record import BestFit, Event, Outcome
from ptmpi.run.progress_line import describe

_BAR_WIDTH = 20
_SECONDS_FOR_A_RATE = 1.0


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._redraws = sys.stderr.isatty()
        self._start = self._last = time.monotonic()
        self._phase = ""
        self._first: tuple[float, int] | None = None  # the time and the evaluations
        self._pause = 0.0
        self._best: BestFit | None = None
        self._bar_is_open = False

    def say(self, text: str) -> None:
        """A line that is printed even if progress is not."""
        self.close()
        sys.stderr.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}\n")
        sys.stderr.flush()

    def note(self, text: str) -> None:
        if self._shown:
            self.say(text)

    def note_events(self, events: Iterable[Event]) -> None:
        for each in events:
            self.note(
                f"entering {each.phase} after {each.evaluations:,} evaluations: {each.reason}"
            )

    def is_due(self, phase: str) -> bool:
        return self._shown and (phase != self._phase or time.monotonic() - self._last > self._pause)

    def update(self, problem: Problem, state: SamplerState | None, outcome: Outcome) -> None:
        now, settings = time.monotonic(), problem.settings
        since, before = self._first = self._first or (now, outcome.evaluations)
        rate = None
        if now - since > _SECONDS_FOR_A_RATE:
            rate = (outcome.evaluations - before) / (now - since)
        # The best fit has the highest posterior density, so its likelihood may fall.
        if (fit := outcome.best_fit) and (
            not self._best or fit.log_likelihood > self._best.log_likelihood
        ):
            self._best = fit
        so_far = provisional(problem, state) if state else None
        text = describe(replace(outcome, best_fit=self._best), so_far, settings, rate)
        self._phase, self._last = outcome.phase, time.monotonic()
        # A log gets a line at each new phase, and ever fewer between: a week fills 2000 lines.
        pause = 0.1 if self._redraws else min(max(2, (now - self._start) / 10), 300)
        self._pause = max(pause, 100 * (self._last - now))  # which keeps its cost to 1%
        if not self._redraws:
            self.say(text)
            return
        ess, budget = settings.ess, settings.max_evaluations
        done = max(outcome.ess / ess if ess else 0, outcome.evaluations / budget if budget else 0)
        bar = ("#" * int(min(done, 1) * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
        line = f"[{bar}] {timedelta(seconds=round(now - self._start))} {text}"
        lines = textwrap.wrap(line, max(shutil.get_terminal_size().columns - 1, _BAR_WIDTH + 2))
        # The cursor goes back to the bar's start, so that no redraw erases what the model prints.
        back = "\x1b[A" * (len(lines) - 1)
        sys.stderr.write("\r" + "\x1b[K\n".join(lines) + f"\x1b[J{back}\r")
        sys.stderr.flush()
        self._bar_is_open = True

    def close(self) -> None:
        if self._bar_is_open:
            self._bar_is_open = False
            sys.stderr.write("\r\x1b[J")
