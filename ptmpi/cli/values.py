"""Read the values of options, as people type them."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
_RANGE = re.compile(r"(-?\d+):(-?\d+)")
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def duration(text: str) -> float:
    """Seconds, from 90, 90s, 15m, 2h, 1d, or SLURM's M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if found := re.fullmatch(rf"({_NUMBER})\s*(|s|m|min|h|d)", text.strip()):
        return float(found[1]) * _UNITS[found[2]]
    if found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text.strip()):
        parts = [int(part) for part in found[2].split(":")]
        blanks = [0] * (3 - len(parts))
        hours, minutes, seconds = parts + blanks if found[1] else blanks + parts
        return float(((int(found[1] or 0) * 24 + hours) * 60 + minutes) * 60 + seconds)
    raise ArgumentTypeError(f"{text!r} is not a time, such as 90, 15m, 2:30:00 or 1-12")


def count(text: str) -> int:
    """A whole number, which may be written as 1e6, 1_000_000 or 1,000,000."""
    digits = text.strip()
    if re.fullmatch(r"\d{1,3}([,_]\d{3})+", digits):
        digits = re.sub("[,_]", "", digits)
    if re.fullmatch(_NUMBER, digits) and (value := Decimal(digits)) == int(value):
        return int(value)
    raise ArgumentTypeError(f"{text!r} is not a whole number of zero or more")


def or_none[T](read: Callable[[str], T]) -> Callable[[str], T | None]:
    return lambda text: None if text.lower() in ("none", "unlimited") else read(text)


def moves(text: str) -> list[tuple[str, float | None]]:
    """Names with their weights, if any, from `mixture,dream` or `mixture=3,dream=1`."""
    chosen = []
    for item in text.split(","):
        if not (found := re.fullmatch(rf"\s*([\w-]+)\s*(?:[=:]\s*({_NUMBER})\s*)?", item)):
            raise ArgumentTypeError(f"{text!r} is not a list of moves, such as mixture=3,dream=1")
        chosen.append((found[1], float(found[2]) if found[2] else None))
    return chosen


def choice(text: str) -> tuple[str, Iterator[str]]:
    """A key and its values, from `planets=0:8`, which includes both ends, or `noise=white,gp`."""
    found = re.fullmatch(r"([A-Za-z_][\w-]*)=(.+)", text, re.DOTALL)
    items = [item.strip() for item in found[2].split(",")] if found else []
    if not found or "" in items or not (items[1:] or _RANGE.fullmatch(items[0])):
        raise ArgumentTypeError(f"{text!r} is not a choice, such as planets=0:8 or noise=white,gp")

    def expanded(item: str) -> Iterator[str]:
        if ends := _RANGE.fullmatch(item):
            low, high = sorted(map(int, ends.groups()))
            return map(str, range(low, high + 1))
        return iter([item])

    return found[1], chain.from_iterable(map(expanded, items))
