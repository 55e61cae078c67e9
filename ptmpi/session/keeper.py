"""Hold the draws until they are saved, decide when a save is due, and make it."""

import time
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.phases.restart import to_restart
from ptmpi.phases.state import SamplerState
from ptmpi.record import Check, Curve, Draws, Event, Outcome
from ptmpi.session.crew import Crew
from ptmpi.session.identity.fingerprinter import Fingerprinter
from ptmpi.session.journal import PackedJournal
from ptmpi.session.limits import memory_limit
from ptmpi.session.opening import Opening
from ptmpi.session.progress import Progress
from ptmpi.storage.snapshot import Save, Snapshot, less_ess, size_of

if TYPE_CHECKING:
    from ptmpi.storage.folder import Folder

UNSAVED_BYTES = 16 << 20  # of draws; more brings the next save forward, which keeps memory flat
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 10.0, 300.0  # seconds, unless the user sets one
_WALKER_FIELDS = ("latent", "points", "log_likelihood")


class Keeper:
    def __init__(
        self,
        opening: Opening,
        interval: float | None,
        crew: Crew,
        progress: Progress,
        fingerprinter: Fingerprinter,
    ) -> None:
        self.folder = folder = opening.folder
        self._fingerprinter = fingerprinter
        self.snapshot = self._latest = opening.snapshot  # as readers see it, and as it is
        self._opening, self._earlier = opening, opening.earlier
        self._interval, self._crew, self._progress = interval, crew, progress
        self._unsaved: list[Draws] = []
        self._unsaved_bytes = 0
        self._start = self._saved_at = time.monotonic()
        self._cost = 0.0
        self._memory = memory_limit()
        self._in_parallel = folder is not None and crew.team.size > 1 and _has_parallel_hdf5()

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
            wanted = max(_SHORTEST_INTERVAL, (now - self._start) / 4, 100 * self._cost)
            interval = min(wanted, _LONGEST_INTERVAL)
        return now - self._saved_at >= interval or self._unsaved_bytes > UNSAVED_BYTES

    def save(
        self,
        outcome: Outcome,
        provisional: Draws | None,
        curves: tuple[Curve, ...],
        run: SamplerState | None,
        journal: PackedJournal | None,
    ) -> None:
        start, folder, latest = time.monotonic(), self.folder, self._latest
        self._unsaved = [each for each in self._unsaved if each.round >= outcome.first_kept_round]
        if folder is not None and self._unsaved:
            files = np.vstack([latest.draw_files, folder.add_draws(self._unsaved)])
            sizes = np.append(latest.draw_bytes, size_of(self._unsaved))
            latest, self._unsaved = replace(latest, draw_files=files, draw_bytes=sizes), []
        self._unsaved_bytes = 0
        if latest.lost_round >= outcome.first_kept_round:
            outcome = less_ess(outcome, latest.lost_ess, latest.job)
        else:
            latest = replace(latest, lost_ess=0.0)
        draws = (*self._unsaved, *([] if provisional is None else [provisional]))
        outcome = replace(outcome, events=joined_events(latest.outcome.events, outcome.events))
        self._latest = latest = replace(latest, outcome=outcome, draws=draws, curves=curves)
        if self._earlier is not None and _replaces(outcome, self._earlier.outcome):
            self._earlier = None
        save = Save(latest) if self._earlier is None else Save(_held(self._earlier, latest), latest)
        if folder is not None:
            save = replace(
                save,
                fingerprint=self._fingerprinter.fingerprint,
                restart=self._opening.restart if run is None else to_restart(run),
                cache={"run": run, "journal": journal},
            )
            self._write_state(folder, save, run)
        self.snapshot, self._saved_at = save.snapshot, time.monotonic()
        self._cost = self._saved_at - start

    def _write_state(self, folder: "Folder", save: Save, run: SamplerState | None) -> None:
        sections, restart = save.sections(self._opening.key), save.restart
        # Parallel HDF5 needs every rank, so rank 0 writes alone while some are busy or lost.
        is_possible = self._in_parallel and not self._crew.delegates.owed
        # The ranks' blocks are those of the walkers now stepping, which a restart may not hold.
        if is_possible and run and restart and restart.latent.shape == run.walkers.latent.shape:
            arrays = {name: getattr(restart, name) for name in _WALKER_FIELDS}
            blank: dict[str, Any] = {name: np.zeros_like(array) for name, array in arrays.items()}
            hollow = sections | {"restart": replace(restart, **blank)}
            try:
                return folder.add_state(hollow, partial(self._fill, run, arrays))
            except Exception as error:
                self._in_parallel = False
                self._progress.say(f"parallel HDF5 failed, so rank 0 saves alone: {error}")
        return folder.add_state(sections)

    def _fill(self, run: SamplerState, walkers: dict[str, Floats], path: Path) -> None:
        from ptmpi.storage.blocks import holds

        arrays = {f"restart/{name}": array for name, array in walkers.items()}
        self._crew.write_blocks(run, arrays, path)
        if not holds(path, arrays):
            raise RuntimeError("the blocks that other ranks wrote did not all reach the file")


def joined_events(stored: tuple[Event, ...], new: tuple[Event, ...]) -> tuple[Event, ...]:
    """An engine that has continued from a restart knows only the events since."""
    older = takewhile(
        lambda each: each != new[0] and each.evaluations <= new[0].evaluations, stored
    )
    return (*older, *new) if new else stored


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


def _has_parallel_hdf5() -> bool:
    from ptmpi.storage.blocks import is_parallel

    return is_parallel()
