"""Read the tables in a text file with astropy.

It reads the formats that describe themselves. In plain text it only splits the rows: left to
guess, it can take a row of data for the header, and it knows no semicolons or title lines.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from statistics import mode

from ptmpi.errors import InputError
from ptmpi.examples.columns import Columns
from ptmpi.examples.table import NUMBER, Table, library_reader
from ptmpi.examples.text_header import COMMENT, VIZIER_COLUMN, find_headings, names_in, split

FORMATS = {"%ECSV": "ecsv", "Byte-by-byte Description": "cds", r"\| *double *\|": "ipac"}
# Blank lines, a spreadsheet's empty rows, and the rule or the RDB types under a header.
FILLER = re.compile(r"[\s,;|\"`=+-]*|(\d*[NS]\t)+\d*[NS]\s*")
MISSING = re.compile(r"nan|-?inf|n/a|#[a-z/0]+[!?]?", re.IGNORECASE)
VALUE = re.compile(r"\d{5}|\d+[.,]\d")
KEY_AND_VALUE = re.compile(r"[A-Za-z][^,;\t]*(:\s|=)")
FOOTER = re.compile(rf"(?!.*({VALUE.pattern}))\W*[^\W\d].*")  # words, and no remains of a row
VIZIER_RULE = re.compile(r"^#?-+( -+)+", re.MULTILINE)
DATASET_NAME = re.compile(r"(?:polari[sz]ation|data_?set|spin)\"?[:= ]+\"?([\w+-]+)", re.IGNORECASE)
Lines = dict[int, str]  # by their number in the file


def read_text(path: str) -> str:
    text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


def read_tables(text: str, columns: Columns) -> list[Table]:
    """One table for each header in the text."""
    form = next((name for mark, name in FORMATS.items() if re.search(mark, text)), None)
    tables = [_described(text, form)] if form else _plain(text, columns)
    if not tables or not len(tables[0].rows):
        raise InputError(f"no row holds numbers for {', '.join(columns.required)}")
    return tables


def _described(text: str, form: str) -> Table:
    from astropy.io import ascii

    with library_reader(form.upper()):
        table = ascii.read(text.rstrip().split("\n"), format=form, guess=False)
    headings = [f"{c.name} ({c.unit})" if c.unit else c.name for c in table.itercols()]
    cells = [["" if x is None else str(x).strip() for x in c.tolist()] for c in table.itercols()]
    return Table.of(headings, list(zip(*cells, strict=True)))


def _plain(text: str, columns: Columns) -> list[Table]:
    blocks: list[tuple[Lines, Lines]] = []  # the text above each table, and its rows
    gap: Lines = {}
    rule = VIZIER_RULE.search(text) if "Details of Columns" in text else None
    for number, line in enumerate(text.split("\n"), 1):
        if FILLER.fullmatch(line):
            continue
        if not _is_data(line):
            gap[number] = unicodedata.normalize("NFKC", line.replace("⁻", "-"))  # as in nm⁻¹
            continue
        headers = (columns.roles_in(names_in(each)) for each in gap.values())
        if not blocks or any(set(columns.required) <= set(roles) for roles in headers):
            blocks.append((gap, {}))
        else:
            blocks[-1][1].update(_uncommented(gap))
        blocks[-1][1][number], gap = _with_bars(line, rule[0]) if rule else line, {}
    for _, rows in blocks[-1:]:
        rows |= {n: line for n, line in _uncommented(gap).items() if not FOOTER.fullmatch(line)}
    return [_table(above, rows, columns) for above, rows in blocks]


def _is_data(line: str) -> bool:
    """Generous, since a damaged row taken for a title would be lost."""
    if COMMENT.match(line) or VIZIER_COLUMN.match(line) or KEY_AND_VALUE.match(line):
        return False
    words = re.findall(r"[^\s,;|\"]+", line)
    numbers = sum(bool(NUMBER.fullmatch(word) or MISSING.fullmatch(word)) for word in words)
    mostly_numbers = numbers >= 3 or (numbers == 2 and len(words) <= 5 and VALUE.search(line))
    return bool(mostly_numbers or re.match(rf"\W*({VALUE.pattern})", line))


def _with_bars(line: str, rule: str) -> str:
    """VizieR's columns have fixed widths, so a cell may be blank or hold a space."""
    pairs = zip_longest(line, rule, fillvalue=" ")
    return "".join("|" if pair == (" ", " ") else pair[0] for pair in pairs)


def _uncommented(lines: Lines) -> Lines:
    return {number: line for number, line in lines.items() if not COMMENT.match(line)}


def _table(above: Lines, rows: Lines, columns: Columns) -> Table:
    delimiter = _delimiter(rows.values())
    cells = [split(line, delimiter) for line in rows.values()]
    filled = {sum(map(bool, row)) for row in cells}
    if delimiter == "\t" and len(filled) == 1:
        # Several tabs in a row may only align the columns, unless a header names them all.
        named = (sum(map(bool, split(line, "\t"))) for line in above.values())
        if max(named, default=0) <= min(filled):
            cells = [list(filter(None, row)) for row in cells]
    most = mode(map(len, cells))
    least = max((n for row in cells for n, cell in enumerate(row[:most], 1) if cell), default=1)
    headings, unread = find_headings(above, delimiter, range(least, most + 1), columns)
    width = len(headings)
    for number, line in unread.items():
        raise InputError(f"line {number}, {line[:60]!r}, under the header is no row of numbers")
    for count, (number, row) in enumerate(zip(rows, cells, strict=True), 1):
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"line {number}, data row {count}, {rows[number][:60]!r}, does not have the "
                f"{width} columns of the others: mend it, or start it with #"
            )
    if not above and [cell for cell in cells[0] if cell] == list(map(str, range(least))):
        raise InputError("the first line may number the columns: delete it, or write its 0 as 0.0")
    if delimiter == "," and width >= 6 and not any("." in line for line in rows.values()):
        raise InputError("commas seem to mark both columns and decimals: save it with semicolons")
    preamble = "\n".join(above.values())
    name = "".join(DATASET_NAME.findall(preamble)[-1:])
    return Table.of(
        headings, [row[:width] for row in cells], list(rows), name=name, preamble=preamble
    )


def _delimiter(lines: Iterable[str]) -> str:
    def of(line: str) -> str:
        line = re.sub(r'"[^"]*"| # .*', "x", line)
        if re.match(r"\s*\S+\.\d\S*(?<![,;|]) +[-+]?\d", line):
            return " "
        # In "1,5 2,5 3,5" the commas are decimal ones.
        marks = ";|\t" + "," * (not re.search(r",\d\S*(?<!,)\s+[-+]?\d+,", line))
        enough = 2 if re.search(r"\s", line) else 1
        return next((mark for mark in marks if line.count(mark) >= enough), " ")

    return mode(map(of, lines))
