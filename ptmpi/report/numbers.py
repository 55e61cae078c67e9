"""Numbers written to the precision that their errors allow."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # so that --help does not wait for NumPy
    from ptmpi.analysis.intervals import Interval
    from ptmpi.analysis.modes import Mode


def rounded(value: float, error: float) -> str:
    """`value` down to the second significant digit of `error`."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else f"{value}"
    if not 0 < error < math.inf:
        return f"{value:.10g}"
    place = exponent(float(f"{error:.1e}")) - 1
    if value:
        place = max(place, exponent(value) - 16)  # a float holds no more
    value = round(value, -place) + 0.0  # adding zero turns -0.0 into 0.0
    if place > 4 or (place < -6 and abs(value) < 1e-3):
        return f"{value:.{exponent(value) - place}e}" if value else "0"
    return f"{value:.{max(-place, 0)}f}"


def exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def plus_minus(value: float, error: float | None) -> str:
    if error is None or not math.isfinite(error):
        return f"{value:.2f} (error unknown)"
    if error == 0:
        return f"{value:.10g}"
    return f"{rounded(value, error)} +/- {rounded(error, error)}"


def share_with_error(share: float, error: float) -> str:
    """A probability keeps its leading digits, even where its error is larger or unknown."""
    if math.isnan(share):
        return "unknown"
    if 0 < error < 1e-6 * share:
        return f"{share:.6f}"
    if error <= share:
        return plus_minus(share, error)
    return f"{share:.3g} " + (f"+/- {error:.2g}" if math.isfinite(error) else "(error unknown)")


def weight_with_error(mode: Mode) -> str:
    return share_with_error(mode.weight, mode.weight_error)


def precision(interval: Interval) -> float:
    """The shorter arm of the 68% interval, or of the 95% one if that has no length."""
    for ends in ((interval.low, interval.high), (interval.low_95, interval.high_95)):
        if arms := [abs(end - interval.median) for end in ends if end != interval.median]:
            return min(arms)
    return 0.0


def median_and_arms(interval: Interval, error: float | None = None) -> tuple[str, str, str]:
    """The median, and the distances down and up to the ends of the 68% interval."""
    error = precision(interval) if error is None else error
    arms = (interval.median - interval.low, interval.high - interval.median)
    # An arm that reaches into another mode may be a million times the other.
    down, up = (rounded(arm, arm if arm >= 100 * error > 0 else error) for arm in arms)
    return rounded(interval.median, error), down, up


def limit(side: str, value: float, interval: Interval) -> str:
    """A one-sided limit, to the precision of its distance from the median and of its own size."""
    return f"{side} {rounded(value, min(abs(value - interval.median), abs(value)))}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    if 0 < seconds < 0.01:
        return f"{seconds * 1e3:.2g} ms"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds:.2f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
