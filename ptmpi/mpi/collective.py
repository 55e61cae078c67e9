"""Carry one rank's exception to the others, so that all end alike and one of them explains."""

import sys
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn, cast

from ptmpi.mpi.communicator import Communicator
from ptmpi.process.failure import Failure


def collectively[T](comm: Communicator, action: Callable[[], T]) -> T:
    """Do something on every rank. If it fails on any, it raises on all."""
    try:
        value = action()
    except BaseException as error:
        _raise_first(comm, error)
        raise
    _raise_first(comm, None)
    return value


def on_rank_zero[T](comm: Communicator, action: Callable[[], T]) -> T | None:
    """Do something on rank 0 alone. If it fails, it raises on all."""
    return collectively(comm, lambda: action() if comm.rank == 0 else None)


def from_rank_zero[T](comm: Communicator, action: Callable[[], T]) -> T:
    """The same, and every rank gets the value."""
    return cast(T, comm.broadcast(on_rank_zero(comm, action)))


def _raise_first(comm: Communicator, error: BaseException | None) -> None:
    failures = comm.gather(None if error is None else Failure.of(error).on_rank(comm.rank))
    first = comm.broadcast(next(filter(None, failures), None))
    if first is None or (comm.rank == 0 and error is not None):
        return
    if comm.rank == 0:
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
