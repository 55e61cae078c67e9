"""Compare an independent replicate with the main run, in both directions.

What only the replicate reaches is missed mass. What it reaches again shows its power, as in
capture-recapture: a replicate that misses the known modes would miss unknown ones too.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.maxima import different_maxima
from ptmpi.modes.objective import Objective
from ptmpi.modes.recapture import KnownModes
from ptmpi.modes.search import SearchResult, climb_from, search, search_from_warm_points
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
from ptmpi.walkers import concatenate
from ptmpi.weights import resample

NOISE = 0.2  # over the root of the particles' number: a share of missed mass that may be chance
MOST_CLIMB_VALUES = 4_000_000  # in the axes of the climbs from the prior, which bounds memory


def begin(tools: Tools, state: SamplerState, coverage: Coverage) -> SamplerState:
    """The steps and the particles double in turn: either may be what the last one lacked."""
    doublings, main = state.attempts.replicate_doublings, state.suspended(coverage)
    main = replace(main, evaluations=tools.evaluations(state))
    copies = tools.problem.copies_for(POLICY.cold_chains) << doublings // 2
    slowness = 1 << (doublings + 1) // 2
    return restarted(tools, state, copies, "an independent replicate is due", main, slowness)


def _known_modes(tools: Tools, state: SamplerState) -> KnownModes:
    mixture = state.tuning.cold.mixture
    return KnownModes.of(mixture, for_fitting(state.pool, mixture, tools.space), tools.space)


def _with_recaptures(state: SamplerState, known: KnownModes, points: Floats) -> SamplerState:
    points, by_mass, by_count = known.recaptured(np.vstack([state.attempts.recaptures, points]))
    return state.with_attempts(recaptures=points, recaptured=by_mass, recaptured_by_count=by_count)


def _starts_from_prior(tools: Tools, objective: Objective, calls: float) -> Floats:
    """A few draws or, given `calls` to spend, the best ends of as many climbs as they allow."""
    space, rng, before, few = tools.space, tools.rng, tools.target.calls, POLICY.search_starts
    if not calls:
        return space.draw(rng, few)
    climbs = climb_from(objective, space.draw(rng, few), rng)
    more = few * (calls / (tools.target.calls - before + 1) - 1)
    if (more := int(min(more, POLICY.multistart_climbs, MOST_CLIMB_VALUES / space.dim**2))) > 0:
        climbs = concatenate([climbs, climb_from(objective, space.draw(rng, more), rng)])
    new = different_maxima(objective, climbs, np.flatnonzero(~climbs.known))[: 2 * few]
    recaptures = objective.is_proposed(climbs.latent, climbs.value)  # which take no more steps
    return np.vstack([climbs.latent[new], climbs.latent[recaptures]])


def _searches(
    tools: Tools, state: SamplerState, replicate: SamplerState, coverage: Coverage, calls: int
) -> Iterator[SearchResult]:
    """Climb from the replicate's warm points, which may show a basin that its particles left.

    If they have not reached the known modes, or local maxima are so many that one empty search
    proves little, it makes a whole search, blind to those modes. `calls` are those of its SMC.
    """
    warm, rng, attempts = warm_points(tools, replicate, with_fresh=True), tools.rng, state.attempts
    if attempts.is_recaptured and not attempts.rugged:
        objective = objective_of(tools, state, coverage)
        yield search_from_warm_points(objective, coverage, warm, POLICY.search_starts // 2, rng)
        return
    own = Coverage.of(replicate.tuning.cold, replicate.cold, tools.space)
    objective = replace(
        objective_of(tools, replicate, own),
        # A climb that reaches the known mass has shown all that it can, and stops.
        is_proposed=partial(coverage.matches, space=tools.space),
        to_beat=float(np.median(WeightedSample.of(state.cold).log_posterior(tools.space))),
    )
    # Warm points follow the tempering, which has just failed, so prior draws start climbs too.
    # A few easy modes that were reached twice say little of others, so later replicates make many.
    effort = POLICY.multistart_effort if attempts.replicate_doublings else 0
    starts = _starts_from_prior(tools, objective, effort * calls)
    count = start_count(attempts)
    yield from search(objective, coverage, replicate.cold.latent, starts, warm, count, rng)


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
    known, calls = _known_modes(tools, state), state.evaluations - main.evaluations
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
        results = _searches(tools, state, replicate, coverage, calls)
        state, more, last = absorb_first_find(tools, state, results, attrgetter("peaks"), coverage)
        state = replace(state, attempts=state.attempts.having_examined(last.examined))
        found = max(found, more)
        reached = known.reached(coverage, last.climbs.latent, last.climbs.value)
    if state.tuning.cold.mixture is not known.mixture:
        known = _known_modes(tools, state)
    state, now = _with_recaptures(state, known, reached), tools.evaluations(state)
    # The replicate's calls are no growth of the main run, so they bring no search nearer.
    attempts = replace(state.attempts, search_from=max(state.attempts.search_from, 2 * now))
    return replace(state, attempts=attempts.with_result("replicate", found, now)), found
