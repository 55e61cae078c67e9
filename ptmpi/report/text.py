"""Sections as plain text for a terminal or a log."""

import re
import textwrap
from collections.abc import Iterable

from ptmpi.report.sections import Section, Table

WIDTH = 100


def render_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        lines = [line for paragraph in section.paragraphs for line in wrap(paragraph, WIDTH - 2)]
        if section.table:
            lines += table_lines(section.table)
        blocks.append("\n".join([section.title, *(f"  {line}".rstrip() for line in lines)]))
    return "\n\n".join(blocks)


def wrap(paragraph: str, width: int) -> list[str]:
    """Break into lines, but never inside a `command`, which people will paste, or a +/-."""
    glued = re.sub(
        r"`[^`]*`| \+/- ", lambda match: match[0].replace(" ", "\0"), printable(paragraph)
    )
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def printable(text: str) -> str:
    """Control characters in a name must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def table_lines(table: Table) -> list[str]:
    """Aligned columns. A last column of prose wraps under itself."""
    rows = [[printable(cell) for cell in row] for row in (table.head, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    indent = sum(widths[:-1]) + 2 * (len(widths) - 1)
    lines = []
    for row in rows:
        cells = [f"{c:{side}{w}}" for c, side, w in zip(row, table.align, widths, strict=True)]
        more: list[str] = []
        if table.align[-1] == "<" and row[-1].strip():
            cells[-1], *more = wrap(row[-1], max(WIDTH - 2 - indent, 40))
        lines += ["  ".join(cells), *(" " * indent + line for line in more)]
    return lines
