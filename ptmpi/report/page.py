"""The report: one HTML page that holds its own style and pictures."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from ptmpi.analysis.posterior import NOTABLE_WEIGHT, Posterior
from ptmpi.errors import InputError
from ptmpi.report import plots
from ptmpi.report.appendix import diagnostic_section, job_sections
from ptmpi.report.files import text_writer, write_files
from ptmpi.report.markup import add, add_section, serialise
from ptmpi.report.optional import require
from ptmpi.report.plots.draws import MOST_IN_CORNER, MOST_MARGINALS
from ptmpi.report.sections import (
    Section,
    check_section,
    finding_sections,
    time_section,
    time_shares,
    verdict_section,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ENLARGED_MODES = 3
DOTS_PER_INCH = 130


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    plot: Callable[[Posterior], "Figure"]


def write_report(result: Posterior, path: Path) -> Path:
    if path.suffix not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so its name must end with .html, unlike {path}")
    require("corner")
    return write_files(result.record.job, {path: lambda to: text_writer(page(result))(to)})[0]


def page(result: Posterior) -> str:
    title = f"ptmpi run {result.folder.resolve().name}" if result.folder else "ptmpi run"
    root = Element("html", lang="en")
    head, body = add(root, "head"), add(root, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "title", title)
    add(head, "style", files("ptmpi.report").joinpath("page.css").read_text(encoding="utf-8"))
    add(body, "h1", title)
    menu = add(body, "nav")
    trusted = result.converged and not result.record.outcome.approximation
    kind = "verdict good" if trusted else "verdict doubtful"
    add_section(body, verdict_section(result)).set("class", kind)
    for number, part in enumerate(filter(None, parts(result))):
        if isinstance(part, Picture):
            element = add_section(body, Section(part.title, [part.caption]))
            add_image(element, part, result)
        else:
            element = add_section(body, part)
        element.set("id", "notices" if part.title == "Notices" else f"part-{number}")
        if not part.title.startswith("Mode "):
            add(menu, "a", part.title, href=f"#{element.get('id')}")
    return f"<!DOCTYPE html>\n{serialise(root)}\n"


def parts(result: Posterior) -> Iterator[Section | Picture]:
    """What follows the verdict: the findings, then the grounds for them, then the job."""
    yield from finding_sections(result)
    yield from posterior_pictures(result)
    yield check_section(result.checks)
    if result.scan.draws:
        yield diagnostic_section(result)
    yield from run_pictures(result)
    yield from job_sections(result)


def add_image(parent: Element, picture: Picture, result: Posterior) -> None:
    pyplot = require("matplotlib.pyplot")
    image = io.BytesIO()
    with pyplot.style.context("default"), pyplot.ioff():  # whatever the user's own settings
        figure = picture.plot(result)
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH)
        pyplot.close(figure)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    add(parent, "img", src=source, alt=picture.title, width=f"{100 * figure.get_figwidth():.0f}")


def posterior_pictures(result: Posterior) -> Iterator[Picture]:
    if result.record.curves:
        caption = (
            "The line is the median prediction; the bands hold 68% and 95% of the posterior's "
            "predictions, without the data's noise. Residuals are from the best fit."
        )
        yield Picture("Fit", caption, plots.fit)
    if not result.scan.draws:
        return
    count = len(result.columns)
    caption = "Contours hold 68% and 95% of a mode." if count > 1 else "A histogram of the draws."
    if count > MOST_IN_CORNER:
        caption += (
            f" Shown are the {MOST_IN_CORNER} of {count} parameters that best tell modes apart, "
            "press on a bound, or are most correlated. In Python, plot_corner(names) draws others."
        )
    yield Picture("Posterior", caption, plots.corner)
    if count > MOST_IN_CORNER:
        some = f"{MOST_MARGINALS} of the {count} parameters" if count > MOST_MARGINALS else ""
        yield Picture("Marginals", f"{some or 'Each parameter'} alone.", plots.marginals)
    for mode in result.modes[:MOST_ENLARGED_MODES] if len(result.modes) > 1 else ():
        if mode.intervals and mode.weight >= NOTABLE_WEIGHT:
            enlarged = partial(plots.corner, mode=mode.number)
            yield Picture(f"Mode {mode.number} alone", "On axes of its own.", enlarged)
    caption = (
        "Dots are all walkers, and the line follows one. In a healthy run the bands are level "
        "and the line crosses them often."
    )
    yield Picture("Traces", caption, plots.trace)


def run_pictures(result: Posterior) -> Iterator[Picture]:
    outcome = result.record.outcome
    if len(outcome.betas) > 1:
        caption = (
            "A swap rate near zero cuts the ladder in two. A round trip carries a state from the "
            "hottest rung to T=1 and back."
        )
        yield Picture("Ladder", caption, plots.ladder)
    if outcome.history:
        yield Picture("History", "Only draws from the unshaded part are kept.", plots.history)
    if time_shares(outcome.effort):
        (caption,) = time_section(outcome.effort).paragraphs
        yield Picture("Where the time went", caption, plots.time_spent)
