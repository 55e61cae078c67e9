"""What one save tells a reader, and the names of its files."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.arrays import Bools, Ints
from ptmpi.errors import InputError
from ptmpi.record import Check, Curve, Draws, Job, ModelFingerprint, Outcome, Restart


@dataclass(frozen=True)
class Snapshot:
    job: Job
    outcome: Outcome
    # (files, 3): each one's number, checksum and last round
    draw_files: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    draws: tuple[Draws, ...] = ()  # those in no draws file, which come last
    curves: tuple[Curve, ...] = ()
    identity: dict[str, Any] = field(default_factory=dict)  # the user's choices for the chain
    draw_bytes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # (files,)
    lost_ess: float = 0.0  # of draws whose files are gone; `outcome` is already without it
    lost_round: int = -1  # the last of those draws

    @property
    def is_from_format_1(self) -> bool:
        """Whether that format's engine made the draws. It alone recorded no guesses."""
        return self.job.guess is None

    @property
    def kept_files(self) -> Bools:
        """Which draws files hold more than warm-up."""
        return np.asarray(self.draw_files[:, 2] >= self.outcome.first_kept_round)

    def without_files(self, lost: Bools) -> Snapshot:
        """The effective size falls by the lost files' share of the kept draws."""
        total = self.draw_bytes[self.kept_files].sum() + size_of(self.draws)
        lost_ess = float(self.outcome.ess * self.draw_bytes[lost].sum() / total)
        return replace(
            self,
            outcome=less_ess(self.outcome, lost_ess, self.job),
            draw_files=self.draw_files[~lost],
            draw_bytes=self.draw_bytes[~lost],
            lost_ess=self.lost_ess + lost_ess,
            lost_round=max(self.lost_round, int(self.draw_files[lost, 2].max())),
        )


@dataclass(frozen=True)
class Save:
    """The layers of a state file."""

    snapshot: Snapshot
    successor: Snapshot | None = None  # of a continued run, until it replaces `snapshot`
    fingerprint: ModelFingerprint | None = None
    restart: Restart | None = None
    cache: dict[str, Any] = field(default_factory=dict)  # empty unless its key is the reader's

    def sections(self, cache_key: str) -> dict[str, Any]:
        return {
            "snapshot": self.snapshot,
            "successor": self.successor,
            "fingerprint": self.fingerprint,
            "restart": self.restart,
            "cache_key": cache_key,
            **self.cache,
        }


def less_ess(outcome: Outcome, lost: float, job: Job) -> Outcome:
    """The verdict on what is left when draws of effective size `lost` are gone."""
    if not lost or not outcome.ess:
        return outcome
    left = max(outcome.ess - lost, 0.0)
    finding = f"Some draws were lost from the folder. The rest count as about {left:,.0f}."
    check = Check(
        "stored draws", left >= (job.settings["ess"] or lost), finding, "Resuming replaces them."
    )
    return replace(
        outcome.with_check(check),
        status=outcome.status if check.passed or outcome.status != "converged" else "unconverged",
        ess=left,
        ess_by_parameter=tuple(ess * left / outcome.ess for ess in outcome.ess_by_parameter),
    )


def size_of(rounds: Iterable[Draws]) -> int:
    """In bytes."""
    return sum(getattr(array, "nbytes", 0) for draws in rounds for array in vars(draws).values())


def draws_path(folder: Path, number: int) -> Path:
    return folder / f"draws-{number:06d}.h5"


def state_path(folder: Path, number: int) -> Path:
    return folder / f"state-{number:06d}.h5"


def state_numbers(folder: Path) -> list[int]:
    """Newest first."""
    try:
        names = os.listdir(folder)
    except FileNotFoundError, NotADirectoryError:
        return []
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot use {folder} as a run's folder: {reason}") from None
    found = (re.fullmatch(r"state-(\d+)\.h5", name) for name in names)
    return sorted((int(match[1]) for match in found if match), reverse=True)


def crash_path(folder: Path) -> Path:
    """The note that names the point at which a rank crashed, until the job is next resumed."""
    return folder / ".crash"


def read_crash(folder: Path) -> str:
    with suppress(OSError, ValueError):
        return crash_path(folder).read_text(encoding="utf-8", errors="replace")
    return ""
