"""The summary as plain data, for JSON."""

import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Floats
from ptmpi.report import verdict
from ptmpi.report.methods import methods


def strict(value: Any) -> Any:
    """A copy made of JSON's own types. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if is_dataclass(value):
        return strict(vars(value))
    if isinstance(value, Mapping):
        return {key: strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [strict(each) for each in value]
    return strict(value.tolist()) if hasattr(value, "tolist") else value


def summary_data(result: Posterior) -> dict[str, Any]:
    """The summary, unrounded, as data that strict JSON can hold."""
    job, outcome, best = result.record.job, result.record.outcome, result.best_fit

    def by_name(point: Floats | None) -> dict[str, float] | None:
        return None if point is None else dict(zip(result.names, point, strict=True))

    parameters = {
        each.name: (vars(result.intervals[each.name]) if result.intervals else {})
        | {"unit": each.unit, "prior": each.prior, "periodic": each.periodic}
        | {"derived": each in job.derived}
        for each in result.columns
    }
    data = {
        "converged": result.converged,
        "status": result.status,
        "phase": outcome.phase,
        "verdict": f"{verdict.headline(result)}. {verdict.verdict(result)}",
        "next_step": verdict.next_step(result),
        "notices": verdict.notices(result),
        "evaluations": result.evaluations,
        "draws": result.thinned.draws,
        "ess": result.ess,
        "r_hat": outcome.r_hat,
        "nan_count": outcome.nan_count,
        "timeout_count": outcome.timeout_count,
        "failure": outcome.failure or None,
        "approximation": outcome.approximation,
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
        "evidence_note": job.evidence_note,
        "names": result.names,
        "parameters": parameters,
        "fixed": result.fixed,
        "best_fit": best and vars(best) | {"point": by_name(best.point)},
        "modes": [vars(mode) | {"best_point": by_name(mode.best_point)} for mode in result.modes],
        "prior_effects": result.prior_effects,
        "limits": result.limits(),
        "probabilities": result.probabilities,
        "combinations": result.combinations,
        "chi_squared": result.chi_squared,
        "best_log_likelihood": result.best_log_likelihood,
        "methods": methods(result),
        "checks": result.checks,
        "events": outcome.events,
        "time": outcome.effort,
        "seed": result.seed,
        "settings": job.settings,
        "versions": job.versions,
    }
    return dict(strict(data))
