"""The report's closing tables: chain diagnostics, and what is needed to repeat the run."""

import math
import shlex

from ptmpi.analysis.diagnostics import diagnose
from ptmpi.analysis.posterior import Posterior
from ptmpi.report.numbers import counted
from ptmpi.report.sections import Section, Table


def diagnostic_section(result: Posterior) -> Section:
    """From the thinned sample, so that a report's time and memory stay bounded."""
    scan = result.scan
    columns = map(scan.as_chains, scan.sample.values.T[: len(result.names)])
    found = diagnose(result.record, columns, scan.as_chains(scan.sample.log_likelihood))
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
    chains = f"{counted(scan.walkers, 'chain')} of {counted(scan.draws // scan.walkers, 'draw')}"
    if scan.sample.stride > 1:
        chains += f", thinned here to one in {scan.sample.stride}, which lowers the sizes below"
    paragraphs = [
        f"{chains}. Split R-hat may reach 1 + {scan.walkers}/ESS even when all is well. "
        "By the median-likelihood rule, the slowest walker's burn-in ends at draw "
        f"{found.burn_in.max() * scan.sample.stride:,}."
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
