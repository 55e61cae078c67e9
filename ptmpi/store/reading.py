"""Find the newest save that is intact. Reading takes no lock and writes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ptmpi.errors import InputError, StorageError
from ptmpi.record import ModelFingerprint, Record, Restart
from ptmpi.store import checksummed, format_1
from ptmpi.store.draws import to_record
from ptmpi.store.lock import is_abandoned
from ptmpi.store.selection import read_selection
from ptmpi.store.snapshot import Save, Snapshot, draws_path, read_crash, state_numbers, state_path

Say = Callable[[str], None]


def read_record(folder: Path, say: Say) -> Record:
    abandoned = is_abandoned(folder)  # asked first, lest the job end while we read
    snapshot = read_snapshot(folder, say)
    if crash := read_crash(folder):
        outcome = replace(snapshot.outcome, failure=crash)
        if outcome.status in ("running", "stopped"):  # a verdict already reached still holds
            outcome = replace(outcome, status="failed")
        snapshot = replace(snapshot, outcome=outcome)
    if abandoned and snapshot.outcome.status == "running":
        snapshot = replace(snapshot, outcome=replace(snapshot.outcome, status="stopped"))
    return to_record(snapshot, folder)


def read_snapshot(folder: Path, say: Say | None = None) -> Snapshot:
    """With no `say`, the draws files are not checked, and damage is not mentioned."""
    return _read_newest(folder, lambda file: Save(_snapshot(folder, file)), say).snapshot


def read_save(folder: Path, key: str, hints: Mapping[str, Any], say: Say) -> Save:
    """Every layer. The cache is the sections named in `hints`, if it was stored under `key`."""

    def read(file: h5py.File) -> Save:
        snapshot, section = _snapshot(folder, file), partial(checksummed.read, file)
        if file.attrs["format_version"] == 1:
            return Save(snapshot, None, format_1.fingerprint(file), format_1.restart(file))
        cache = {}
        if section("cache_key", str) == key:
            cache = {
                name: section(name, hint) if name in file else None for name, hint in hints.items()
            }
        return Save(
            snapshot,
            section("successor", Snapshot | None),
            section("fingerprint", ModelFingerprint | None),
            section("restart", Restart | None),
            cache,
        )

    return _read_newest(folder, read, say)


def _snapshot(folder: Path, file: h5py.File) -> Snapshot:
    snapshot: Snapshot = checksummed.read(file, "snapshot", Snapshot)
    return format_1.completed(snapshot, folder) if file.attrs["format_version"] == 1 else snapshot


def _read_newest(folder: Path, read: Callable[[h5py.File], Save], say: Say | None) -> Save:
    faults: list[str] = []
    tried: set[int] = set()
    # The folder is listed afresh each time, since a running job prunes old states.
    while untried := [number for number in state_numbers(folder) if number not in tried]:
        tried.add(number := untried[0])
        path = state_path(folder, number)
        try:
            with checksummed.opened(path) as file:
                save = read(file)
        except checksummed.DamagedError as error:
            faults += [str(error)] * path.exists()
            continue
        if say is None:
            return save
        lost = _lost_draws(folder, save)
        # The save just before costs little to return to, and goes on to the same bits.
        if number in lost and number - 1 in untried and number > 1 and not faults:
            faults.append(lost[number])
            continue
        if faults:
            say(
                f"{', '.join(faults)}: falling back to the earlier save "
                f"{path.name}, made after {save.snapshot.outcome.evaluations:,} evaluations"
            )
        if lost:
            say(f"{', '.join(lost.values())}: only those draws are lost")
        successor = save.successor and _without(save.successor, list(lost))
        return replace(save, snapshot=_without(save.snapshot, list(lost)), successor=successor)
    if faults:
        raise StorageError(f"no save in {folder} is intact: {', '.join(faults)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"no folder {folder}")
    if (selection := read_selection(folder)) and (runs := selection.runs(folder)):
        raise InputError(f"{folder} holds the runs of select: name one, as in {min(runs.values())}")
    raise InputError(f"{folder} holds no ptmpi run")


def _lost_draws(folder: Path, save: Save) -> dict[int, str]:
    """What is wrong with each file of kept draws that cannot be read, by its number."""
    lost = {}
    for snapshot in filter(None, (save.snapshot, save.successor)):
        for number, checksum, _ in snapshot.draw_files[snapshot.kept_files].tolist():
            try:
                with checksummed.verified(draws_path(folder, number), checksum):
                    pass
            except checksummed.DamagedError as error:
                lost[number] = str(error)
    return lost


def _without(snapshot: Snapshot, numbers: list[int]) -> Snapshot:
    lost = np.isin(snapshot.draw_files[:, 0], numbers)
    return snapshot.without_files(lost) if lost.any() else snapshot
