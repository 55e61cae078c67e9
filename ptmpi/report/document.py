"""Sections of paragraphs and tables, and their rendering as plain text and as HTML.

HTML goes through an element tree, so users' text is always escaped.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

WIDTH = 100
MOST_UNFOLDED_ROWS = 25  # longer tables start folded in HTML, but for the main one
CELL_STYLES = {"<": "text-align:left", ">": "text-align:right;white-space:nowrap"}


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str  # "<" or ">" for each column


@dataclass(frozen=True)
class Section:
    """It is false if it has nothing under its title. `kind` is also its class in HTML."""

    title: str
    paragraphs: Sequence[str] = ()
    table: Table | None = None
    kind: Literal["plain", "good", "doubtful", "notices", "main", "mode"] = "plain"

    def __bool__(self) -> bool:
        return bool(self.paragraphs or (self.table and self.table.rows))


def render_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in filter(None, sections):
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


def render_html(sections: Iterable[Section]) -> str:
    """For a notebook. The classes stop MathJax from reading dollar signs in names."""
    root = Element("div", {"class": "tex2jax_ignore mathjax_ignore"})
    for section in filter(None, sections):
        add_section(root, section, "h4")
    return tostring(root, encoding="unicode", method="html")


def add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def add_section(parent: Element, section: Section, heading: str) -> Element:
    element = holder = SubElement(parent, "section", {"class": section.kind})
    add(element, heading, section.title)
    for paragraph in section.paragraphs:
        opening, *rest = re.split("`(ptmpi [^`]*)`", paragraph)
        line = add(element, "p", opening)
        for command, after in zip(rest[::2], rest[1::2], strict=True):
            add(line, "code", command).tail = after
    if section.table:
        if len(section.table.rows) > MOST_UNFOLDED_ROWS and section.kind != "main":
            holder = add(element, "details")
            add(holder, "summary", f"{len(section.table.rows)} rows")
        add_table(holder, section.table)
    return element


def add_table(parent: Element, table: Table) -> None:
    element = add(add(parent, "div", style="overflow-x:auto"), "table")
    for group, tag, rows in (("thead", "th", [table.head]), ("tbody", "td", table.rows)):
        body = add(element, group)
        for row in rows:
            line = add(body, "tr")
            for cell, side in zip(row, table.align, strict=True):
                add(line, tag, cell, style=CELL_STYLES[side])
