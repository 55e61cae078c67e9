"""Read a table of radial velocities, and refuse one whose meaning would be a guess."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import InputError
from ptmpi.examples.columns import ERROR, Columns, is_bare, spare
from ptmpi.examples.table import NUMBER, Table, choose_datasets, reading
from ptmpi.examples.text_table import read_tables, read_text

_VELOCITY = "(rv|r?vel|radvel|velocity|radialvelocity|mnvel|vrad|vr|hrv|v)"
_PER_SECOND = r"[ _/.]*p?s(ec)?([${^*]*-1[}$]*)?"
COLUMNS = Columns(
    {
        "time": r"t|time|times|epoch|date|[bhmr]{0,2}jd[b]?(tdb|utc)?\d*",
        "velocity": _VELOCITY,
        "error": f"{_VELOCITY}{ERROR}|{ERROR}{_VELOCITY}|(?![sd]$){ERROR}",
        "instrument": "tel|telescope|ins|inst|instr|instrument|spectrograph|observatory|dataset",
    },
    {
        f"{length}/s": (factor, length + _PER_SECOND)
        for length, factor in {"m": 1.0, "km": 1000.0, "cm": 0.01}.items()
    },
)
OTHER_TIMES = re.compile(r"[(\[ _](m?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|yrs?|years?)[)\]]?$")
# In m/s. The best spectrographs barely reach it, so smaller errors are probably in km/s.
LEAST_ERROR = 0.1


@dataclass(frozen=True)
class Velocities:
    time: Floats  # (m,), days
    velocity: Floats  # (m,), m/s
    error: Floats  # (m,), m/s
    source: Ints  # (m,), indices into `instruments`
    instruments: tuple[str, ...] = ("",)
    summary: str = ""  # what was read


def read_velocities(
    path: str, columns: Mapping[str, str] | None = None, unit: str = "", dataset: str = ""
) -> Velocities:
    """`columns` maps time, velocity, error and instrument to a name or a number from 1."""
    with reading(path):
        tables = choose_datasets(read_tables(read_text(path), COLUMNS), dataset)
        parts = [_interpret(table, columns or {}, unit, len(tables) > 1) for table in tables]
    time, velocity, error = np.hstack([values for values, _, _ in parts])
    labels = _one_spelling([label for _, labels, _ in parts for label in labels])
    names, source, counts = np.unique(labels, return_inverse=True, return_counts=True)
    summary = [f"{path}: {len(time)} rows", *(line for _, _, lines in parts for line in lines)]
    listed = ", ".join(f"{name} ({count} rows)" for name, count in zip(names, counts, strict=True))
    summary.append(f"  instruments: {listed if any(names) else 'one, unnamed'}")
    # One order, so that the same velocities give the same bits however they were listed.
    order = np.lexsort((source, error, velocity, time))
    values = (time[order], velocity[order], error[order])
    return Velocities(*values, source[order], tuple(names.tolist()), "\n".join(summary))


def _interpret(
    table: Table, wanted: Mapping[str, str], unit: str, joined: bool
) -> tuple[Floats, list[str], list[str]]:
    """Time, velocity and error, (3, m); each row's instrument; and lines that describe them."""
    chosen = COLUMNS.choose(table, wanted)
    when, what, within = (chosen[role] for role in COLUMNS.required)
    values = np.array([table.numbers(when), table.numbers(what), table.positive(within, "error")])
    if other := OTHER_TIMES.search(table.headings[when].lower()):
        raise InputError(f"the times are in {other[1]}: give them in days")
    labels = [""] * len(table.rows)
    if wanted.get("instrument") != "none":
        labels = _instruments(table, chosen) or [table.name * joined] * len(labels)
    least = min(np.median(values[2, np.equal(labels, label)]) for label in set(labels))
    doubt = f"errors of {least:.2g} are too small for m/s" * bool(least < LEAST_ERROR)
    values[1:] *= np.c_[COLUMNS.factors(table, [what, within], unit, doubt)]
    described = zip(COLUMNS.required, values, ("d", "m/s", "m/s"), strict=True)
    return values, labels, [table.describe(chosen[r], r, v, u) for r, v, u in described]


def _instruments(table: Table, chosen: Mapping[str, int]) -> list[str]:
    """Fitting several instruments as one gives a wrong answer, so look for repeated labels."""
    if "instrument" in chosen:
        return table.words(chosen["instrument"])
    for order, column in enumerate(spare(table, chosen)):
        labels, name = set(table.cells[:, column]) - {""}, table.headings[column]
        words = not any(NUMBER.fullmatch(label.replace(",", ".")) for label in labels)
        if is_bare(table) and labels and words and not order:
            return table.words(column)
        if 1 < len(labels) <= len(table.rows) / 3 and (words or all(map(str.isdecimal, labels))):
            raise InputError(
                f"column {name!r} may name instruments: say instrument={name} or instrument=none"
            )
    return []


def _one_spelling(labels: list[str]) -> list[str]:
    """HARPS, harps and "Harps." are one instrument, under its commonest spelling."""
    keys = {label: unicodedata.normalize("NFKC", label).casefold().rstrip(".") for label in labels}
    spellings = {keys[label]: label for label, _ in Counter(sorted(labels)).most_common()[::-1]}
    return [spellings[keys[label]] for label in labels]
