"""The warm-up: adapt at T=1 until the walkers have settled and no attempt finds missed mass."""

from dataclasses import replace

import numpy as np

from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.stationarity import round_is_stationary
from ptmpi.methods.cooling import Search
from ptmpi.methods.multiplier import stuck_boost
from ptmpi.modes.symmetries import find_symmetry
from ptmpi.phases import attempts, boosted, polish, sampling
from ptmpi.phases.adaptation import check_resolution, learn, planned, refit
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.particles import restarted
from ptmpi.phases.state import SMC, SamplerState, Suspended, Warmup
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import concatenate
from ptmpi.weights import resample

# Attempts wait for the walkers to settle, but for no more than this share of the calls so far,
# and this many besides. Unsettled, they would only report where the walkers are going.
PATIENCE, LEAST_PATIENCE = 0.5, 20_000
MOST_BOOSTS = 4


def end_round(tools: Tools, state: SamplerState, phase: Warmup, trace: Trace) -> SamplerState:
    coverage = Coverage.of(state.tuning.cold, trace.cold[-4:], tools.space, trace)
    stationary = round_is_stationary(trace)
    settled = stationary and not is_notable(coverage.unfilled(trace) / 2)
    overdue = state.evaluations > (1 + PATIENCE) * phase.waiting_since + LEAST_PATIENCE
    was_boosted = state.tuning.log_boost is not None
    state = learn(tools, state, trace, POLICY.exploration_weight, forget=not stationary)
    state = _with_stuck_walkers_boosted(state, phase, trace)
    if was_boosted or state.tuning.log_boost is not None or not (settled or overdue):
        return planned(tools, refit(tools, state, trace))
    check_resolution(tools, state)
    if isinstance(tools.problem.settings, Search):
        return polish.search_or_finish(tools, state, coverage, trace)
    if POLICY.symmetry and not state.attempts.symmetry_tested:
        state = _under_any_symmetry(tools, state)
        if isinstance(state.phase, SMC):
            return state
    state, found = attempts.search_if_due(tools, state, coverage)
    ended = attempts.search_has_ended(tools.problem.model, state.attempts)
    if ended and not is_notable(found):
        state, found = attempts.push_if_due(tools, state, coverage)
    state = refit(tools, state, trace)
    if is_notable(found) or not ended:
        return _after_attempt(tools, state, found)
    if attempts.replicate_is_due(state.attempts):
        doublings = min(len(state.attempts.replicated), POLICY.most_replicate_doublings)
        copies, reason = tools.problem.smc_copies << doublings, "an independent replicate is due"
        return restarted(tools, state, copies, reason, state.suspended(coverage))
    return _leave(tools, state, coverage)


def begin(tools: Tools, state: SamplerState, smc: SMC | None, reason: str) -> SamplerState:
    """From particles at T=1. Fewer chains go on, since long chains show more than many."""
    copies = tools.problem.copies_for(POLICY.cold_chains)
    rows = np.arange(copies) * state.tuning.copies // copies
    state = replace(state, walkers=state.walkers[rows], tuning=replace(state.tuning, copies=copies))
    state = _with_ladder(tools, state, smc) if smc else state
    return planned(tools, refit(tools, replace(state.warming_up(reason), draws=0)))


def after_replicate(tools: Tools, state: SamplerState, smc: SMC, main: Suspended) -> SamplerState:
    """Resume the main run, and give it whatever only the replicate has found."""
    coverage, particles, candidate = (
        main.coverage,
        state.pool.with_total(1),
        state.tuning.cold.mixture,
    )
    excess = coverage.excess(particles.latent, particles.log_likelihood, tools.space)
    unknown, ratio = (
        excess > coverage.threshold,
        np.exp(min(smc.log_evidence - coverage.log_evidence, 0)),
    )
    state = state.resuming(main)
    state = state if state.tuning.hot else _with_ladder(tools, state, smc)
    state, weighed = attempts.absorb(tools, state, candidate, coverage, hot=True)
    # The particles count for themselves too, as their mixture may describe few of many modes.
    counted = (
        coverage.missed(excess, ratio * particles.weights) - 2 / np.sqrt(particles.count) * 0.1
    )
    found = max(weighed, counted)
    tried = replace(
        state.attempts,
        replicated=(*state.attempts.replicated, found),
        recaptured=float(ratio * particles.weights[~unknown].sum()),
    )
    if not is_notable(found):
        # The replicate's calls are no growth of the main run, so they bring no search nearer.
        tried = replace(tried, search_from=max(tried.search_from, 2 * state.evaluations))
        return _leave(tools, replace(state, attempts=tried), coverage)
    chosen = np.unique(resample(particles.weights * unknown, 2 * POLICY.search_starts, tools.rng))
    tried = replace(tried, starts=particles.latent[chosen], search_from=0, push_from=0)
    state = state.warming_up(f"the replicate found {found:.1%} of missed mass")
    return planned(tools, refit(tools, replace(state, attempts=tried)))


def _with_ladder(tools: Tools, state: SamplerState, smc: SMC) -> SamplerState:
    if tools.problem.settings.rungs == 1:
        return state
    walkers = concatenate([state.walkers, smc.passed_walkers])
    return replace(state, walkers=walkers, tuning=replace(state.tuning, hot=smc.passed))


def _with_stuck_walkers_boosted(state: SamplerState, phase: Warmup, trace: Trace) -> SamplerState:
    allowed = POLICY.free_stuck_walkers and phase.boosts < MOST_BOOSTS
    log_boost = stuck_boost(trace, state.walkers, state.tuning.log_boost) if allowed else None
    phase = replace(phase, boosts=phase.boosts + (log_boost is not None))
    return replace(state, phase=phase, tuning=replace(state.tuning, log_boost=log_boost))


def _under_any_symmetry(tools: Tools, state: SamplerState) -> SamplerState:
    """If there is one, start again in its sorted copy, with all that was found as starts."""
    state = replace(state, attempts=replace(state.attempts, symmetry_tested=True))
    cold, target = state.walkers[: state.tuning.copies].reshape(-1), tools.target
    symmetry = (
        None
        if target.model.interchange
        else find_symmetry(cold, state.tuning.cold.mixture, target, tools.rng)
    )
    if symmetry is None:
        return state
    target.symmetry = symmetry
    starts = symmetry.sort(state.pool.draws(POLICY.search_starts, tools.rng))
    tried = replace(state.attempts, warm=state.attempts.warm[:0], starts=starts)
    state = replace(state, attempts=tried, latest=None)
    names = ", ".join(target.model.names[column] for column in symmetry.columns[:, 0])
    reason = f"the components with {names} can be exchanged, so one order is sampled"
    return restarted(tools, state, tools.problem.smc_copies, reason)


def _after_attempt(tools: Tools, state: SamplerState, found: float) -> SamplerState:
    """Stay in the warm-up. One long round teaches more about light modes than many short ones."""
    now = state.evaluations + tools.target.calls
    if is_notable(found) and isinstance(state.phase, Warmup):
        state = replace(state, phase=replace(state.phase, waiting_since=now))
    ended = attempts.search_has_ended(tools.problem.model, state.attempts)
    return planned(tools, state, least_calls=0 if ended else state.attempts.search_from - now)


def _leave(tools: Tools, state: SamplerState, coverage: Coverage) -> SamplerState:
    statistics = sampling.new_statistics(tools, state, coverage)
    if tools.problem.settings.is_dynamic and state.dynamic is None:
        return boosted.begin(tools, state, coverage, statistics)
    return sampling.begin(tools, state, statistics)
