"""The choices that belong to one invocation. None of them changes the chain."""

import math
import os
import time
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

from ptmpi.errors import InputError

LAYOUTS = ("auto", "rungs", "walkers")
MOST_PROCESSES = 512  # more than any machine has cores


@dataclass(frozen=True)
class Options:
    output: str | os.PathLike[str] | None = None
    max_time: float | None = None  # seconds
    checkpoint_every: float | None = None  # seconds; None lengthens the interval as the job ages
    layout: str = "auto"
    nan_is_zero: bool = False
    call_timeout: float | None = None  # seconds, after which a call counts as zero likelihood
    progress: bool = True
    processes: int | None = None  # ranks to fork on this machine, if no launcher started any

    def __post_init__(self) -> None:
        for name in ("max_time", "checkpoint_every", "call_timeout"):
            value = getattr(self, name)
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if value is not None and not (is_number and value >= 0):
                raise InputError(f"{name} must be zero or more seconds, not {value!r}")
        if self.call_timeout == 0:
            raise InputError("call_timeout must be more than zero seconds, or none for no limit")
        count = 1 if self.processes is None else self.processes
        is_whole = isinstance(count, Integral) and not isinstance(count, bool)
        if not (is_whole and 1 <= count <= MOST_PROCESSES):
            raise InputError(
                f"processes must be a whole number from 1 to {MOST_PROCESSES}, not {count!r}"
            )
        if self.layout not in LAYOUTS:
            raise InputError(f"layout must be one of {', '.join(LAYOUTS)}, not {self.layout!r}")
        if self.nan_is_zero not in (True, False):
            raise InputError(f"nan_is_zero must be True or False, not {self.nan_is_zero!r}")
        if self.output == "" or not isinstance(self.output, str | os.PathLike | None):
            raise InputError(f"output must be the path of a folder, not {self.output!r}")
        # Settled now, since a model may change the working directory.
        folder = None if self.output is None else Path(self.output).expanduser().absolute()
        object.__setattr__(self, "output", folder)

    @property
    def folder(self) -> Path | None:
        return None if self.output is None else Path(self.output)

    def deadline(self) -> float:
        """The reading of `time.monotonic` at which `max_time` is up, if it starts now."""
        return time.monotonic() + (math.inf if self.max_time is None else self.max_time)

    def describe(self) -> dict[str, float | None]:
        """Those that `resume` takes over from the saved job."""
        times = {"checkpoint_every": self.checkpoint_every, "call_timeout": self.call_timeout}
        seconds = {name: None if each is None else float(each) for name, each in times.items()}
        return seconds | {"nan_is_zero": bool(self.nan_is_zero)}
