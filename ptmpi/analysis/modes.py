"""The separate peaks of a posterior, each summarised on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptmpi.analysis.intervals import Interval, intervals, nearest_turn
from ptmpi.analysis.thinning import Thinned
from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.record import Parameter, Record

FEWEST_TO_QUOTE = 20  # a mode with fewer draws has intervals that are mostly chance


@dataclass(frozen=True)
class Mode:
    """A mode too light to hold any draw has a weight, but no best point and no intervals."""

    number: int  # from 1, heaviest first
    weight: float
    weight_error: float
    draws: int  # of equal weight
    best_point: Floats | None  # (dim,), its draw of highest posterior density
    best_log_likelihood: float | None
    intervals: dict[str, Interval]

    @property
    def quotable(self) -> bool:
        """Whether it has enough draws for a table or a plot of its own."""
        return self.draws >= FEWEST_TO_QUOTE and bool(self.intervals)


def describe_modes(record: Record, thinned: Thinned) -> tuple[Mode, ...]:
    columns = record.job.parameters + record.job.derived
    modes = []
    for number, mode in enumerate(record.outcome.modes, start=1):
        draws, best = int(thinned.counts[number]), thinned.best[number]
        point, log_likelihood = (best[:-1], float(best[-1])) if draws else (None, None)
        own = intervals(thinned.by_mode[number].values, columns)
        modes.append(Mode(number, mode.weight, mode.error, draws, point, log_likelihood, own))
    return tuple(modes)


def require_mode(number: int | None, modes: Sequence[Mode]) -> None:
    if number not in (None, *range(1, len(modes) + 1)):
        raise InputError(f"There is no mode {number!r}: this run's are numbered 1 to {len(modes)}")


def separating_parameters(parameters: Sequence[Parameter], modes: Sequence[Mode]) -> list[str]:
    """Names of the parameters in which some modes' 68% intervals do not overlap, clearest first."""
    gaps = {}
    for parameter in parameters:
        own = [mode.intervals[parameter.name] for mode in modes if mode.intervals]
        shifts = [nearest_turn(i.median, own[0].median, parameter) - i.median for i in own]
        ends = [(i.low + shift, i.high + shift) for i, shift in zip(own, shifts, strict=True)]
        if width := sum(high - low for low, high in ends):
            lows, highs = zip(*ends, strict=True)
            gaps[parameter.name] = (max(lows) - min(highs)) / width
    return sorted((name for name in gaps if gaps[name] > 0), key=lambda name: -gaps[name])
