"""Compare an independent replicate with the main run, in both directions.

What only the replicate reaches is missed mass. What it reaches again shows its power, as in
capture-recapture: a replicate that misses the known modes would miss unknown ones too.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.bfgs import Climbs
from ptmpi.modes.multistart import multistart, other_maxima
from ptmpi.modes.objective import Objective
from ptmpi.modes.recapture import KnownModes
from ptmpi.modes.search import SearchResult, search, search_from_warm_points
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import (
    absorb,
    absorb_first_find,
    objective_of,
    start_count,
    warm_points,
)
from ptmpi.phases.particles import restarted
from ptmpi.phases.state import SMC, SamplerState, Suspended
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.weights import resample

NOISE = 0.2  # over the root of the particles' number: a share of missed mass that may be chance


def begin(tools: Tools, state: SamplerState, coverage: Coverage) -> SamplerState:
    """The steps and the particles double in turn: either may be what the last one lacked."""
    doublings = state.attempts.replicate_doublings
    main = state.suspended(coverage, tools.evaluations(state))
    copies = tools.problem.copies_for(POLICY.cold_chains) << doublings // 2
    slowness = 1 << (doublings + 1) // 2
    return restarted(tools, state, copies, "an independent replicate is due", main, slowness)


def _known_modes(tools: Tools, state: SamplerState) -> KnownModes:
    mixture = state.tuning.cold.mixture
    return KnownModes.of(mixture, for_fitting(state.pool, mixture, tools.space), tools.space)


def _with_recaptures(state: SamplerState, known: KnownModes, *new: Floats) -> SamplerState:
    points, by_mass, by_count = known.recaptured(np.vstack([state.attempts.recaptures, *new]))
    return state.with_attempts(recaptures=points, recaptured=by_mass, recaptured_by_count=by_count)


def _blind_objective(
    tools: Tools, state: SamplerState, replicate: SamplerState, coverage: Coverage
) -> Objective:
    """It knows only the replicate's modes, but a climb that reaches the known mass stops."""
    own = Coverage.of(replicate.tuning.cold, replicate.cold, tools.space)
    return replace(
        objective_of(tools, replicate, own),
        is_proposed=partial(coverage.matches, space=tools.space),
        to_beat=float(np.median(WeightedSample.of(state.cold).log_posterior(tools.space))),
    )


def _searches(
    tools: Tools, state: SamplerState, replicate: SamplerState, main: Suspended, known: KnownModes
) -> tuple[Iterable[SearchResult], list[Climbs]]:
    """Climb from the replicate's warm points, which may show a basin that its particles left.

    If they have not reached the known modes, or local maxima are so many that one empty search
    proves little, it makes a whole, blind search. Any earlier climbs are returned too.
    """
    warm, rng, attempts = warm_points(tools, replicate, with_fresh=True), tools.rng, state.attempts
    coverage, few = main.coverage, POLICY.search_starts
    if attempts.is_recaptured and not attempts.rugged:
        objective = objective_of(tools, state, coverage)
        return [search_from_warm_points(objective, coverage, warm, few // 2, rng)], []
    objective = _blind_objective(tools, state, replicate, coverage)
    # Warm points follow the tempering, which has just failed, so prior draws start climbs too.
    starts, climbs = tools.space.draw(rng, few), []
    # More of them are no use along a rugged axis, where each would keep to its nearest peak.
    if attempts.replicate_doublings and POLICY.multistart_effort and not attempts.has_rugged_axis:
        calls = POLICY.multistart_effort * (state.evaluations - main.evaluations)
        climbs = [multistart(objective, known, tools.target, calls, rng)]
        starts = other_maxima(objective, climbs[0])[: 2 * few]
    cold, count = replicate.cold.latent, start_count(attempts)
    return search(objective, coverage, cold, starts, warm, count, rng), climbs


def _missed(particles: WeightedSample, excess: Floats, smc: SMC, coverage: Coverage) -> float:
    """By the particles themselves, as their mixture may describe few of many modes."""
    masses = particles.weights * np.exp(min(smc.log_evidence - coverage.log_evidence, 0))
    return float(coverage.missed(excess, masses) - NOISE / np.sqrt(particles.count))


def compare(
    tools: Tools, replicate: SamplerState, smc: SMC, main: Suspended
) -> tuple[SamplerState, float]:
    """Resume the main run, and give it whatever only the replicate has found."""
    space, coverage, particles = tools.space, main.coverage, replicate.pool.with_total(1)
    state, cold = replicate.resuming(main), WeightedSample.of(replicate.cold)
    known, climbs = _known_modes(tools, state), list[Climbs]()
    reached = known.reached(coverage, cold.latent, cold.log_posterior(space))
    state = _with_recaptures(state, known, reached)
    state, found = absorb(tools, state, replicate.tuning.cold.mixture, coverage)
    excess = coverage.excess(particles.latent, particles.log_likelihood, space)
    found = max(found, _missed(particles, excess, smc, coverage))
    if is_notable(found):
        unknown = particles.weights * (excess > coverage.threshold)
        chosen = np.unique(resample(unknown, 2 * POLICY.search_starts, tools.rng))
        state = state.with_attempts(starts=particles.latent[chosen])
    elif POLICY.mode_search and not state.attempts.unlisted:
        results, climbs = _searches(tools, state, replicate, main, known)
        state, more, last = absorb_first_find(tools, state, results, attrgetter("peaks"), coverage)
        state = replace(state, attempts=state.attempts.having_examined(last.examined))
        found, climbs = max(found, more), [*climbs, last.climbs]
    ends = [known.reached(coverage, each.latent, each.value) for each in climbs]
    if state.tuning.cold.mixture is not known.mixture:
        known = _known_modes(tools, state)
    state, now = _with_recaptures(state, known, *ends), tools.evaluations(state)
    # The replicate's calls are no growth of the main run, so they bring no search nearer.
    attempts = replace(state.attempts, search_from=max(state.attempts.search_from, 2 * now))
    return replace(state, attempts=attempts.with_result("replicate", found, now)), found
