"""The choices that shape a run's chains, or end them."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from ptmpi.errors import InputError
from ptmpi.kernels.selection import MoveChoices, parse

MOST_PARAMETERS = 2_000
MOST_WALKERS = 65_536
MOST_RUNGS = 1_000
EVALUATIONS_PER_ESS = 20_000  # with no budget given, a run that is slower than this gives up
METHODS = ("tempering", "dynamic-temperature")
REWEIGHTINGS = ("exact", "flux", "published")
WHOLE_NUMBERS = {
    "seed": (0, 2**128),
    "max_evaluations": (1, 2**62),
    "walkers": (4, MOST_WALKERS),
    "rungs": (1, MOST_RUNGS),
    "swap_every": (1, 2**31),
}
REAL_NUMBERS = {"ess": (1, 1e15), "boost": (1, 1e6), "target_acceptance": (0.01, 0.9)}


@dataclass(frozen=True)
class Settings:
    seed: int
    ess: float | None = 2000
    max_evaluations: int | None = None
    walkers: int | None = None
    rungs: int | None = None  # distinct temperatures
    swap_every: int | None = None
    moves: MoveChoices | None = None
    method: str = "tempering"
    reweighting: str = "exact"  # this and `boost` belong to the dynamic-temperature method
    boost: float | None = None
    target_acceptance: float = 0.2  # of the stuckness multiplier

    def __post_init__(self) -> None:
        for name, (low, high) in (WHOLE_NUMBERS | REAL_NUMBERS).items():
            value, whole = getattr(self, name), name in WHOLE_NUMBERS
            if value is None and name not in ("seed", "target_acceptance"):
                continue
            number = isinstance(value, Real) and not isinstance(value, bool)
            if not (number and low <= value <= high) or (whole and value != int(value)):
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} from {low:g} to {high:g}, not {value!r}")
            object.__setattr__(self, name, int(value) if whole else float(value))
        for name, allowed in (("method", METHODS), ("reweighting", REWEIGHTINGS)):
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        if self.method == "tempering" and (self.boost or self.reweighting != "exact"):
            raise InputError('boost and reweighting need method="dynamic-temperature"')
        if self.moves is not None:
            parse(self.moves)

    @property
    def is_dynamic(self) -> bool:
        return self.method == "dynamic-temperature"

    @property
    def budget(self) -> int | None:
        """The most likelihood calls for the whole job; None leaves only the clock to end it."""
        if self.max_evaluations is None and self.ess is not None:
            return int(EVALUATIONS_PER_ESS * max(self.ess, 2000))
        return self.max_evaluations

    def scheduled(self, beta: float) -> float:
        """The highest beta that tempered SMC may reach in one step from this one."""
        return 1.0

    def describe(self) -> dict[str, Any]:
        """As JSON values. Move objects appear by name."""
        described = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.moves is not None:
            described["moves"] = [
                [move if isinstance(move, str) else move.name, weight and float(weight)]
                for move, weight in parse(self.moves)
            ]
        return described

    def identity(self) -> dict[str, Any]:
        """What makes one job differ from another: all but the stopping rules."""
        return {k: v for k, v in self.describe().items() if k not in ("ess", "max_evaluations")}
