"""Read the key=value words of the examples' command lines."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from ptmpi.errors import InputError

T = TypeVar("T")


def read_count(key: str, text: str, most: int) -> int:
    if not (text.isdecimal() and int(text) <= most):
        raise InputError(f"{key} must be a whole number from 0 to {most}, not {text!r}")
    return int(text)


def read_choice(key: str, text: str, choices: Mapping[str, T]) -> T:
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
