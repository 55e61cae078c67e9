"""The report: one HTML page that holds its own style and plots."""

import base64
import io
import math
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from ptmpi.analysis.diagnostics import diagnose
from ptmpi.analysis.posterior import NOTABLE_WEIGHT, Posterior
from ptmpi.errors import InputError
from ptmpi.report.document import Section, Table, add, add_section
from ptmpi.report.files import write_files
from ptmpi.report.numbers import counted
from ptmpi.report.optional import require
from ptmpi.report.plots import draws, fit, run
from ptmpi.report.plots.draws import MOST_IN_CORNER, MOST_MARGINALS
from ptmpi.report.sections import check_section, finding_sections, time_section, time_shares

MOST_ENLARGED_MODES = 3
DOTS_PER_INCH = 130  # shown at 100, so that it stays sharp on a dense screen


@dataclass(frozen=True)
class Plot(Section):
    """A section whose paragraphs are the caption of a figure."""

    draw: Callable[[Posterior], Any] = field(kw_only=True)


def write_report(result: Posterior, path: str | PathLike[str]) -> Path:
    """Write the summary and the plots as one HTML page."""
    path = Path(path).expanduser()
    if path.suffix not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so its name must end with .html, unlike {path}")
    return write_files(result.record.job, {path: page(result)})[0]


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
    sections = [
        *finding_sections(result),
        *posterior_plots(result),
        check_section(result),
        diagnostic_section(result),
        event_section(result),
        *run_plots(result),
        *job_sections(result),
    ]
    for number, section in enumerate(filter(None, sections)):
        element = add_section(body, section, "h2")
        element.set("id", f"part-{number}")
        if isinstance(section, Plot):
            add_image(element, section, result)
        if number and section.kind != "mode":  # the verdict comes right after the menu
            add(menu, "a", section.title, href=f"#part-{number}")
    return f"<!DOCTYPE html>\n{tostring(root, encoding='unicode', method='html')}\n"


def add_image(parent: Element, plot: Plot, result: Posterior) -> None:
    pyplot = require("matplotlib.pyplot")
    image = io.BytesIO()
    with pyplot.style.context("default"), pyplot.ioff():  # whatever the user's own settings
        figure = plot.draw(result)
        pyplot.close(figure)
        figure.set_dpi(DOTS_PER_INCH)
        # Unlike savefig, this draws the figure only once.
        require("matplotlib.backends.backend_agg").FigureCanvasAgg(figure).print_png(image)
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    add(parent, "img", src=source, alt=plot.title, width=f"{100 * figure.get_figwidth():.0f}")


def posterior_plots(result: Posterior) -> Iterator[Plot]:
    if result.record.curves:
        caption = (
            "The line is the median prediction; the bands hold 68% and 95% of the posterior's "
            "predictions, without the data's noise. Residuals are from the best fit."
        )
        yield Plot("Fit", [caption], draw=fit.fit)
    if not result.thinned.draws:
        return
    count = len(result.columns)
    caption = "Contours hold 68% and 95% of a mode." if count > 1 else "A histogram of the draws."
    if count > MOST_IN_CORNER:
        caption += (
            f" Shown are the {MOST_IN_CORNER} of {count} parameters that best tell modes apart, "
            "press on a bound, or are most correlated. In Python, plot_corner(names) draws others."
        )
    yield Plot("Posterior", [caption], draw=draws.corner)
    if count > MOST_IN_CORNER:
        some = f"{MOST_MARGINALS} of the {count} parameters" if count > MOST_MARGINALS else ""
        yield Plot("Marginals", [f"{some or 'Each parameter'} alone."], draw=draws.marginals)
    for mode in result.sampled_modes(NOTABLE_WEIGHT)[:MOST_ENLARGED_MODES]:
        enlarged = partial(draws.corner, mode=mode.number)
        yield Plot(f"Mode {mode.number} alone", ["On axes of its own."], kind="mode", draw=enlarged)
    caption = (
        "Dots are all walkers, and the line follows one. In a healthy run the bands are level "
        "and the line crosses them often."
    )
    yield Plot("Traces", [caption], draw=draws.trace)


def run_plots(result: Posterior) -> Iterator[Plot]:
    outcome = result.record.outcome
    if len(outcome.betas) > 1:
        caption = (
            "A swap rate near zero cuts the ladder in two. A round trip carries a state from the "
            "hottest rung to T=1 and back."
        )
        yield Plot("Ladder", [caption], draw=run.ladder)
    if outcome.history:
        yield Plot("History", ["Only draws from the unshaded part are kept."], draw=run.history)
    if time_shares(outcome.effort):
        (caption,) = time_section(outcome.effort).paragraphs
        yield Plot("Where the time went", [caption], draw=run.time_spent)


def event_section(result: Posterior) -> Section:
    rows = [(f"{e.evaluations:,}", e.phase, e.reason) for e in result.record.outcome.events]
    return Section("Phases", table=Table(("evaluations", "entered", "reason"), rows, "><<"))


def diagnostic_section(result: Posterior) -> Section:
    """From the thinned sample, so that a report's time and memory stay bounded."""
    thinned = result.thinned
    if not thinned.draws:
        return Section("Chain diagnostics")
    columns = map(thinned.as_chains, thinned.sample.values.T[: len(result.names)])
    found = diagnose(result.record, columns, thinned.as_chains(thinned.sample.log_likelihood))
    figures = (
        ("Gelman-Rubin", found.gelman_rubin, ".3f"),
        ("split R-hat", found.r_hat, ".3f"),
        ("effective length", found.effective_length, ",.0f"),
        ("bulk ESS", found.ess_bulk, ",.0f"),
        ("tail ESS", found.ess_tail, ",.0f"),
    )
    rows = [
        (name, *("n/a" if math.isnan(f[name]) else format(f[name], how) for _, f, how in figures))
        for name in result.names
    ]
    length = thinned.draws // thinned.walkers
    chains = f"{counted(thinned.walkers, 'chain')} of {counted(length, 'draw')}"
    if thinned.sample.stride > 1:
        chains += f", thinned here to one in {thinned.sample.stride}, which lowers the sizes below"
    paragraphs = [
        f"{chains}. Split R-hat may reach 1 + {thinned.walkers}/ESS even when all is well. "
        "By the median-likelihood rule, the slowest walker's burn-in ends at draw "
        f"{found.burn_in.max() * thinned.sample.stride:,}."
    ]
    if found.acceptance:
        rates = ", ".join(f"{move} {rate:.0%}" for move, rate in found.acceptance.items())
        paragraphs.append(f"Acceptance at T=1: {rates}.")
    head = ("parameter", *(title for title, _, _ in figures))
    return Section("Chain diagnostics", paragraphs, Table(head, rows, "<>>>>>"))


def job_sections(result: Posterior) -> list[Section]:
    job = result.record.job
    priors = [(each.name, each.prior) for each in job.parameters]
    settings = {"model": shlex.join(job.command)} if job.command else {}
    given = job.settings | {"seed": job.seed}
    settings |= {key: str(value) for key, value in given.items() if value is not None}
    unset = ", ".join(key for key in given if key not in settings)
    table = Table(("setting", "value"), list(settings.items()), "<<")
    versions = ", ".join(f"{package} {version}" for package, version in job.versions.items())
    return [
        Section("Priors", table=Table(("parameter", "prior"), priors, "<<")),
        Section("Settings", [f"Set to None: {unset}."] if unset else [], table),
        Section("Versions", [versions]),
    ]
