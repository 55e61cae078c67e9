"""Hand a text table to astropy's reader, with the layout that the text shows.

Left to guess, astropy can take a first row of data for the header, and it knows no semicolons.
"""

import csv
import re
from typing import Any

from ptmpi.errors import InputError
from ptmpi.examples.velocity_columns import is_number, names_another_order, names_columns

FORMATS = {"%ECSV": "ecsv", "Byte-by-byte Description": "cds", r"\| *double *\|": "ipac"}
UNIT = re.compile(r"[(\[]?([kc]?m[ /]?s(\^?-1)?|days)[)\]]?")
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])[,;\t]")
# Blank lines, a spreadsheet's empty rows, and the rule or the RDB types under a header.
FILLER = re.compile(r"[\s,;|\"=-]*|(\d*[NS]\t)+\d*[NS]")


def read_table(text: str) -> Any:
    """An astropy Table. Without a header, its columns are named 1, 2, ..."""
    from astropy.io import ascii

    lines = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").splitlines()
    stated = next((name for mark, name in FORMATS.items() if re.search(mark, text)), None)
    layout: dict[str, Any] = {"format": stated}
    if not stated:
        lines, layout = _plain_layout([line for line in lines if not FILLER.fullmatch(line)])
    try:
        return ascii.read(lines, guess=False, fast_reader=False, **layout)
    except ValueError as error:
        raise InputError(f"not one table: {' '.join(str(error).split())}") from None


def _plain_layout(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
    first = next((i for i, line in enumerate(lines) if _is_data(line)), None)
    if first is None:
        raise InputError("no row holds a time, a velocity and an error")
    delimiter = _delimiter(lines[first])
    rows = [line for line in lines[first:] if not _is_comment(line)]
    if delimiter == " ":
        rows = [" ".join(row.split("#")[0].split()) for row in rows]
    width = len(_split(rows[0], delimiter))
    for number, row in enumerate(rows, 1):
        if len(_split(row, delimiter)) != width:
            raise InputError(
                f"data row {number}, {row[:60]!r}, does not have the {width} columns of the "
                "first: mend it, or start it with #"
            )
    names = _header(lines[:first], delimiter, width)
    layout = {"format": "no_header", "delimiter": delimiter, "converters": {"*": str}}
    return rows, layout | {"names": names, "comment": "^$"}


def _is_data(line: str) -> bool:
    cells = _split(line, _delimiter(line))
    numbers = sum(is_number(re.sub("[, ]", "", cell)) for cell in cells)
    starts_with_time = len(cells) > 1 and re.match(r"\d{5}|\d+[.,]\d", cells[0])
    return not _is_comment(line) and bool(numbers >= 2 or starts_with_time)


def _delimiter(line: str) -> str:
    for delimiter in ";|\t":
        if len(re.findall(rf"[^{delimiter}]+", line.strip())) >= 3:
            return delimiter
    # In "1,5 2,5 3,5" the commas are decimal ones.
    return "," if line.count(",") >= 2 and not re.search(r",\d+\s+[-+]?\d+,", line) else " "


def _split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]


def _header(above: list[str], delimiter: str, width: int) -> list[str]:
    """Names from the nearest line above the data that has one for each column."""
    numbers = [str(column + 1) for column in range(width)]
    units = [""] * width
    for line in reversed(above):
        # A unit in brackets belongs to the name before it.
        text = re.sub(r"(?<=\w) +(?=[(\[])", "", line.strip(" ").lstrip("#"))
        cells = _split(text, delimiter)
        cells = cells if len(cells) == width else _split(text, " ")
        if len(cells) == width and any(map(UNIT.fullmatch, cells)):
            units = [f"({cell.strip('()[]')})" if cell else "" for cell in cells]
        elif len(cells) == width and (
            names_columns(cells) or names_another_order(cells) or not _is_comment(line)
        ):
            names = [
                (cell or n) + unit for cell, n, unit in zip(cells, numbers, units, strict=True)
            ]
            for name in names:
                if names.count(name) > 1:
                    raise InputError(f"two columns are named {name!r}")
            return names
        elif names_columns(_split(text, _delimiter(text))) and not _is_comment(line):
            raise InputError(
                f"the header {line[:60]!r} does not name the {width} columns of the data"
            )
    return [number + unit for number, unit in zip(numbers, units, strict=True)]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not SPREADSHEET_ERROR.match(line)
