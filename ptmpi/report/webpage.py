"""Sections and figures as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from ptmpi.errors import InputError
from ptmpi.report.document import Section, add, add_section
from ptmpi.report.optional import require

REPORT = "report.html"  # in the folder of a run, or of `select`
DOTS_PER_INCH = 130  # shown at 100, so that it stays sharp on a dense screen


@dataclass(frozen=True)
class Plot(Section):
    """A section whose paragraphs are the caption of a figure."""

    draw: Callable[[Any], Any] = field(kw_only=True)  # from the page's subject


def page_path(path: str | PathLike[str]) -> Path:
    if (path := Path(path).expanduser()).suffix not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so its name must end with .html, unlike {path}")
    return path


def render_page(
    title: str, sections: Iterable[Section], subject: object, links: Mapping[str, str] | None = None
) -> str:
    """The menu leads to the sections, and to the address of each text in `links`."""
    root = Element("html", lang="en")
    head, body = add(root, "head"), add(root, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", title)
    add(head, "style", files("ptmpi.report").joinpath("page.css").read_text(encoding="utf-8"))
    add(body, "h1", title)
    menu = add(body, "nav")
    for number, section in enumerate(filter(None, sections)):
        element = add_section(body, section, "h2")
        element.set("id", f"part-{number}")
        if isinstance(section, Plot):
            add_image(element, section, subject)
        if number and section.kind != "mode":  # the verdict comes right after the menu
            add(menu, "a", section.title, href=f"#part-{number}")
    for text, address in (links or {}).items():
        add(menu, "a", text, href=address)
    return f"<!DOCTYPE html>\n{tostring(root, encoding='unicode', method='html')}\n"


def add_image(parent: Element, plot: Plot, subject: object) -> None:
    pyplot = require("matplotlib.pyplot")
    image = io.BytesIO()
    with pyplot.style.context("default"), pyplot.ioff():  # whatever the user's own settings
        figure = plot.draw(subject)
        pyplot.close(figure)
        figure.set_dpi(DOTS_PER_INCH)
        # Unlike savefig, this draws the figure only once.
        canvas = require("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
        canvas.draw()
    from PIL import Image  # which comes with Matplotlib

    # With 256 colours, the page is a third of the size, and is written sooner.
    Image.fromarray(np.asarray(canvas.buffer_rgba())).quantize().save(image, "png")
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    add(parent, "img", src=source, alt=plot.title, width=f"{100 * figure.get_figwidth():.0f}")
