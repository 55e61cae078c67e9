"""Bayes factors between runs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError
from ptmpi.report.data import strict
from ptmpi.report.document import Section, Table, render_html, render_text
from ptmpi.report.numbers import plus_minus
from ptmpi.report.verdict import headline, why_no_evidence

# Kass and Raftery's (1995) grades, by the natural log of the Bayes factor.
GRADES = ((5, "very strong"), (3, "strong"), (1, "positive"), (0, "slight"))


@dataclass(frozen=True)
class ComparedRun:
    """One run against the run of highest evidence."""

    name: str
    converged: bool
    log_evidence: float
    log_evidence_error: float
    log_bayes_factor: float  # at most 0
    log_bayes_factor_error: float
    probability: float  # if the models were equally likely beforehand


@dataclass(frozen=True)
class Comparison:
    runs: tuple[ComparedRun, ...]  # highest evidence first
    notices: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dict(strict(self))

    def sections(self) -> list[Section]:
        best = self.runs[0]
        rows = [
            (
                run.name,
                plus_minus(run.log_evidence, run.log_evidence_error),
                plus_minus(run.log_bayes_factor, run.log_bayes_factor_error),
                f"{run.probability:.3g}",
                "" if run is best else grade(run, best),
            )
            for run in self.runs
        ]
        head = ("run", "log Z", "log Bayes factor", "probability", "evidence against")
        terms = (
            f"Natural logs, with one standard error, against {best.name}. The runs must share "
            "their data and their likelihood's constants. Probabilities take equal prior odds."
        )
        table = Table(head, rows, "<>>><")
        return [Section("Evidences", [terms], table), Section("Notices", self.notices)]

    def __str__(self) -> str:
        return render_text(self.sections())

    def _repr_html_(self) -> str:
        return render_html(self.sections())


def grade(run: ComparedRun, best: ComparedRun) -> str:
    if not (run.converged and best.converged):
        return "unknown: not converged"
    if not -run.log_bayes_factor > 2 * run.log_bayes_factor_error:
        return "none within the errors"
    return next(word for least, word in GRADES if -run.log_bayes_factor >= least)


def compare(results: Mapping[str, Posterior] | Iterable[Posterior]) -> Comparison:
    """Rank results by evidence. Give a dictionary to name them."""
    if not isinstance(results, Mapping):
        results = {str(r.folder or f"run {i}"): r for i, r in enumerate(results, start=1)}
    evidences, absent, notices = {}, [], []
    for name, result in results.items():
        note, error = result.record.job.evidence_note, result.log_evidence_error
        if result.log_evidence is None or not math.isfinite(result.log_evidence):
            absent.append(f"{name} has no evidence. {why_no_evidence(result)}")
            continue
        evidences[name] = (result.log_evidence, math.nan if error is None else error)
        doubt = "" if result.converged else f"{headline(result)}, so its evidence may be far off."
        remarks = filter(None, (doubt, result.record.outcome.approximation, note))
        notices += [f"{name}: {remark}" for remark in remarks]
    if not evidences or (absent and len(evidences) < 2):
        raise InputError(" ".join(["Nothing to compare.", *absent]))
    ranked = sorted(evidences.items(), key=lambda item: -item[1][0])
    best, (top, top_error) = ranked[0]
    total = sum(math.exp(value - top) for value, _ in evidences.values())
    runs = []
    for name, (value, error) in ranked:
        factor = (value - top, 0.0 if name == best else math.hypot(error, top_error))
        probability = math.exp(value - top) / total
        runs.append(ComparedRun(name, results[name].converged, value, error, *factor, probability))
    return Comparison(tuple(runs), (*notices, *absent))
