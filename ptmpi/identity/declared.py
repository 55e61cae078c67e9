"""Compare what the user declared for a stored job with what is asked for now."""

import math
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ptmpi.model.loading import OPTION
from ptmpi.record import Job
from ptmpi.store.snapshot import Snapshot

# Whether a smaller change in a number matters is left to the probes.
_SAME_NUMBER = 1e-4


def difference(stored: Snapshot, asked: Snapshot) -> str:
    """The first thing that makes this another job, in words; empty if there is none."""
    return next((_was(*pair) for pair in _pairs(stored, asked) if pair[1] != pair[2]), "")


def prior_difference(stored: Job, asked: Job, *, bounds_only: bool = False) -> str:
    for old, new in zip(stored.parameters, asked.parameters, strict=True):
        same_bounds = np.allclose([old.low, old.high], [new.low, new.high], 1e-12, 0)
        if (
            not same_bounds
            or old.periodic != new.periodic
            or (old.prior != new.prior and not bounds_only)
        ):
            return _was(f"the prior of {old.name}", old.prior, new.prior)
    return ""


def possible_causes(stored: Job, asked: Job) -> list[str]:
    """Differences that need not matter, to mention once the probes have shown a change."""
    pairs: list[tuple[str, Any, Any]] = [
        (f"the fixed {name}", value, asked.fixed[name]) for name, value in stored.fixed.items()
    ]
    if stored.command and asked.command:
        pairs.append(("the model", shlex.join(stored.command), shlex.join(asked.command)))
        pairs.append(("its directory", stored.directory, asked.directory))
    return [_was(*pair) for pair in pairs if pair[1] != pair[2]]


def _pairs(stored: Snapshot, asked: Snapshot) -> Iterator[tuple[str, Any, Any]]:
    old, new = stored.job, asked.job
    yield "parameters", [p.name for p in old.parameters], [p.name for p in new.parameters]
    yield "derived parameters", [p.name for p in old.derived], [p.name for p in new.derived]
    yield "fixed parameters", sorted(old.fixed), sorted(new.fixed)
    for name, value in old.fixed.items():
        if not _is_close(value, new.fixed[name]):
            yield f"the fixed {name}", value, new.fixed[name]
    # Only what the user gave, then or now: a default may change between versions.
    for name in stored.identity | asked.identity:
        yield name, old.settings.get(name), new.settings.get(name)
    if old.guess in (None, new.guess):  # or else an argument may be that guess
        before, now = _arguments(old), _arguments(new)
        for name in filter(now.__contains__, before):
            # A file is known by its content, which the probes test.
            if not _is_close(before[name], now[name]) and not os.path.exists(now[name]):
                yield f"the argument {name}", f"{name}={before[name]}", f"{name}={now[name]}"


def _arguments(job: Job) -> dict[str, str]:
    words = job.command[1:]
    joined = (
        f"{word}={following}" if word.startswith("--") and "=" not in word else word
        for word, following in zip(words, (*words[1:], ""), strict=False)
    )
    options = filter(None, map(OPTION.fullmatch, joined))
    return {option[1].replace("-", "_"): option[2] for option in options if option[2][:2] != "--"}


def _is_close(first: str | float, second: str | float) -> bool:
    with suppress(ValueError):
        return math.isclose(float(first), float(second), rel_tol=_SAME_NUMBER, abs_tol=1e-12)
    return False


def _was(name: str, old: Any, new: Any) -> str:
    return f"{name} was {old}, and is now {new}"
