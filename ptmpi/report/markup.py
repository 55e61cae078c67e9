"""Sections as HTML. Everything goes through an element tree, so users' text is always escaped."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from ptmpi.report.sections import Section, Table

LONGEST_OPEN = 20  # longer tables start folded, but for the main one


def add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def add_section(parent: Element, section: Section, heading: str = "h2") -> Element:
    element = add(parent, "section")
    add(element, heading, section.title)
    for paragraph in section.paragraphs:
        opening, *rest = re.split("`(ptmpi [^`]*)`", paragraph)
        line = add(element, "p", opening)
        for command, after in zip(rest[::2], rest[1::2], strict=True):
            add(line, "code", command).tail = after
    if section.table:
        holder = element
        if len(section.table.rows) > LONGEST_OPEN and not section.title.startswith("Parameters"):
            holder = add(element, "details")
            add(holder, "summary", f"{len(section.table.rows)} rows")
        add_table(holder, section.table)
    return element


def add_table(parent: Element, table: Table) -> None:
    element = add(add(parent, "div", style="overflow-x:auto"), "table")
    styles = {"<": "text-align:left", ">": "text-align:right;white-space:nowrap"}
    for group, tag, rows in (("thead", "th", [table.head]), ("tbody", "td", table.rows)):
        body = add(element, group)
        for row in rows:
            line = add(body, "tr")
            for cell, side in zip(row, table.align, strict=True):
                add(line, tag, cell, style=styles[side])


def serialise(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def render_fragment(sections: Iterable[Section]) -> str:
    """For a notebook. The classes stop MathJax from reading dollar signs in names."""
    root = Element("div", {"class": "tex2jax_ignore mathjax_ignore"})
    for section in sections:
        add_section(root, section, "h4")
    return serialise(root)
