"""The separate peaks of a posterior, each summarised on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptmpi.analysis.intervals import Interval, intervals, nearest_turn
from ptmpi.analysis.scan import Scan
from ptmpi.arrays import Floats
from ptmpi.record import Parameter, Record


@dataclass(frozen=True)
class Mode:
    """A mode too light to hold any draw has a weight, but no best point and no intervals."""

    number: int  # from 1, heaviest first
    weight: float
    weight_error: float
    best_point: Floats | None  # (dim,), its draw of highest posterior density
    best_log_likelihood: float | None
    intervals: dict[str, Interval]


def describe_modes(record: Record, scan: Scan) -> tuple[Mode, ...]:
    columns = record.job.parameters + record.job.derived
    modes = []
    for number, mode in enumerate(record.outcome.modes, start=1):
        best = scan.best_by_mode.get(mode.label)
        modes.append(
            Mode(
                number,
                mode.weight,
                mode.error,
                best.point if best else None,
                best.log_likelihood if best else None,
                intervals(scan.by_mode[mode.label].values, columns),
            )
        )
    return tuple(modes)


def telling_parameters(parameters: Sequence[Parameter], modes: Sequence[Mode]) -> list[str]:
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
