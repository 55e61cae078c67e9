"""Read a table of radial velocities, and refuse one whose meaning would be a guess."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import InputError
from ptmpi.examples.options import read_choice
from ptmpi.examples.text_table import read_table
from ptmpi.examples.velocity_columns import cells_of, choose_columns, is_number

SPEEDS = {"m/s": 1.0, "km/s": 1000.0, "cm/s": 0.01}
SPEED_IN_NAME = re.compile(r"(?<![a-z])([kc]?m)[ _/.]*s(?![a-z])")
OTHER_TIMES = ("s", "sec", "min", "h", "hr", "hours", "yr", "year", "years")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,(\d{1,2}|\d{4,})([eE].*)?|[-+]?(0|\d{4,}),\d+")


@dataclass(frozen=True)
class Velocities:
    time: Floats  # (m,), days
    velocity: Floats  # (m,), m/s
    error: Floats  # (m,), m/s
    source: Ints  # (m,), indices into `instruments`
    instruments: tuple[str, ...] = ("",)


def read_velocities(
    path: str, columns: Mapping[str, str] | None = None, unit: str = ""
) -> Velocities:
    """`columns` maps time, velocity, error and instrument to a name or a number from 1."""
    try:
        table = read_table(Path(path).expanduser().read_text(encoding="utf-8-sig"))
        return _interpret(table, columns or {}, unit)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8 CSV") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _interpret(table: Any, wanted: Mapping[str, str], unit: str) -> Velocities:
    chosen = choose_columns(table, wanted)
    time, velocity, error = (
        _numbers(table, chosen[role]) for role in ("time", "velocity", "error")
    )
    for row in np.flatnonzero(error <= 0)[:1]:
        raise InputError(f"the error in data row {row + 1} is {error[row]:g}: it must be positive")
    if _unit(table, chosen["time"]).lower() in OTHER_TIMES:
        raise InputError(f"the times are in {_unit(table, chosen['time'])}: give them in days")
    given = read_choice("unit", unit, SPEEDS) if unit else None
    speed = given or _speed(table, chosen["velocity"]) or 1.0
    error *= given or _speed(table, chosen["error"]) or speed
    labels = _cells(table, chosen["instrument"]) if "instrument" in chosen else [""] * len(time)
    names, source = np.unique(_one_spelling(labels), return_inverse=True)
    # One order, so that the same velocities give the same bits however they were listed.
    order = np.lexsort((source, error, velocity, time))
    columns = (time[order], velocity[order] * speed, error[order])
    return Velocities(*columns, source[order], tuple(names.tolist()))


def _one_spelling(labels: list[str]) -> list[str]:
    """HARPS, harps and "Harps." are one instrument, under its commonest spelling."""
    keys = {label: unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels}
    spellings = {keys[label]: label for label, _ in Counter(sorted(labels)).most_common()[::-1]}
    return [spellings[keys[label]] for label in labels]


def _cells(table: Any, name: str) -> list[str]:
    cells = cells_of(table[name])
    if "" in cells:
        raise InputError(f"data row {cells.index('') + 1} has nothing in column {name!r}")
    return cells


def _numbers(table: Any, name: str) -> Floats:
    cells = _cells(table, name)
    # 1,234 could be either kind of comma, so another cell has to settle it.
    everything = (cell for column in table.itercols() for cell in cells_of(column))
    if "," in "".join(cells) and any(map(DECIMAL_COMMA.fullmatch, everything)):
        cells = [cell if "." in cell else cell.replace(",", ".") for cell in cells]
    for row, cell in enumerate(cells, 1):
        if not (is_number(cell) and np.isfinite(float(cell))):
            raise InputError(
                f"data row {row} has {cell!r} in column {name!r}: write a plain number, such as "
                "2450001.25, or start the line with #"
            )
    return np.array([float(cell) for cell in cells])


def _unit(table: Any, name: str) -> str:
    bracketed = re.search(r"[(\[](.*)[)\]]", name)
    return str(table[name].unit or (bracketed[1] if bracketed else ""))


def _speed(table: Any, name: str) -> float | None:
    found = SPEED_IN_NAME.search(f"{table[name].unit or ''} {name}".lower())
    return SPEEDS[f"{found[1]}/s"] if found else None
