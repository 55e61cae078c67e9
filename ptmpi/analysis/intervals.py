"""Medians and central credible intervals, on a line or on a circle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.record import Parameter

LEVELS = np.array([0.5, 0.158655, 0.841345, 0.025, 0.975, 0.05, 0.95])  # as in `Interval`
EVEN = 0.08  # angles fill the circle evenly if their variance is this close to a uniform one


@dataclass(frozen=True)
class Interval:
    """One parameter's marginal. An angle's ends may lie past its range: the interval wraps."""

    median: float
    low: float  # 68%
    high: float
    low_95: float
    high_95: float
    mean: float
    std: float
    lower_limit: float  # one-sided, at 95%
    upper_limit: float


def branch_start(angles: Floats, parameter: Parameter) -> float:
    """Where to cut the circle so that the angles spread least, with their median in range."""
    period = parameter.high - parameter.low
    turns = np.sort((angles - parameter.low) / period % 1)
    count = len(turns)
    # Cutting before the k-th angle adds one turn to each of the k angles below it.
    lifted = np.arange(count) / count
    below = (np.cumsum(turns) - turns) / count
    variance = np.mean(turns**2) + 2 * below + lifted - (turns.mean() + lifted) ** 2
    cut = int(variance.argmin())
    if max(abs(12 * variance[[0, cut]] - 1)) < EVEN:
        return parameter.low  # noise alone would place any other cut
    start = (turns[cut] + (turns[cut - 1] if cut else turns[-1] - 1)) / 2
    start -= np.floor(np.median((turns - start) % 1 + start))
    return float(parameter.low + period * start)


def unwrap(values: Floats, parameter: Parameter) -> Floats:
    """Angles moved by whole turns onto one branch, in the same shape. Other values as they are."""
    if not parameter.periodic or not values.size:
        return values
    period = parameter.high - parameter.low
    turns = np.floor((values - branch_start(values.ravel(), parameter)) / period)
    unwrapped: Floats = values - period * turns
    return unwrapped


def nearest_turn(value: float, centre: float, parameter: Parameter) -> float:
    """An angle moved by whole turns to lie closest to `centre`. Another value as it is."""
    if not parameter.periodic:
        return value
    period = parameter.high - parameter.low
    return value - period * round((value - centre) / period)


def interval(values: Floats, parameter: Parameter) -> Interval:
    """Summarise the finite values: a derived parameter may be undefined at some draws."""
    values = np.sort(unwrap(values[np.isfinite(values)], parameter))
    if not values.size:
        return Interval(*[float("nan")] * 9)
    # As np.quantile, whose overhead would tell with hundreds of modes.
    quantiles = np.interp(LEVELS * (values.size - 1), np.arange(values.size), values)
    scale = max(-values[0], values[-1]) or 1.0  # squares of 1e200 would overflow
    scaled = values / scale
    moments = scaled.mean() * scale, scaled.std() * scale
    return Interval(*map(float, (*quantiles[:5], *moments, *quantiles[5:])))


def intervals(values: Floats, parameters: Sequence[Parameter]) -> dict[str, Interval]:
    """An interval for each column of `values`, (n, parameters); none if there are no draws."""
    if not len(values):
        return {}
    return {p.name: interval(column, p) for p, column in zip(parameters, values.T, strict=True)}
