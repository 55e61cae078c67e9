"""Progress on standard error: a bar on a terminal, and timed lines in a log."""

import shutil
import sys
import time
from collections.abc import Iterable
from datetime import datetime, timedelta

from ptmpi.record import Event, Outcome

_BAR_WIDTH = 20


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._redraws = sys.stderr.isatty()
        self._start = self._last = time.monotonic()
        self._phase = ""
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

    def update(self, outcome: Outcome, ess: float | None, budget: int | None) -> None:
        now = time.monotonic()
        # A log gets a line at each new phase, and ever fewer between: a week fills 2000 lines.
        pause = 0.1 if self._redraws else min(max(2, (now - self._start) / 10), 300)
        if not self._shown or (outcome.phase == self._phase and now - self._last < pause):
            return
        self._phase, self._last = outcome.phase, now
        text = _describe(outcome, ess, budget)
        if not self._redraws:
            self.say(text)
            return
        done = max(outcome.ess / ess if ess else 0, outcome.evaluations / budget if budget else 0)
        bar = ("#" * int(min(done, 1) * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
        line = f"[{bar}] {timedelta(seconds=round(now - self._start))} {text}"
        sys.stderr.write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")
        sys.stderr.flush()
        self._bar_is_open = True

    def close(self) -> None:
        if self._bar_is_open:
            self._bar_is_open = False
            sys.stderr.write("\r\x1b[K")


def _describe(outcome: Outcome, ess: float | None, budget: int | None) -> str:
    parts = [f"{outcome.evaluations:,}{f' of {budget:,}' if budget else ''} evaluations"]
    if outcome.phase == "sampling":
        parts.append(f"ESS {outcome.ess:,.0f}{f' of {ess:,.0f}' if ess else ''}")
    elif outcome.phase == "anneal" and outcome.history:
        parts.append(f"beta {outcome.history[-1].beta:.2g}")
    if len(outcome.modes) > 1:
        parts.append(f"{len(outcome.modes)} modes")
    if outcome.nan_count:
        parts.append(f"{outcome.nan_count:,} NaN")
    if outcome.timeout_count:
        parts.append(f"{outcome.timeout_count:,} timed out")
    return f"{outcome.phase}: {', '.join(parts)}"
