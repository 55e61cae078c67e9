"""The warm-up: adapt at T=1 until the walkers have settled and no attempt finds missed mass."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.kernels import rejected_share
from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.stationarity import round_is_stationary
from ptmpi.methods.cooling import BestFitSettings
from ptmpi.methods.multiplier import stuck_boost
from ptmpi.modes.reseeding import among_proposals
from ptmpi.modes.symmetries import find_symmetry
from ptmpi.phases import boosted, polish, replicate, sampling
from ptmpi.phases.adaptation import check_resolution, learn, planned, refit, with_ladder_respaced
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import extend_if_due, filled, push_if_due, search_if_due
from ptmpi.phases.particles import restarted
from ptmpi.phases.state import SMC, SamplerState, Sampling, Suspended, Warmup
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.symmetry import Symmetry
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import concatenate

MOST_BOOSTS = 4  # rounds in one warm-up, lest a walker that no boost frees hold it up for ever


def end_round(tools: Tools, state: SamplerState, phase: Warmup, trace: Trace) -> SamplerState:
    coverage = Coverage.of_round(state.tuning.cold, trace, tools.space)
    stationary, was_boosted = round_is_stationary(trace), state.tuning.log_boost is not None
    settled = stationary and not is_notable(coverage.unfilled(trace) / 2)
    overdue = state.evaluations > phase.overdue_from

    exploration = POLICY.exploration_weight * rejected_share(trace)
    state = learn(tools, state, trace, coverage, exploration, forget=not stationary)
    state = with_ladder_respaced(tools, state) or state
    if not settled or state.attempts.search_has_ended(tools.problem.model):
        state = replace(state, learning=state.learning + trace.cold_draws)
    state = _with_stuck_walkers_boosted(state, phase, trace)
    if was_boosted or state.tuning.log_boost is not None or not (settled or overdue):
        # Only to make up for the SMC's lag. Later it would keep chance weights from averaging out.
        is_early = POLICY.reseed_from_proposals and not state.attempts.made
        if is_early and (find := among_proposals(trace, coverage)):
            state = filled(tools, state, find)
        return planned(tools, refit(tools, state, trace))

    check_resolution(tools, state)
    if isinstance(tools.problem.settings, BestFitSettings):
        return polish.search_or_finish(tools, state, coverage, trace)
    if symmetry := _new_symmetry(tools, state):
        return _restarted_under(tools, state, symmetry)

    state, found = search_if_due(tools, state.with_attempts(symmetry_tested=True), coverage)
    ended = state.attempts.search_has_ended(tools.problem.model)
    if ended and not is_notable(found):
        state, found = push_if_due(tools, state, coverage)
    state = refit(tools, state, trace)
    if is_notable(found):
        state = replace(state, phase=Warmup.after(tools.evaluations(state), found, phase.boosts))
    if is_notable(found) or not ended:
        # One long round teaches more about light modes than many short ones.
        wait = 0 if ended else state.attempts.search_from - tools.evaluations(state)
        return planned(tools, state, least_calls=wait)
    return _replicate_or_sample(tools, state, coverage)


def begin(tools: Tools, state: SamplerState, smc: SMC | None, reason: str) -> SamplerState:
    """From particles at T=1. Fewer chains go on, since long chains show more than many."""
    copies = tools.problem.copies_for(POLICY.cold_chains)
    rows = np.arange(copies) * state.tuning.copies // copies
    state = replace(state, walkers=state.walkers[rows], tuning=replace(state.tuning, copies=copies))
    state = _with_ladder(tools, state, smc) if smc else state
    return planned(tools, refit(tools, replace(state.warming_up(reason), draws=0)))


def after_replicate(tools: Tools, state: SamplerState, smc: SMC, main: Suspended) -> SamplerState:
    state, found = replicate.compare(tools, state, smc, main)
    state = state if state.tuning.hot else _with_ladder(tools, state, smc)
    finder = "the replicate"
    if not is_notable(found):  # it may have added a light mode, and the run may be about to end
        (state, found), finder = extend_if_due(tools, state, main.coverage), "a light mode's chains"
    if is_notable(found):
        state = state.warming_up(f"{finder} found {found:.1%} of missed mass", found)
        return planned(tools, refit(tools, state))
    return _replicate_or_sample(tools, state, main.coverage)


def _replicate_or_sample(tools: Tools, state: SamplerState, coverage: Coverage) -> SamplerState:
    """After the fewest replicates, others wait for the sampling, which boosted chains skip."""
    is_boosted_next = tools.problem.settings.is_dynamic and state.dynamic is None
    has_sampled = isinstance(state.phase, Sampling)
    has_fewest = state.attempts.empty_in_a_row("replicate") >= POLICY.least_replicates
    if state.attempts.replicate_is_due and (has_sampled or is_boosted_next or not has_fewest):
        return replicate.begin(tools, state, coverage)
    if has_sampled:
        return planned(tools, state.entering(state.phase, "the replicate found no missed mass"))
    state, statistics = sampling.new_statistics(tools, state, coverage)
    if is_boosted_next:
        return boosted.begin(tools, state, coverage, statistics)
    return sampling.begin(tools, state, statistics)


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


def _new_symmetry(tools: Tools, state: SamplerState) -> Symmetry | None:
    if not POLICY.symmetry or state.attempts.symmetry_tested or tools.problem.model.interchange:
        return None
    return find_symmetry(state.cold, state.tuning.cold.mixture, tools.target, tools.rng)


def _restarted_under(tools: Tools, state: SamplerState, symmetry: Symmetry) -> SamplerState:
    """Start again in the sorted copy, with all that was found as starts for the search."""
    tools.target.symmetry = symmetry
    starts, warm = symmetry.sort(state.pool.draws(POLICY.search_starts, tools.rng)), state.pool[:0]
    state = replace(state, latest=None).with_attempts(
        symmetry_tested=True, warm=warm, starts=starts
    )
    names = ", ".join(tools.problem.model.names[column] for column in symmetry.columns[:, 0])
    reason = f"the components with {names} can be exchanged, so one order is sampled"
    return restarted(tools, state, tools.problem.smc_copies, reason)
