"""Say where a run stands: its estimates, its checks, and for what `ess` it may stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ptmpi.density.clusters import cluster_sample
from ptmpi.estimate import checks
from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.errors import (
    Estimate,
    bridge_evidence,
    ladder_evidence,
    mode_weights,
    stated_sizes,
    unseen_mass,
)
from ptmpi.estimate.statistics import ChainStatistics
from ptmpi.methods.cooling import BestFitSettings
from ptmpi.methods.dynamic import APPROXIMATIONS, finish_check, weights_check
from ptmpi.phases.state import SMC, Boosted, Done, SamplerState, Sampling
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.record import Check, Milestone, ModeWeight, Outcome, PhaseName
from ptmpi.tempering.trace import Trace

MOST_MILESTONES = 200
VAGUE_EVIDENCE = 3.0  # nats of error, past which none is reported
PRECISION_PRICE = 2.5  # times the `ess` wanted, that a run may spend on a precise evidence
COLLAPSED_STATES = 60_000  # kept ones, after which collapsed boost weights are given up
GLANCE = 1000  # points of the pool, from which modes are counted for a line of progress


@dataclass(frozen=True)
class Provisional:
    """Rough figures, for progress only. Making them calls no likelihood, and changes no chain."""

    beta: float  # of the SMC, if one is under way
    is_stepping: bool  # or else at a round's end, where the attempts are made
    modes: int
    log_evidence: float | None  # a lower bound during the first SMC


def provisional(problem: Problem, state: SamplerState) -> Provisional:
    beta, stepping, state = state.tuning.cold.beta, state.steps_left > 0, state.main_run
    outcome, phase, space = state.outcome, state.phase, problem.space
    if outcome.modes:
        return Provisional(beta, stepping, len(outcome.modes), outcome.log_evidence)
    rung, pool, symmetry = state.tuning.cold, state.pool.thinned(GLANCE), state.tuning.symmetry
    *_, masses = cluster_sample(rung.mixture, pool, rung.beta, space)
    modes = int((masses > min(POLICY.notable_mass, masses.max() / 2)).sum())
    if (offset := problem.model.log_evidence_offset) is None:
        return Provisional(beta, stepping, modes, None)
    if isinstance(phase, SMC):  # the mean only rises with beta
        value = phase.log_evidence + (1 - beta) * float(state.cold.log_likelihood.mean())
    else:
        value = Coverage.of(rung, state.cold, space).log_evidence
    return Provisional(
        beta, stepping, modes, value + offset + (symmetry.log_copies if symmetry else 0)
    )


def kept_statistics(state: SamplerState) -> ChainStatistics | None:
    phase = state.main_run.phase
    if isinstance(phase, Sampling | Boosted) and phase.statistics.batches:
        return phase.statistics
    return None


def _phase_shown(state: SamplerState) -> PhaseName:
    if isinstance(state.main_run.phase, SMC):
        return "anneal"
    return "sampling" if kept_statistics(state) else "warm-up"


def with_milestone(state: SamplerState, trace: Trace) -> SamplerState:
    """Add a round to the history, which only plots read."""
    old, boost = state.outcome, state.tuning.log_boost
    if isinstance(state.phase, SMC) and kept_statistics(state):
        return state  # a replicate's rounds would pass for those of the kept draws
    milestone = Milestone(
        state.evaluations,
        _phase_shown(state),
        state.tuning.cold.beta,
        float(trace.cold.log_likelihood.mean()),
        1.0 if boost is None else float(np.exp(boost.max())),
        float(trace.decisions.accepted.mean()),
        old.ess,
    )
    history = (*old.history, milestone)
    if len(history) > MOST_MILESTONES:
        marks = np.log([mark.evaluations + 1 for mark in history])
        closest = 1 + int(np.argmin(marks[2:] - marks[:-2]))
        history = history[:closest] + history[closest + 1 :]
    trips = old.round_trips + trace.counts.round_trips
    return replace(state, outcome=replace(old, history=history, round_trips=trips))


def _modes(statistics: ChainStatistics) -> tuple[ModeWeight, ...]:
    modes = []
    for mode, (weight, error) in enumerate(zip(*mode_weights(statistics.whole), strict=True)):
        if weight > POLICY.negligible_mass / 10 or statistics.whole.visits[:, mode].any():
            labels = statistics.partition.copies(mode)
            modes += [
                ModeWeight(each, weight / len(labels), error / len(labels)) for each in labels
            ]
    return tuple(sorted(modes, key=lambda mode: -mode.weight))


def _checks(
    problem: Problem,
    state: SamplerState,
    statistics: ChainStatistics,
    ess: float,
    bridge: Estimate | None,
    ladder: Estimate | None,
) -> Iterator[Check]:
    """All but that of the effective size, which alone depends on the `ess` wanted."""
    whole, attempts = statistics.whole, state.attempts
    chains = state.tuning.copies * problem.walkers
    yield checks.mixing_check(whole, chains, max(attempts.may_hide_more, attempts.doubt))
    if isinstance(state.phase, Sampling):
        yield checks.doubling_check(state.learning, state.age - state.phase.age_at_start)
    yield checks.drift_check(statistics)
    yield checks.weights_check(statistics, bridge)
    yield checks.tails_check(statistics, problem.model, ess)
    yield checks.ladder_check(bridge, ladder, whole)
    yield from attempts.checks(problem.model)
    if attempts.unlisted and state.tuning.hot:
        yield checks.round_trip_check(whole)


def _with_estimates(
    problem: Problem, state: SamplerState, statistics: ChainStatistics, outcome: Outcome
) -> Outcome:
    model, whole, doubt = problem.model, statistics.whole, state.attempts.doubt
    sizes = stated_sizes(whole, doubt)
    bridge, ladder = bridge_evidence(statistics), ladder_evidence(statistics)
    ess, names = float(sizes.min()), [kernel.name for kernel in problem.kernel_set.kernels]
    outcome = replace(
        outcome,
        checks=tuple(_checks(problem, state, statistics, ess, bridge, ladder)),
        first_kept_round=whole.first_round,
        ess=ess,
        ess_by_parameter=tuple(sizes[: model.dim].tolist()),
        # Gelman and Rubin's ratio, which follows from the scatter that gave the effective size.
        r_hat=max(1 - problem.walkers / ess, 1e-4) ** -0.5,
        modes=_modes(statistics),
        acceptance={n: float(a / t) for n, (t, a) in zip(names, whole.kernels, strict=True) if t},
    )
    offset, best, symmetry = model.log_evidence_offset, bridge or ladder, state.tuning.symmetry
    if offset is None or best is None or best.error > VAGUE_EVIDENCE:
        return outcome
    offset += symmetry.log_copies if symmetry else 0
    return replace(
        outcome,
        log_evidence=best.value + offset,
        log_evidence_error=math.hypot(
            best.error,
            model.log_evidence_offset_error,
            unseen_mass(whole, doubt),
        ),
        ladder_log_evidence=ladder.value + offset if ladder else None,
        ladder_log_evidence_error=ladder.error if ladder else None,
    )


def _enough_for(outcome: Outcome) -> float:
    """The highest `ess` wanted for which a run may stop: less while its evidence is imprecise."""
    precise_for = (POLICY.evidence_precision / (outcome.log_evidence_error or 1e-9)) ** 2
    return outcome.converged * min(outcome.ess, max(precise_for, outcome.ess / PRECISION_PRICE))


def _with_dynamic(problem: Problem, state: SamplerState) -> SamplerState:
    dynamic, reweighting, outcome = state.dynamic, problem.settings.reweighting, state.outcome
    if dynamic is None:
        return state
    exact, boosted = reweighting == "exact", isinstance(state.phase, Boosted)
    enough_for = state.enough_for
    added = [weights_check(dynamic, not exact)] if dynamic.recursion else []
    if exact:  # more exact draws cannot undo a finish that moved the answer, so the run may stop
        added.append(
            finish_check(dynamic, None if boosted else kept_statistics(state), problem.space)
        )
        enough_for *= not boosted
    elif dynamic.collapsed:
        enough_for = math.inf if dynamic.rows * problem.walkers > COLLAPSED_STATES else 0
    outcome = replace(outcome, checks=(*outcome.checks, *added), recursion=dynamic.recursion)
    if boosted:
        approximation = APPROXIMATIONS.get(reweighting, APPROXIMATIONS["flux"])
        outcome = replace(
            outcome, approximation=approximation, betas=(1.0,), swap_rates=(), round_trips=0
        )
    return replace(state, outcome=outcome, enough_for=enough_for)


def assessed(problem: Problem, state: SamplerState) -> SamplerState:
    """With its outcome made anew. The history, the events and the best fit carry over."""
    carried = ("best_fit", "betas", "swap_rates", "round_trips", "history", "recursion", "events")
    outcome = replace(
        Outcome("running", _phase_shown(state), state.evaluations, (), state.nans, state.round),
        **{name: getattr(state.outcome, name) for name in carried},
        has_symmetry=state.tuning.symmetry is not None,
    )
    if isinstance(problem.settings, BestFitSettings):
        done = isinstance(state.phase, Done)
        finding = f"The best-fit search has {'' if done else 'not '}ended. It keeps no draws."
        outcome = replace(outcome, checks=(Check("search", done, finding),))
        return replace(state, outcome=outcome, enough_for=math.inf if done else 0)
    if statistics := kept_statistics(state):
        outcome = _with_estimates(problem, state.main_run, statistics, outcome)
        first = checks.size_check(outcome.ess, problem.settings.ess)
        enough_for = _enough_for(outcome)
    else:
        finding = "The warm-up has not ended, so any draws may not follow the posterior."
        first, enough_for = Check("warm-up", False, finding), 0
        outcome = replace(outcome, checks=state.attempts.checks(problem.model))
    outcome = replace(outcome, checks=(first, *outcome.checks))
    return _with_dynamic(problem, replace(state, outcome=outcome, enough_for=enough_for))
