"""Read the key=value words of the examples' command lines."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ptmpi.errors import InputError
from ptmpi.model.priors import LogUniform, Uniform


def read_count(key: str, text: str, allowed: range) -> int:
    if not (text.isdecimal() and int(text) in allowed):
        raise InputError(
            f"{key} must be a whole number from {allowed[0]} to {allowed[-1]}, not {text!r}"
        )
    return int(text)


def read_choice[T](key: str, text: str, choices: Mapping[str, T]) -> T:
    if text.lower() not in choices:
        raise InputError(f"{key} must be one of {', '.join(choices)}, not {text!r}")
    return choices[text.lower()]


def read_range(key: str, text: str) -> float | tuple[float, float]:
    """LOW:HIGH, or one number, which fixes the parameter."""
    try:
        numbers = [float(word) for word in text.split(":")]
    except ValueError:
        numbers = []
    match numbers:
        case [value] if np.isfinite(value):
            return value
        case [low, high] if -np.inf < low < high < np.inf:
            return low, high
    raise InputError(f"{key} must be a number or a rising range LOW:HIGH, not {text!r}")


def adjust_priors(priors: Mapping[str, Any], words: Mapping[str, str]) -> dict[str, Any]:
    """A log-uniform prior stays so over its new range; any other becomes uniform."""
    ranges = {key: read_range(key, text) for key, text in words.items()}
    for key, value in ranges.items():
        if not by_family({key: value}, priors):
            raise InputError(f"{key} is no option, nor one of the parameters {', '.join(priors)}")
    changes = by_family(ranges, priors)
    return {**priors} | {name: _within(name, priors[name], new) for name, new in changes.items()}


def by_family[T](values: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    """The key `period` stands for period_1, period_2 and so on, unless they have their own."""
    return {
        name: values[key]
        for key in sorted(values, key=len)
        for name in names
        if f"{name}_".startswith(f"{key}_")
    }


def _within(name: str, prior: Any, value: float | tuple[float, float]) -> Any:
    lowest = min(value) if isinstance(value, tuple) else value
    if isinstance(prior, LogUniform) and (lowest < 0 or lowest + prior.knee == 0):
        raise InputError(f"{name} must be positive, not {lowest:g}")
    if not isinstance(value, tuple):
        return float(value)
    return LogUniform(*value, prior.knee) if isinstance(prior, LogUniform) else Uniform(*value)
