"""What a line of progress says."""

from itertools import takewhile

from ptmpi.phases.outcome import Provisional
from ptmpi.record import Outcome
from ptmpi.report.numbers import counted, duration
from ptmpi.settings import Settings


def describe(
    outcome: Outcome, so_far: Provisional | None, settings: Settings, rate: float | None
) -> str:
    """`rate` is in evaluations a second, once it is known."""
    budget, ess = settings.max_evaluations, settings.ess
    parts = [f"{outcome.evaluations:,}{f' of {budget:,}' if budget else ''} evaluations"]
    if outcome.phase == "sampling":
        parts.append(f"ESS {outcome.ess:,.0f}{f' of {ess:,.0f}' if ess else ''}")
    failed = ("NaN", outcome.nan_count), ("timed out", outcome.timeout_count)
    parts += [f"{count:,} {kind}" for kind, count in failed if count]
    if outcome.best_fit:
        parts.append(f"best ln L {outcome.best_fit.log_likelihood:z.2f}")
    if so_far:
        parts.append(f"{counted(so_far.modes, 'mode')} so far")
        if so_far.log_evidence is not None:
            bound = "above " if outcome.phase == "anneal" else ""
            parts.append(f"provisional ln Z {bound}{so_far.log_evidence:z.2f}")
    waiting = f"waiting for {_awaited(outcome, so_far, settings)}"
    left = _time_left(outcome, settings, rate) if rate else ""
    return "; ".join(filter(None, [f"{outcome.phase}: {', '.join(parts)}", waiting, left]))


def _awaited(outcome: Outcome, so_far: Provisional | None, settings: Settings) -> str:
    if so_far is None:
        return "the first points"
    if so_far.beta < 1:
        whose = "beta" if outcome.phase == "anneal" else "the replicate's beta"
        return f"{whose} to rise from {so_far.beta:.2g} to 1"
    failing = [c.name for c in outcome.checks if c.passed is False and c.name != "warm-up"]
    if outcome.phase != "sampling":
        stage = "the walkers to settle" if so_far.is_stepping else "the search for missed mass"
        return stage + (f" (still to pass: {', '.join(failing)})" if failing else "")
    if failing:
        return f"the checks of {', '.join(failing)}"
    return "a more precise evidence" if settings.ess else "the end of the budget"


def _calls_since_warm_up(outcome: Outcome) -> int:
    """Less those of any replicates, which add no draws."""
    calls, end = 0, outcome.evaluations
    for event in takewhile(lambda each: each.phase != "Warmup", reversed(outcome.events)):
        calls, end = calls + (end - event.evaluations) * (event.phase != "SMC"), event.evaluations
    return calls


def _time_left(outcome: Outcome, settings: Settings, rate: float) -> str:
    """Nothing tells how long a warm-up will last, or whether a check will put the end off."""
    budget = settings.max_evaluations
    most = duration(max(budget - outcome.evaluations, 0) / rate) if budget else ""
    if settings.ess is None:
        return f"about {most} left" if most else ""
    if outcome.phase == "sampling" and outcome.events and 0 < outcome.ess < settings.ess:
        kept = _calls_since_warm_up(outcome)
        calls = kept * (settings.ess / outcome.ess - 1)
        if not budget or outcome.evaluations + calls < budget:
            return f"about {duration(calls / rate)} to that ESS"
    return f"the budget lasts about {most}" if most else ""
