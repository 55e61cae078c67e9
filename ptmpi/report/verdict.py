"""The verdict in words, the next step, and notices that qualify the figures."""

import re
import shlex
from itertools import chain

import numpy as np

from ptmpi.analysis.bounds import PriorEffect
from ptmpi.analysis.posterior import Posterior
from ptmpi.report.numbers import counted, limit


def is_search(result: Posterior) -> bool:
    """Whether `find_best_fit` made the run. Only a search has a cooling schedule."""
    return "schedule" in result.record.job.settings


def is_trusted(result: Posterior) -> bool:
    """Whether the run's figures can be quoted with no caveat."""
    return result.converged and not result.record.outcome.approximation


def headline(result: Posterior) -> str:
    if is_search(result) and result.status in ("converged", "unconverged"):
        return "Search finished" if result.converged else "Search not finished"
    if result.converged:
        return "Converged, but approximate" if result.record.outcome.approximation else "Converged"
    words = {"running": "Not finished", "stopped": "Stopped early", "failed": "Failed"}
    return words.get(result.status, "Not converged")


def verdict(result: Posterior) -> str:
    """How the run ended, and how far its figures can be trusted."""
    outcome = result.record.outcome
    spent = counted(result.evaluations, "evaluation")
    if is_search(result):
        return f"This search for the best fit has made {spent}. It gives no draws or intervals."
    if result.converged:
        return f"The effective sample size is {result.ess:,.0f} after {spent}, and no check failed."
    ending = {
        "running": f"The job seems to be running. It last saved after {spent}.",
        "stopped": f"A signal, a time limit or a crash stopped the job. {spent} are kept.",
        "failed": f"An error ended the job. Its last save, after {spent}, is intact.",
    }.get(result.status, f"The job ended after {spent}.")
    if outcome.phase == "anneal":
        beta = f" (beta = {outcome.history[-1].beta:.2g})" if outcome.history else ""
        return f"{ending} Tempered SMC had not reached the posterior{beta}, so there are no draws."
    if outcome.phase == "warm-up":
        return f"{ending} The warm-up had not ended: the figures show only where the walkers were."
    if outcome.converged:
        return f"{ending} No check fails so far, at an effective sample size of {result.ess:,.0f}."
    grounds = "It does not pass every check" if result.checks else "No check has been made yet"
    return f"{ending} {grounds}, so do not quote these figures."


def failures(result: Posterior) -> list[str]:
    """A job that has yet to end needs no advice: more rounds are likely to mend its checks."""
    failed = [check for check in result.checks if check.passed is False]
    if result.record.outcome.phase != "sampling":
        return []  # the verdict has said why
    if result.status == "unconverged":
        return [f"Failed: {check.name}. {check.finding}" for check in failed]
    return [f"Not passed yet: {', '.join(check.name for check in failed)}."] if failed else []


def next_step(result: Posterior) -> str:
    if result.converged and is_search(result):
        return "Sample the model for intervals, modes and an evidence."
    if result.converged:
        return "Look over the plots, and confirm a result that matters with another seed."
    folder = shlex.quote(str(result.folder)) if result.folder else ""
    by_command = bool(result.record.job.command and folder)
    again = "run the same script again" if folder else "sample again"
    resume = f"run `ptmpi resume {folder}`" if by_command else again
    if result.status == "running":
        return f"Wait for the job. If it is gone, {resume} to continue."
    if failure := result.record.outcome.failure:
        return f"Mend the cause, then {resume}. The cause: {failure.rstrip('.')}."
    if result.status == "failed":
        return f"Mend the cause, which the job's log names, then {resume}."
    if result.status == "stopped":
        if folder:
            return f"To continue, {resume}."
        return "Nothing was written: sample again, with `output` set so that the run can resume."
    advice = (re.split(r"(?<=\.) ", each.advice) for each in result.checks if each.passed is False)
    sentences = dict.fromkeys(filter(None, chain.from_iterable(advice)))  # checks share advice
    budget = "--max-evaluations" if by_command else "max_evaluations"
    return " ".join([*sentences, f"To go on, {resume} with a higher {budget}."])


def why_no_evidence(result: Posterior) -> str:
    if note := result.record.job.evidence_note:
        return note
    if is_search(result) or result.record.outcome.approximation:
        return "This method gives no evidence."
    if result.record.outcome.phase != "sampling":
        return "There is no estimate yet."
    return "There is no estimate. One needs the mixture move, or more than one rung."


def further_reading(result: Posterior) -> str:
    if not result.folder:
        return "result.report('report.html') draws the plots; result.export(FILE) saves the draws."
    folder = shlex.quote(str(result.folder))
    return f"`ptmpi report {folder}` draws the plots; `ptmpi export {folder} FILE` saves the draws."


def notices(result: Posterior) -> list[str]:
    outcome = result.record.outcome
    found = [outcome.approximation] if outcome.approximation else []
    for event, count in (("returned NaN", outcome.nan_count), ("timed out", outcome.timeout_count)):
        if count:
            found.append(
                f"The likelihood {event} in {count:,} of {result.evaluations:,} evaluations. "
                "Those points count as impossible, which cuts them out of the posterior."
            )
    if pressed := [pressing(result, e) for e in result.prior_effects if e.bound is not None]:
        advice = "Quote the limit if the bound is physical, and otherwise widen the prior."
        found.append(" ".join([*pressed, advice]))
    free = [
        effect.name + (f" (in mode {effect.mode})" if effect.mode else "")
        for effect in result.prior_effects
        if effect.bound is None
    ]
    if free:
        found.append(f"The data hardly constrain {', '.join(free)}: the interval is the prior's.")
    undefined = ~np.isfinite(result.thinned.sample.values)
    for parameter, column in zip(result.columns, undefined.T, strict=True):
        if column.any():
            found.append(
                f"{parameter.name} is not finite at {100 * column.mean():.3g}% of the draws. "
                "Its interval leaves those out."
            )
    return found


def pressing(result: Posterior, effect: PriorEffect) -> str:
    name, where = effect.name, f" in mode {effect.mode}" if effect.mode else ""
    text = f"{name} presses on its prior's {effect.kind} bound, {effect.bound:.10g}{where}."
    if one_sided := result.limits(effect.mode).get(name):
        own = result.modes[effect.mode - 1].intervals if effect.mode else result.intervals
        text += f" Its 95% limit is {name} {limit(*one_sided, own[name])}."
    return text
