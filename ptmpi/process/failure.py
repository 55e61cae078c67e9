"""An exception in a form that can pass to another process, and the exit status that it gives."""

import sys
import traceback
from dataclasses import dataclass, replace

from ptmpi.errors import InputError, ModelError, StorageError
from ptmpi.process.signals import Reason, Stopped

_EXPECTED = (InputError, ModelError, StorageError, MemoryError)


class RemoteError(Exception):
    """Holds the traceback of an exception on another rank."""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since the user's own exceptions may not survive pickling."""

    kind: type[BaseException]
    message: str
    trace: str  # empty if the message says it all
    rank: int = 0  # on which it arose, once the message names that
    reason: Reason | None = None  # of a stop

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        if isinstance(passed_on := vars(error).get("failure"), Failure):
            return passed_on
        if isinstance(error, Stopped):
            return cls(Stopped, str(error), "", reason=error.reason)
        kind = next((kind for kind in _EXPECTED if isinstance(error, kind)), None)
        if kind is None:
            return cls(RuntimeError, f"{type(error).__name__}: {error}", _trace(error))
        cause = error.__cause__ if kind is ModelError else None
        return cls(kind, str(error), "" if cause is None else _trace(cause))

    @property
    def status(self) -> int:
        return {InputError: 2, Stopped: 75}.get(self.kind, 1)

    def on_rank(self, rank: int) -> Failure:
        if rank == 0 or self.kind is Stopped or self.rank:
            return self
        return replace(self, message=f"on rank {rank}, {self.message}", rank=rank)

    def rebuild(self) -> BaseException:
        error = Stopped(self.reason, self.message) if self.reason else self.kind(self.message)
        error.__cause__ = RemoteError(self.trace) if self.trace else None
        vars(error)["failure"] = self
        return error

    def explain(self) -> None:
        print(f"{self.trace}ptmpi: {self.message}", file=sys.stderr, flush=True)


def _trace(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if isinstance(link, RemoteError):
            return str(link)
    return "".join(traceback.format_exception(error))
