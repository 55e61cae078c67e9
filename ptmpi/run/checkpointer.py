"""Hold the draws until they are saved, decide when a save is due, and make it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ptmpi.executor import Executor
from ptmpi.phases.restart import to_restart
from ptmpi.phases.state import SamplerState
from ptmpi.process.memory import memory_limit
from ptmpi.record import Check, Curve, Draws, ModelFingerprint, Outcome
from ptmpi.run.progress import Progress
from ptmpi.run.resuming import OpenedJob
from ptmpi.store.snapshot import Save, Snapshot, less_ess, size_of

if TYPE_CHECKING:
    from ptmpi.store.checksummed import Delegated


UNSAVED_BYTES = 16 << 20  # of draws; more brings the next save forward, which keeps memory flat
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 10.0, 300.0  # seconds, unless the user sets one


class Checkpointer:
    def __init__(
        self, opened: OpenedJob, interval: float | None, executor: Executor, progress: Progress
    ) -> None:
        self.folder = opened.folder
        self.snapshot = self._latest = opened.snapshot  # as readers see it, and as it is
        self._opened, self._earlier = opened, opened.earlier
        self._interval, self._executor, self._progress = interval, executor, progress
        self._unsaved: list[Draws] = []
        self._unsaved_bytes = 0
        self._start = self._saved_at = time.monotonic()
        self._save_seconds = 0.0
        self._memory = memory_limit()
        self._parallel_has_failed = False
        # An engine that has continued from a restart knows only the events since.
        stored, state = self.snapshot.outcome.events, opened.state
        known = state.outcome.events if state else ()
        self._older_events = stored[: len(stored) - len(known)]

    def add(self, draws: Draws, first_kept_round: int) -> None:
        if self._unsaved and self._unsaved[0].round < first_kept_round:
            self._unsaved = [each for each in self._unsaved if each.round >= first_kept_round]
            self._unsaved_bytes = size_of(self._unsaved)
        self._unsaved.append(draws)
        self._unsaved_bytes += size_of([draws])

    def is_full(self) -> bool:
        """With no folder, draws stay in memory, and a result needs room to join them."""
        return self.folder is None and self._unsaved_bytes > self._memory / 3

    def is_due(self) -> bool:
        if self.folder is None:
            return False
        now, interval = time.monotonic(), self._interval
        if interval is None:
            wanted = max(_SHORTEST_INTERVAL, (now - self._start) / 4, 100 * self._save_seconds)
            interval = min(wanted, _LONGEST_INTERVAL)
        return now - self._saved_at >= interval or self._unsaved_bytes > UNSAVED_BYTES

    def save(
        self,
        outcome: Outcome,
        provisional: Draws | None,
        curves: tuple[Curve, ...],
        fingerprint: ModelFingerprint | None,
        state: SamplerState | None,
        cache: dict[str, object],
    ) -> None:
        start, folder, latest = time.monotonic(), self.folder, self._latest
        self._unsaved = [each for each in self._unsaved if each.round >= outcome.first_kept_round]
        write = partial(self._write, state, outcome.status in ("stopped", "failed"))
        if folder is not None and self._unsaved:
            row = write(partial(folder.add_draws, self._unsaved))
            files = np.vstack([latest.draw_files, row])
            sizes = np.append(latest.draw_bytes, size_of(self._unsaved))
            latest, self._unsaved = replace(latest, draw_files=files, draw_bytes=sizes), []
        self._unsaved_bytes = 0
        if latest.lost_round >= outcome.first_kept_round:
            outcome = less_ess(outcome, latest.lost_ess, latest.job)
        else:
            latest = replace(latest, lost_ess=0.0)
        draws = (*self._unsaved, *([] if provisional is None else [provisional]))
        outcome = replace(outcome, events=self._older_events + outcome.events)
        self._latest = latest = replace(latest, outcome=outcome, draws=draws, curves=curves)
        if self._earlier is not None and _replaces(outcome, self._earlier.outcome):
            self._earlier = None
        save = Save(latest) if self._earlier is None else Save(_held(self._earlier, latest), latest)
        if folder is not None:
            save = replace(
                save,
                fingerprint=fingerprint,
                restart=self._opened.restart if state is None else to_restart(state),
                cache={"run": state, **cache},
            )
            write(partial(folder.add_state, save.sections(self._opened.key)))
        self.snapshot, self._saved_at = save.snapshot, time.monotonic()
        self._save_seconds = self._saved_at - start

    def _write[T](
        self,
        state: SamplerState | None,
        is_cut_short: bool,
        write: Callable[[Delegated | None], T],
    ) -> T:
        """With the ranks, if they can. The save of a job that is cut short sends no message."""
        may_try = not (is_cut_short or self._parallel_has_failed)
        if may_try and (delegated := self._executor.delegated(state)):
            try:
                return write(delegated)
            except Exception as error:
                self._parallel_has_failed = True
                self._progress.say(f"parallel HDF5 failed, so rank 0 saves alone: {error}")
        return write(None)


def _replaces(new: Outcome, old: Outcome) -> bool:
    """Whether a continued run is now worth as much as the result that it started from."""
    if new.status == "converged" or old.best_fit is None:
        return True
    has_caught_up = new.best_fit is not None and new.ess >= old.ess
    return has_caught_up and (not old.converged or (new.status == "unconverged" and new.ess > 0))


def _held(earlier: Snapshot, latest: Snapshot) -> Snapshot:
    """The earlier result, with the status, the counters and the settings of the job as it is."""
    new = latest.outcome
    finding = "These are the earlier draws, which the continued run has yet to replace."
    outcome = replace(
        earlier.outcome.with_check(Check("continuation", None, finding)),
        status=new.status,
        evaluations=new.evaluations,
        effort=new.effort,
        failure=new.failure,
    )
    job = replace(latest.job, guess=earlier.job.guess)
    return replace(earlier, job=job, outcome=outcome, identity=latest.identity)
