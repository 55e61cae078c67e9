"""What one save tells a reader, and the draws that go with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ptmpi.arrays import Ints
from ptmpi.record import Curve, Draws, Job, Outcome, Record


@dataclass(frozen=True)
class Snapshot:
    job: Job
    outcome: Outcome
    draw_files: Ints  # (files, 3): each one's number, checksum and last round
    draws: tuple[Draws, ...] = ()  # those in no draws file, which come last
    curves: tuple[Curve, ...] = ()
    identity: dict[str, Any] = field(default_factory=dict)  # what a resumed job must share

    def record(self, folder: Path | None) -> Record:
        return Record(self.job, self.outcome, partial(self._read_draws, folder), self.curves)

    def _read_draws(self, folder: Path | None) -> Iterator[Draws]:
        if folder is not None:
            from ptmpi.storage import sealed

            first = self.outcome.first_kept_round
            for number, checksum, _ in self.draw_files[self.draw_files[:, 2] >= first].tolist():
                with sealed.opened(draws_path(folder, number), checksum) as file:
                    for name in sorted(file, key=int):
                        if int(name) >= first:
                            yield sealed.read(file, name, Draws)
        yield from self.draws


def draws_path(folder: Path, number: int) -> Path:
    return folder / f"draws-{number:06d}.h5"


def state_path(folder: Path, number: int) -> Path:
    return folder / f"state-{number:06d}.h5"


def state_numbers(folder: Path) -> list[int]:
    """Newest first."""
    stems = (path.stem.removeprefix("state-") for path in folder.glob("state-*.h5"))
    return sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)
