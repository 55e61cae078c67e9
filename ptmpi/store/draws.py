"""Give a snapshot the draws that go with it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ptmpi.record import Draws, Record
from ptmpi.store.snapshot import Snapshot, draws_path


def to_record(snapshot: Snapshot, folder: Path | None) -> Record:
    read_draws = partial(_read_draws, snapshot, folder)
    return Record(snapshot.job, snapshot.outcome, read_draws, snapshot.curves)


def _read_draws(snapshot: Snapshot, folder: Path | None) -> Iterator[Draws]:
    if folder is not None:
        from ptmpi.store import checksummed  # a run with no folder never imports h5py

        for number, checksum, _ in snapshot.draw_files[snapshot.kept_files].tolist():
            with checksummed.opened(draws_path(folder, number), checksum) as file:
                for name in sorted(file, key=int):
                    if int(name) >= snapshot.outcome.first_kept_round:
                        yield checksummed.read(file, name, Draws)
    yield from snapshot.draws
