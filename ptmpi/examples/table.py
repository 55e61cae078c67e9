"""A table's cells as text, and their conversion to numbers. A fault is named with its row."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import InputError

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
DECIMAL_COMMA = re.compile(r"[-+]?(\d*,(\d{1,2}|\d{4,}|\d+[eE][-+]?\d+)|(0|\d{4,}),\d+)")
THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Table:
    headings: list[str]  # with any unit; "1", "2", ... without a header
    cells: NDArray[np.str_]  # (rows, columns)
    rows: Ints  # (rows,), counted from 1
    lines: Ints  # (rows,), in the file; zero where the format does not tell
    name: str = ""  # among the datasets of its file
    preamble: str = ""  # the text above the rows

    @classmethod
    def of(cls, headings: list[str], cells: Any, lines: Sequence[int] = (), **rest: str) -> Self:
        rows = np.arange(len(cells)) + 1
        return cls(headings, np.array(cells, str), rows, np.array(lines or 0 * rows), **rest)

    def take(self, keep: Any, name: str = "") -> Self:
        parts = {key: getattr(self, key)[keep] for key in ("cells", "rows", "lines")}
        return replace(self, name=name or self.name, **parts)

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}, " * bool(self.lines[row]) + f"data row {self.rows[row]}"

    def words(self, column: int) -> list[str]:
        cells: list[str] = self.cells[:, column].tolist()
        if "" in cells:
            place = self.place(cells.index(""))
            raise InputError(f"{place} has nothing in column {self.headings[column]!r}")
        return cells

    def numbers(self, column: int) -> Floats:
        cells = self.words(column)
        # 1,234 could hold either kind of comma, so another cell has to settle it.
        commas = any(map(DECIMAL_COMMA.fullmatch, self.cells.flat))
        values = []
        for row, cell in enumerate(cells):
            plain = cell.replace(",", ".") if commas else cell
            values.append(float(plain) if NUMBER.fullmatch(plain) else np.nan)
            if not np.isfinite(values[-1]) or (commas and THOUSANDS_POINT.fullmatch(cell)):
                raise InputError(
                    f"{self.place(row)} has {cell!r} in column {self.headings[column]!r}: write a "
                    f"plain number, such as 1234{'.,'[commas]}5, or start the line with #"
                )
        return np.array(values)

    def positive(self, column: int, role: str) -> Floats:
        values = self.numbers(column)
        for row in np.flatnonzero(values <= 0)[:1]:
            raise InputError(
                f"the {role} in {self.place(row)} is {values[row]:g}: it must be positive"
            )
        return values

    def describe(self, column: int, role: str, values: Floats, unit: str = "") -> str:
        span = f"{values.min():.10g} to {values.max():.10g} {unit}".strip()
        return f"  {role}: column {self.headings[column]!r}, {span}"


def choose_datasets(tables: list[Table], key: str) -> list[Table]:
    """`key` is a name, a number from 1, or "all". A file of one dataset needs none."""
    if len(tables) > 1 and len({table.name for table in tables} - {""}) < len(tables):
        tables = [replace(table, name=str(number)) for number, table in enumerate(tables, 1)]
    if key == "all" or (not key and len(tables) == 1):
        return tables
    named = {str(number): table for number, table in enumerate(tables, 1)}
    if key and (found := (named | {table.name: table for table in tables}).get(key)):
        return [found]
    listed = ", ".join(f"dataset={t.name or 1} ({len(t.rows)} rows)" for t in tables[:8])
    raise InputError(
        f"say which of its {len(tables)} datasets to fit: {listed}, or dataset=all to join them"
    )


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8 CSV") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def library_reader(form: str) -> Iterator[None]:
    """The libraries raise errors of many types for a damaged file."""
    try:
        yield
    except Exception as error:
        raise InputError(f"not valid {form}: {' '.join(str(error).split())}") from None
