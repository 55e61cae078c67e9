"""Say where a run stands."""

import math
from dataclasses import replace

import numpy as np

from ptmpi.engine.dynamic.weighing import account_boosted
from ptmpi.engine.judging import verdict
from ptmpi.engine.judging.estimates import effective_sizes, standard_error
from ptmpi.engine.judging.evidence import bridge_evidence, ladder_evidence
from ptmpi.engine.judging.keeping import account
from ptmpi.engine.judging.ledger import Ledger, total
from ptmpi.engine.methods import amended
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.engine.steps.calls import better_fit
from ptmpi.record import Draws, Milestone, ModeWeight, Outcome

MOST_MILESTONES = 200
# A region that would hold this many effective draws may have gone unseen, which no scatter shows.
UNSEEN_DRAWS = 15


def _with_estimates(sampler: Sampler, run: Run, ledger: Ledger, outcome: Outcome) -> Outcome:
    model, whole = sampler.model, total(ledger.epochs)
    sizes, shares = effective_sizes(whole), whole.visits / whole.draws
    ess, cells = float(sizes.min()), run.plan.copies * sampler.walkers
    bridge, ladder = bridge_evidence(ledger), ladder_evidence(ledger, run.support)
    checks = (
        verdict.size_check(ess, sampler.settings.ess),
        verdict.mixing_check(ess, sampler.walkers, cells),
        verdict.drift_check(ledger),
        verdict.populations_check(whole, ledger.log_pivot, sampler.population),
        verdict.evidences_check(bridge, ladder, len(run.plan.betas)),
        verdict.weights_check(whole),
        *outcome.checks[1:],
    )
    modes = map(
        ModeWeight, range(shares.shape[1]), shares.mean(0).tolist(), standard_error(shares).tolist()
    )
    outcome = replace(
        outcome,
        phase="sampling",
        checks=checks,
        first_kept_round=whole.first_round,
        ess=ess,
        ess_by_parameter=tuple(sizes[: model.dim].tolist()),
        r_hat=verdict.r_hat(ess, sampler.walkers),
        modes=tuple(sorted((mode for mode in modes if mode.weight), key=lambda mode: -mode.weight)),
        acceptance={
            move.name: float(accepted / tries)
            for move, (tries, accepted) in zip(sampler.menu.moves, whole.moves, strict=True)
            if tries
        },
    )
    offset, best = model.log_evidence_offset, bridge or ladder
    if offset is None or best is None or best.error > verdict.VAGUE:
        return outcome
    return replace(
        outcome,
        log_evidence=best.value + offset,
        log_evidence_error=math.hypot(
            best.error, model.log_evidence_offset_error, UNSEEN_DRAWS / ess
        ),
        ladder_log_evidence=ladder.value + offset if ladder else None,
        ladder_log_evidence_error=ladder.error if ladder else None,
    )


def assess(sampler: Sampler, run: Run) -> Outcome:
    """Judge the run by its ledger. Its history and best fit carry over from the last outcome."""
    old, hunting = run.outcome, run.hunting
    finding = (
        f"The anneal has reached beta = {run.plan.cold.beta:.3g}, and has no draws at T=1 yet."
        if run.descent
        else "The warm-up has not ended, so these draws may not follow the posterior."
    )
    outcome = Outcome(
        "running",
        "anneal" if run.descent else "warm-up",
        run.evaluations,
        (
            verdict.warm_up_check(finding),
            verdict.hunt_check(hunting.hunts, hunting.empty, hunting.wanted),
        ),
        run.nan_count,
        first_kept_round=run.round,
        best_fit=old.best_fit,
        betas=old.betas,
        swap_rates=old.swap_rates,
        round_trips=old.round_trips,
        history=old.history,
        recursion=old.recursion,
    )
    if run.ledger and run.ledger.epochs:
        outcome = _with_estimates(sampler, run, run.ledger, outcome)
    return amended(sampler, run, outcome)


def noting(sampler: Sampler, run: Run, trace: Trace) -> Run:
    """Add a round to the history, and look through it for a better fit."""
    old, cold, boost = run.outcome, trace.cold, run.plan.log_boost
    fresh = trace.offers.accepted
    milestone = Milestone(
        run.evaluations,
        "anneal" if run.descent else "sampling" if run.ledger else "warm-up",
        run.plan.cold.beta,
        float(cold.log_likelihood.mean()),
        1.0 if boost is None else float(np.exp(boost.max())),
        float(fresh.mean()),
        old.ess,
    )
    history = (*old.history, milestone)
    if len(history) > MOST_MILESTONES:
        marks = np.log([mark.evaluations + 1 for mark in history])
        closest = 1 + int(np.argmin(marks[2:] - marks[:-2]))
        history = history[:closest] + history[closest + 1 :]
    likeliest = fresh & (cold.log_likelihood >= np.quantile(cold.log_likelihood[-4:], 0.75))
    best = better_fit(
        old.best_fit, sampler.model, cold.points[likeliest], cold.log_likelihood[likeliest]
    )
    trips = old.round_trips + trace.tally.round_trips
    return replace(run, outcome=replace(old, history=history, best_fit=best, round_trips=trips))


def glance(run: Run) -> Outcome:
    """The outcome as of the last review, at no cost."""
    return replace(run.outcome, evaluations=run.evaluations, nan_count=run.nan_count)


def report(sampler: Sampler, run: Run) -> tuple[Outcome, Draws | None]:
    """The outcome with the open round counted in, and the draws that no review has handed over."""
    draws = run.rough_draws
    if run.trace:
        run = noting(sampler, run, trace := run.trace)
        if run.dynamic and run.dynamic.shelf:
            run, draws = account_boosted(sampler, run, trace) if run.ledger else (run, draws)
        elif not run.descent and (run.ledger or not draws):
            ledger, draws, _ = account(sampler, run, trace)
            run = replace(run, ledger=ledger)
    outcome = assess(sampler, run)
    if outcome.phase != "sampling" and draws:
        outcome = replace(outcome, first_kept_round=draws.round)
    return outcome, draws
