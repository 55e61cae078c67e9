"""Find the newest save that is intact. Reading takes no lock and writes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ptmpi.errors import InputError, StorageError
from ptmpi.record import Job, Record
from ptmpi.storage import sealed
from ptmpi.storage.crash import read_crash
from ptmpi.storage.lock import is_abandoned
from ptmpi.storage.snapshot import Snapshot, draws_path, state_numbers, state_path

Say = Callable[[str], None]


def read_record(folder: Path, say: Say) -> Record:
    abandoned = is_abandoned(folder)  # asked first, lest the job end while we read
    snapshot: Snapshot = read_newest(folder, {}, say)["snapshot"]
    if crash := read_crash(folder):
        outcome = replace(snapshot.outcome, status="failed", failure=crash)
        snapshot = replace(snapshot, outcome=outcome)
    if abandoned and snapshot.outcome.status == "running":
        snapshot = replace(snapshot, outcome=replace(snapshot.outcome, status="stopped"))
    return snapshot.record(folder)


def read_job(folder: Path) -> Job:
    """What was asked for. Damage is left for the reader of the state to mention."""
    snapshot: Snapshot = read_newest(folder, {}, lambda text: None)["snapshot"]
    return snapshot.job


def read_newest(folder: Path, hints: Mapping[str, Any], say: Say) -> dict[str, Any]:
    """The snapshot, and the sections named in `hints`, of the newest save that is all there."""

    @cache
    def fault_in_draws(number: int, checksum: int) -> str:
        try:
            with sealed.verified(draws_path(folder, number), checksum):
                return ""
        except sealed.DamagedError as error:
            return str(error)

    faults: dict[str, None] = {}
    tried: set[int] = set()
    # The folder is listed afresh each time, since a running job prunes old states.
    while untried := [number for number in state_numbers(folder) if number not in tried]:
        tried.add(untried[0])
        path = state_path(folder, untried[0])
        try:
            sections = _read_state(path, {"snapshot": Snapshot, **hints})
        except sealed.DamagedError as error:
            faults |= {str(error): None} if path.exists() else {}
            continue
        files = sections["snapshot"].draw_files[:, :2].tolist()
        if fault := next(filter(None, (fault_in_draws(*file) for file in files)), ""):
            faults[fault] = None
            continue
        if faults:
            evaluations = sections["snapshot"].outcome.evaluations
            say(
                f"{', '.join(faults)}: falling back to the earlier save "
                f"{path.name}, made after {evaluations:,} evaluations"
            )
        return sections
    if faults:
        raise StorageError(f"no save in {folder} is intact: {', '.join(faults)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"no folder {folder}")
    raise InputError(f"{folder} holds no ptmpi run")


def _read_state(path: Path, hints: Mapping[str, Any]) -> dict[str, Any]:
    with sealed.opened(path) as file:
        try:
            return {name: sealed.read(file, name, hint) for name, hint in hints.items()}
        except (KeyError, TypeError, ValueError) as error:
            raise StorageError(
                f"{path} was written by another version of ptmpi, which is needed to continue it"
            ) from error
