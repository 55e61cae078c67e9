"""Bayes factors between runs."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError
from ptmpi.report.data import strict
from ptmpi.report.document import Section, Table, render_html, render_text
from ptmpi.report.files import write_files
from ptmpi.report.numbers import plus_minus, share_with_error
from ptmpi.report.plots.evidences import evidences
from ptmpi.report.verdict import headline, why_no_evidence
from ptmpi.report.webpage import REPORT, Plot, page_path, render_page

# Kass and Raftery's (1995) grades, by the natural log of the Bayes factor.
GRADES = ((5, "very strong"), (3, "strong"), (1, "positive"), (0, "slight"))


@dataclass(frozen=True)
class ComparedRun:
    """One run against the run of highest evidence."""

    name: str
    converged: bool
    log_evidence: float
    log_evidence_error: float
    log_bayes_factor: float = 0.0  # at most 0
    log_bayes_factor_error: float = 0.0
    probability: float = math.nan  # at equal prior odds, if every value of `select` has an evidence
    probability_error: float = math.nan


@dataclass(frozen=True)
class Comparison:
    runs: tuple[ComparedRun, ...]  # those that have an evidence, the highest first
    notices: tuple[str, ...]
    converged: bool  # whether every run has, and gives an evidence
    results: Mapping[Any, Posterior] = field(repr=False, compare=False)  # by name, or by value
    over: str = ""  # what `select` chose among

    plot = evidences

    @property
    def names(self) -> list[str]:
        return [name_of(key) for key in self.results]

    def to_dict(self) -> dict[str, Any]:
        return dict(strict({key: each for key, each in vars(self).items() if key != "results"}))

    def sections(self) -> list[Section]:
        notices = Section("Notices", self.notices, kind="notices")
        if not self.runs:
            return [notices]
        best = self.runs[0]
        rows = [
            (
                run.name,
                plus_minus(run.log_evidence, run.log_evidence_error),
                plus_minus(run.log_bayes_factor, run.log_bayes_factor_error),
                share_with_error(run.probability, run.probability_error),
                "" if run is best and run.converged else grade(run, best),
            )
            for run in self.runs
        ]
        head = (self.over or "run", "log Z", "log Bayes factor", "probability", "evidence against")
        terms = (
            f"Natural logs, with one standard error, against {best.name}. The runs must share "
            "their data and their likelihood's constants. Probabilities take equal prior odds."
        )
        table = Section("Evidences", [terms], Table(head, rows, "<>>><"), "main")
        return [table, notices] if self.converged else [notices, table]

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the table and the plot as one HTML page, with links to the runs' own reports."""
        path, links = page_path(path), {}
        for name, result in zip(self.names, self.results.values(), strict=True):
            if result.folder and (own := result.folder / REPORT).exists():
                way = os.fsencode(os.path.relpath(own, path.parent))
                links[f"{self.over or 'run'} {name}"] = quote(way)
        plots = [Plot("Probabilities", ["Bars show one standard error."], draw=evidences)]
        sections = [*self.sections(), *(plots if self.runs else [])]
        job = next(iter(self.results.values())).record.job
        return write_files(job, {path: render_page("ptmpi comparison", sections, self, links)})[0]

    def __str__(self) -> str:
        return render_text(self.sections())

    def _repr_html_(self) -> str:
        return render_html(self.sections())


def name_of(key: object) -> str:
    return str(getattr(key, "__name__", key))


def grade(run: ComparedRun, best: ComparedRun) -> str:
    if not (run.converged and best.converged):
        return "unknown: not converged"
    if not -run.log_bayes_factor > 2 * run.log_bayes_factor_error:
        return "none within the errors"
    return next(word for least, word in GRADES if -run.log_bayes_factor >= least)


def compare(results: Mapping[str, Posterior] | Iterable[Posterior]) -> Comparison:
    """Rank results by evidence. Give a dictionary to name them."""
    if isinstance(results, Iterable) and not isinstance(results, Mapping):
        numbered = enumerate(results, start=1)
        results = {str(getattr(r, "folder", None) or f"run {i}"): r for i, r in numbered}
    if not (
        isinstance(results, Mapping) and all(isinstance(r, Posterior) for r in results.values())
    ):
        raise InputError("compare takes a list or dictionary of Results: `load` opens a folder")
    comparison = ranked(results)
    if len(comparison.runs) < max(min(len(results), 2), 1):
        raise InputError(" ".join(["Nothing to compare.", *comparison.notices]))
    return comparison


def ranked(
    results: Mapping[Any, Posterior], over: str = "", not_run: Sequence[str] = ()
) -> Comparison:
    """Those that have an evidence, with notices of the rest."""
    found, notices = [], []
    for key, result in results.items():
        name, error = name_of(key), result.log_evidence_error
        label = f"{over}={name}" if over else name
        if result.log_evidence is None or not math.isfinite(result.log_evidence):
            state = "" if result.converged else f"{headline(result)}. "
            notices.append(f"{label} has no evidence. {state}{why_no_evidence(result)}")
            continue
        error = math.nan if error is None else error
        found.append(ComparedRun(name, result.converged, result.log_evidence, error))
        doubt = "" if result.converged else f"{headline(result)}, so its evidence may be far off."
        remarks = doubt, result.record.outcome.approximation, result.record.job.evidence_note
        notices += [f"{label}: {remark}" for remark in filter(None, remarks)]
    notices += [f"Not run yet: {', '.join(not_run)}."] if not_run else []
    has_all = len(found) == len(results) + len(not_run)
    is_whole = has_all and all(run.converged for run in found)
    if over and not is_whole:
        notices.insert(0, "Do not quote these figures: the run of every value must converge.")

    # A value that has no evidence yet may hold all the probability.
    runs = _weighed(found, has_probabilities=has_all or not over)
    return Comparison(runs, tuple(notices), is_whole, dict(results), over)


def _weighed(runs: list[ComparedRun], has_probabilities: bool) -> tuple[ComparedRun, ...]:
    """In order, with their Bayes factors and probabilities. The errors count as independent."""
    runs, weighed = sorted(runs, key=lambda run: (-run.log_evidence, run.name)), []
    factors = np.array([run.log_evidence - runs[0].log_evidence for run in runs])
    errors = np.array([run.log_evidence_error for run in runs])
    shares = np.exp(factors) / (np.exp(factors).sum() if has_probabilities else np.nan)
    for index, run in enumerate(runs):
        # To first order, d ln p_i = (1 - p_i) d ln Z_i - the sum over the others of p_j d ln Z_j.
        slopes = shares.copy()
        slopes[index] = np.delete(shares, index).sum()
        weighed.append(
            replace(
                run,
                log_bayes_factor=float(factors[index]),
                log_bayes_factor_error=math.hypot(errors[index], errors[0]) if index else 0.0,
                probability=float(shares[index]),
                probability_error=float(shares[index]) * math.hypot(*slopes * errors),
            )
        )
    return tuple(weighed)
