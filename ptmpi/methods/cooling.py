"""The settings of a best-fit search, whose tempered SMC follows the user's cooling schedule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real

import numpy as np

from ptmpi.errors import InputError
from ptmpi.settings import Settings

Schedule = str | float | Sequence[float]
GEOMETRIC_RATIO = 0.8
SLOWEST_RATIO = 0.9999


def _read(schedule: object) -> str | float | tuple[float, ...]:
    if isinstance(schedule, str):
        if schedule in ("adaptive", "geometric"):
            return GEOMETRIC_RATIO if schedule == "geometric" else schedule
    elif isinstance(schedule, Real):
        if 0 < float(schedule) <= SLOWEST_RATIO:
            return float(schedule)
    elif isinstance(schedule, Sequence) or (isinstance(schedule, np.ndarray) and schedule.ndim):
        values = [float(each) if isinstance(each, Real) else np.nan for each in schedule]
        if values and values[-1] > 0 and all(a >= b for a, b in pairwise(values)):
            return tuple(values)
    raise InputError(
        'schedule must be "adaptive", "geometric", a cooling ratio above 0 and up to '
        f"{SLOWEST_RATIO}, or a list of falling, positive temperatures"
    )


@dataclass(frozen=True)
class BestFitSettings(Settings):
    schedule: Schedule = "adaptive"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "schedule", _read(self.schedule))

    def scheduled(self, beta: float) -> float:
        if isinstance(self.schedule, tuple):
            return next((1 / each for each in self.schedule if 1 / each > beta), 1.0)
        return beta / self.schedule if beta and isinstance(self.schedule, float) else 1.0
