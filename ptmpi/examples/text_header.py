"""Find the names and units of a plain text table's columns, in the lines above its rows."""

import re

from ptmpi.errors import InputError
from ptmpi.examples.columns import BRACKETS, Columns
from ptmpi.examples.table import NUMBER, library_reader

_HASH = r"#(?!N/A|[A-Z/0]+[!?])"  # not a spreadsheet's error, such as #DIV/0!
COMMENT = re.compile(rf'\s*"?({_HASH}|[%!]|//)')
# What precedes the names in SPEC, NCNR and reductus files, and in other comments.
LABEL = re.compile(r'^ *(#L |[#%!/]* *("?(columns?|units)( are)?\b"?:? *(\[(?="))?)?)', re.I)
NAME = re.compile(rf'"[^"]*"|[^\s,;|"()\[\]]+(?: +/ +\S+)?(?: *{BRACKETS})*|{BRACKETS}')
VIZIER_COLUMN = re.compile(r"#?\s+(\S+(?: \(\S+\))?) +\([AIFDEa]\d+(?:\.\d+)?\) ")
NO_UNIT = re.compile(r"null|\W*")
OTHER_UNITS = re.compile(r"[(\[].*[)\]]|d|days?|s|h|yr|min|deg|[\w^-]+/[\w^-]+", re.I)


def split(line: str, delimiter: str) -> list[str]:
    from astropy.io.ascii import DefaultSplitter

    if delimiter == " ":
        line = " ".join(re.split(rf"\s{_HASH}", line)[0].split())
    splitter = DefaultSplitter()
    splitter.delimiter, splitter.process_line = delimiter, None
    with library_reader("text"):
        return [cell.strip() for cell in next(splitter([line]), [])]


def names_in(line: str) -> list[str]:
    return [name.strip('"') for name in NAME.findall(LABEL.sub("", line))]


def find_headings(
    above: dict[int, str], delimiter: str, widths: range, columns: Columns
) -> tuple[list[str], dict[int, str]]:
    """A heading for each column, and the lines under the header that may be damaged rows.

    `widths` holds the possible counts of columns, since the last ones may be empty.
    """
    listed = [found[1] for found in map(VIZIER_COLUMN.match, above.values()) if found]
    if len(listed) in widths:  # VizieR wraps the header itself, in mid-word
        return listed, {}
    units: list[str] = []
    unread: dict[int, str] = {}
    unknown: list[str] = []
    for number, line in reversed(above.items()):
        cells = _cells(line, delimiter, widths)
        roles = columns.roles_in(cells or names_in(line))
        commented = COMMENT.match(line)
        if len(roles) < 2 and _holds_units(cells, columns):
            units = units or cells
        elif cells and (len(roles) >= 2 or _another_order(cells, columns)):
            return _with_units(cells, units), unread
        elif len(roles) >= 3 and (not commented or roles[:3] != columns.required):
            raise InputError(
                f"the header in line {number}, {line[:60]!r}, does not name the {widths[0]} "
                "columns of the data"
            )
        else:
            if not commented and re.search(r"\d", line):
                unread[number] = line
            if (
                not (commented or unknown)
                and all(cells[1:])
                and not any(map(NUMBER.fullmatch, cells))
            ):
                unknown = cells
    return _with_units(unknown or [""] * widths[0], units), {}


def _cells(line: str, delimiter: str, widths: range) -> list[str]:
    """The line's cells if it has one for each column. It may be spaced unlike the rows."""
    text = LABEL.sub("", line)
    ways = [names_in(line), re.split(r" *\t\s*| {2,}", text.strip()), split(text, ",")]
    for cells in ways if delimiter == " " else [split(text, delimiter), *ways]:
        if len(cells) >= widths[0] and not any(cells[widths[-1] :]):
            return cells[: widths[-1]]
    return []


def _holds_units(cells: list[str], columns: Columns) -> bool:
    filled = [cell for cell in cells if not NO_UNIT.fullmatch(cell)]
    units = [cell for cell in filled if columns.units_in(cell) or OTHER_UNITS.fullmatch(cell)]
    return 0 < len(filled) <= 2 * len(units) and not columns.roles_in(units)


def _another_order(cells: list[str], columns: Columns) -> bool:
    pairs = zip(cells, columns.required, strict=False)
    return any(columns.role(cell) not in (None, role) for cell, role in pairs)


def _with_units(names: list[str], units: list[str]) -> list[str]:
    plain = ["" if NO_UNIT.fullmatch(unit) else unit.strip("()[]") for unit in units]
    return [
        (name or str(number)) + f" ({unit})" * bool(unit)
        for number, (name, unit) in enumerate(
            zip(names, plain + [""] * len(names), strict=False), 1
        )
    ]
