"""Sampling: keep the draws, go on adapting ever more rarely, and repeat the attempts."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.density.base import WeightedSample
from ptmpi.density.partition import ModePartition
from ptmpi.estimate.checks import tails_check
from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.draws import as_draws, ladder_snapshots, with_weighted_points
from ptmpi.estimate.mbar import reweight
from ptmpi.estimate.stationarity import burned_in
from ptmpi.estimate.statistics import ChainStatistics
from ptmpi.model import Model
from ptmpi.modes.partition import find_partition
from ptmpi.phases import replicate
from ptmpi.phases.adaptation import (
    check_resolution,
    is_well_mixed,
    learn,
    planned,
    refit,
    with_ladder_respaced,
)
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import push_if_due, search_if_due
from ptmpi.phases.state import SamplerState, Sampling
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.record import Draws
from ptmpi.tempering.trace import Trace

MOST_REPARTITIONS = 2  # a neck that is nearly a barrier must not reopen the warm-up for ever
PARTITION_WAIT = 4  # times the calls of a partition, which the chains get before the next
EXPLORATION_PER_UNDERRATED = 5  # so that local kernels give way once the proposal fits
LISTED_MODE = 0.02  # the weight from which a change in the number of modes is worth the draws


def end_round(tools: Tools, state: SamplerState, phase: Sampling, trace: Trace) -> SamplerState:
    """The round's draws are in `phase.statistics` already, by `keep`."""
    coverage = Coverage.of_round(state.tuning.cold, trace, tools.space)
    exploration = min(
        POLICY.exploration_weight, EXPLORATION_PER_UNDERRATED * coverage.underrated_share
    )
    growth = _refit_growth(state, phase, tools.problem.model)
    fit_is_due = state.draws + trace.cold_draws >= growth * phase.draws_at_fit
    state = learn(tools, state, trace, coverage, exploration, may_refit=fit_is_due)
    state, found = search_if_due(
        tools, state.with_attempts(tried_until=state.evaluations), coverage
    )
    if not is_notable(found):
        state, found = push_if_due(tools, state, coverage)
    if is_notable(found):
        state = state.warming_up(f"a later attempt found {found:.1%} of missed mass", found)
    elif _lacks_round_trips(state, phase) and (respaced := with_ladder_respaced(tools, state)):
        state = respaced.warming_up("the ladder had to be respaced")
    elif phase.statistics.is_stale:
        state = state.warming_up("the walkers have moved far since the draws were first kept")
    elif _is_ready_for_replicates(state):
        return replicate.begin(tools, state, coverage)
    elif not fit_is_due:
        return planned(tools, state)
    check_resolution(tools, state)
    state = refit(tools, state, trace)
    if isinstance(state.phase, Sampling):
        state = _with_modes_confirmed(tools, state, replace(phase, draws_at_fit=state.draws))
    return planned(tools, state)


def keep(
    problem: Problem, state: SamplerState, phase: Sampling, trace: Trace
) -> tuple[SamplerState, Draws]:
    """Add a round, whole or not, to the statistics, and return its draws."""
    tuning, statistics = state.tuning, phase.statistics
    snapshots = ladder_snapshots(tuning, state.walkers, trace)
    ladder = reweight(tuning.betas, snapshots.log_likelihood) if tuning.hot else None
    modes = statistics.partition.label(trace.cold.latent, problem.space)
    batch = statistics.batch(state.round, trace, modes, ladder, problem.space)
    statistics = burned_in(statistics.with_batch(batch), tuning.copies * problem.walkers)
    draws = as_draws(problem, state.round, trace.cold, tuning.symmetry, statistics.partition, modes)
    draws = with_weighted_points(problem, draws, trace, tuning.symmetry, snapshots, ladder)
    outcome = replace(state.outcome, recursion=ladder.changes if ladder else ())
    return replace(state, phase=replace(phase, statistics=statistics), outcome=outcome), draws


def _refit_growth(state: SamplerState, phase: Sampling, model: Model) -> float:
    """Only a new fit carries a thin tail further, while a well-mixed run has little to learn."""
    has_thin_tail = tails_check(phase.statistics, model, state.outcome.ess).passed is False
    return float(POLICY.refit_growth ** (0.5 if has_thin_tail else 1 + is_well_mixed(state)))


def _is_ready_for_replicates(state: SamplerState) -> bool:
    """They wait for enough draws, so a small budget gives some, and tempering counts as trying.

    The `ess` wanted has no say, as it may decide only where a run stops.
    """
    passed = {check.name for check in state.outcome.checks if check.passed is not False}
    return state.attempts.replicate_is_due and {"mixing", "doubling"} <= passed


def _lacks_round_trips(state: SamplerState, phase: Sampling) -> bool:
    return state.attempts.unlisted and phase.statistics.whole.round_trips < POLICY.least_round_trips


def _partition(tools: Tools, state: SamplerState) -> tuple[SamplerState, ModePartition]:
    mixture, before = state.tuning.cold.mixture, tools.target.calls
    partition = find_partition(mixture, for_fitting(state.pool, mixture, tools.space), tools.target)
    wait = PARTITION_WAIT * (tools.target.calls - before)
    return state.with_attempts(partition_from=tools.evaluations(state) + wait), partition


def _by_value(pool: WeightedSample, model: Model) -> WeightedSample:
    """With one latent value, the highest, for each value of a discrete parameter.

    A threshold within a value's cell would count steps that change nothing as mixing.
    """
    if not model.discrete.any():
        return pool
    latent, points = pool.latent.copy(), model.to_points(pool.latent)
    for column in np.flatnonzero(model.discrete):
        values, value_of = np.unique(points[:, column], return_inverse=True)
        highest = np.full(len(values), -np.inf)
        np.maximum.at(highest, value_of, latent[:, column])
        latent[:, column] = highest[value_of]
    return replace(pool, latent=latent)


def new_statistics(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, ChainStatistics]:
    state, partition = _partition(tools, state)
    pool = _by_value(state.pool, tools.problem.model)
    return state, ChainStatistics.start(pool, partition, coverage.log_evidence, state.draws)


def begin(tools: Tools, state: SamplerState, statistics: ChainStatistics) -> SamplerState:
    reason = "the walkers have settled, and no attempt finds missed mass"
    return planned(tools, state.entering(Sampling(statistics, state.draws, state.age), reason))


def _with_modes_confirmed(tools: Tools, state: SamplerState, phase: Sampling) -> SamplerState:
    """Reopen the warm-up if a new fit shows other modes than the kept draws are labelled by."""
    count = state.attempts.repartitions
    is_due = count < MOST_REPARTITIONS and state.evaluations >= state.attempts.partition_from
    if is_due and not state.relies_on_tempering:  # a poor fit miscounts them
        state, partition = _partition(tools, state)
        old, new = phase.statistics.partition.weights, partition.weights
        light = min(LISTED_MODE, 0.5 / max(len(old), len(new)))
        # The factor keeps a weight that wavers about the limit from counting as a change.
        if any(np.sum(a > light) > np.sum(b > light / 8) for a, b in ((old, new), (new, old))):
            state = state.with_attempts(repartitions=count + 1)
            return state.warming_up("a new fit shows other modes")
    return replace(state, phase=phase)
