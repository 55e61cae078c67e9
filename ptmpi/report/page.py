"""The report: one HTML page that holds its own style and plots."""

import math
import shlex
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from ptmpi.analysis.diagnostics import diagnose
from ptmpi.analysis.posterior import NOTABLE_WEIGHT, Posterior
from ptmpi.report.document import Section, Table
from ptmpi.report.files import write_files
from ptmpi.report.methods import methods_section
from ptmpi.report.numbers import counted
from ptmpi.report.plots import draws, fit, run
from ptmpi.report.plots.draws import MOST_IN_CORNER, MOST_MARGINALS
from ptmpi.report.sections import check_section, finding_sections, time_section, time_shares
from ptmpi.report.webpage import Plot, page_path, render_page

MOST_ENLARGED_MODES = 3


def write_report(result: Posterior, path: str | PathLike[str]) -> Path:
    """Write the summary and the plots as one HTML page."""
    return write_files(result.record.job, {page_path(path): page(result)})[0]


def page(result: Posterior) -> str:
    title = f"ptmpi run {result.folder.resolve().name}" if result.folder else "ptmpi run"
    sections = [
        *finding_sections(result),
        *posterior_plots(result),
        methods_section(result),
        check_section(result),
        diagnostic_section(result),
        event_section(result),
        *run_plots(result),
        *job_sections(result),
    ]
    return render_page(title, sections, result)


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
        caption = "Only draws from the unshaded part are kept. Beta falls again for a replicate."
        yield Plot("History", [caption], draw=run.history)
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
