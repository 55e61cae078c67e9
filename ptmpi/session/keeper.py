"""Hold the draws until they are saved, decide when a save is due, and make it."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ptmpi.engine import Run
from ptmpi.record import Curve, Draws, Outcome
from ptmpi.session.crew import Crew
from ptmpi.session.journal import PackedJournal
from ptmpi.session.limits import memory_limit
from ptmpi.session.progress import Progress
from ptmpi.storage.snapshot import Snapshot

if TYPE_CHECKING:
    from ptmpi.storage.folder import Folder

UNSAVED_BYTES = 16 << 20  # of draws; more brings the next save forward, which keeps memory flat
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 10.0, 300.0  # seconds, unless the user sets one
_GRID_FIELDS = ("latent", "points", "log_likelihood")


class Keeper:
    def __init__(
        self,
        folder: "Folder | None",
        snapshot: Snapshot,
        interval: float | None,
        crew: Crew,
        progress: Progress,
    ) -> None:
        self.snapshot = snapshot  # the newest one
        self.folder, self._interval, self._crew, self._progress = folder, interval, crew, progress
        self._unsaved: list[Draws] = []
        self._unsaved_bytes = 0
        self._draw_files = snapshot.draw_files
        self._start = self._saved_at = time.monotonic()
        self._cost = 0.0
        self._memory = memory_limit()
        self._in_parallel = folder is not None and crew.team.size > 1 and _has_parallel_hdf5()

    def add(self, draws: Draws, first_kept_round: int) -> None:
        if self._unsaved and self._unsaved[0].round < first_kept_round:
            self._unsaved = [each for each in self._unsaved if each.round >= first_kept_round]
            self._unsaved_bytes = sum(map(_size, self._unsaved))
        self._unsaved.append(draws)
        self._unsaved_bytes += _size(draws)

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
        run: Run | None,
        journal: PackedJournal | None,
    ) -> None:
        start, folder = time.monotonic(), self.folder
        self._unsaved = [each for each in self._unsaved if each.round >= outcome.first_kept_round]
        if folder is not None and self._unsaved:
            self._draw_files = np.vstack([self._draw_files, folder.add_draws(self._unsaved)])
            self._unsaved = []
        self._unsaved_bytes = 0
        draws = (*self._unsaved, *([] if provisional is None else [provisional]))
        snapshot = replace(
            self.snapshot, outcome=outcome, draw_files=self._draw_files, draws=draws, curves=curves
        )
        if folder is not None:
            self._write_state(folder, {"snapshot": snapshot, "journal": journal}, run)
        self.snapshot, self._saved_at = snapshot, time.monotonic()
        self._cost = self._saved_at - start

    def _write_state(self, folder: "Folder", sections: dict[str, object], run: Run | None) -> None:
        # Parallel HDF5 needs every rank, so rank 0 writes alone while some are busy or lost.
        if self._in_parallel and run is not None and not self._crew.delegates.owed:
            blank = {name: np.zeros_like(getattr(run.grid, name)) for name in _GRID_FIELDS}
            hollow = replace(run, grid=replace(run.grid, **blank))
            try:
                return folder.add_state({**sections, "run": hollow}, partial(self._fill, run))
            except Exception as error:
                self._in_parallel = False
                self._progress.say(f"parallel HDF5 failed, so rank 0 saves alone: {error}")
        return folder.add_state({**sections, "run": run})

    def _fill(self, run: Run, path: Path) -> None:
        from ptmpi.storage.blocks import holds

        arrays = {f"run/grid.{name}": getattr(run.grid, name) for name in _GRID_FIELDS}
        self._crew.write_blocks(run, arrays, path)
        if not holds(path, arrays):
            raise RuntimeError("the blocks that other ranks wrote did not all reach the file")


def _size(draws: Draws) -> int:
    return sum(getattr(array, "nbytes", 0) for array in vars(draws).values())


def _has_parallel_hdf5() -> bool:
    from ptmpi.storage.blocks import is_parallel

    return is_parallel()
