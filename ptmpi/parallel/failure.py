"""Carry one rank's exception to the others, so that all end alike and one of them explains."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import TracebackType
from typing import NoReturn, TypeVar

from ptmpi.errors import InputError, ModelError, StorageError
from ptmpi.parallel.signals import Stopped
from ptmpi.parallel.team import Team

T = TypeVar("T")

_EXPECTED = (InputError, ModelError, StorageError, MemoryError, Stopped)


class RemoteError(Exception):
    """Holds the traceback of an exception on another rank."""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since the user's own exceptions may not survive pickling."""

    kind: type[BaseException]
    message: str
    trace: str  # empty if the message says it all

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        kind = next((kind for kind in _EXPECTED if isinstance(error, kind)), None)
        if kind is None:
            return cls(RuntimeError, f"{type(error).__name__}: {error}", _trace(error))
        cause = error.__cause__ if kind is ModelError else None
        return cls(kind, str(error), "" if cause is None else _trace(cause))

    @property
    def status(self) -> int:
        return {InputError: 2, Stopped: 75}.get(self.kind, 1)

    def on_rank(self, rank: int) -> "Failure":
        if rank == 0 or self.kind is Stopped or self.message.startswith("on rank "):
            return self
        return replace(self, message=f"on rank {rank}, {self.message}")

    def rebuild(self) -> BaseException:
        error = self.kind(self.message)
        error.__cause__ = RemoteError(self.trace) if self.trace else None
        return error

    def explain(self) -> None:
        print(f"{self.trace}ptmpi: {self.message}", file=sys.stderr, flush=True)


def together(team: Team, action: Callable[[], T]) -> T:
    """Do something on every rank. If it fails on any, it raises on all."""
    try:
        value = action()
    except BaseException as error:
        _raise_first(team, error)
        raise
    _raise_first(team, None)
    return value


def on_rank_zero(team: Team, action: Callable[[], T]) -> T | None:
    """Do something on rank 0 alone. If it fails, it raises on all."""
    return together(team, lambda: action() if team.rank == 0 else None)


def _raise_first(team: Team, error: BaseException | None) -> None:
    failures = team.gather(None if error is None else Failure.of(error).on_rank(team.rank))
    first = team.share(next(filter(None, failures), None))
    if first is None or (team.rank == 0 and error is not None):
        return
    if team.rank == 0:
        raise first.rebuild()
    _raise_quietly(first.rebuild())


def _raise_quietly(error: BaseException) -> NoReturn:
    """A script may catch the error on every rank. If it does not, only rank 0 prints it."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], raised: BaseException, trace: TracebackType | None) -> None:
        if raised is not error:
            previous(kind, raised, trace)

    sys.excepthook = hook
    raise error


def _trace(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if isinstance(link, RemoteError):
            return str(link)
    return "".join(traceback.format_exception(error))
