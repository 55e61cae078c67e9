"""Make the attempts to find missed mass, and take in what they find.

Each attempt yields a candidate density, and importance sampling weighs the mass that this adds.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import fewest_points
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.light_modes import extend, light_modes
from ptmpi.modes.objective import Objective
from ptmpi.modes.outward import push_outwards
from ptmpi.modes.recombination import recombine
from ptmpi.modes.reseeding import LARGEST_SHARE, Find, as_sample, reseed_walkers, weigh
from ptmpi.modes.search import search
from ptmpi.phases.attempts import Attempts, is_notable
from ptmpi.phases.state import SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.walkers import concatenate, fieldwise

WEIGHING_DRAWS, DRAWS_PER_COMPONENT = 512, 24
FRESH_STARTS = (1000, 20_000)  # the fewest and most prior draws, for a search after the first
PUSH_WAIT = 1000  # draws of each walker, at the least, between pushes that have all found nothing
SEARCH_WAIT = 0.25  # of a search's calls, which the chains get before the next
DWARFED = 1e-12  # a share so small that no error of its estimate could make it matter
STARTS_GROWTH = 1.5  # at each find, since a posterior that hid one mode may hide many


def absorb(
    tools: Tools, state: SamplerState, candidate: Mixture | None, coverage: Coverage
) -> tuple[SamplerState, float]:
    """Add a candidate's mass to the mixture and the pool, and return the share that was missed.

    If that is notable, walkers are reseeded, and the caller must be or enter the warm-up.
    """
    count = max(WEIGHING_DRAWS, DRAWS_PER_COMPONENT * candidate.size) if candidate else 0
    weighed = candidate and weigh(candidate, coverage, count, tools.target, tools.rng)
    if not weighed:
        return state, 0.0
    find, mixture = weighed
    room = POLICY.room_for_peaks * POLICY.cold_components - state.tuning.cold.mixture.size
    if find.share > 1 - DWARFED and find.missed > POLICY.major_mass:
        # What was known would only blur the fits.
        rung = replace(state.tuning.cold, mixture=mixture, blend=None)
        state = replace(state.with_cold(rung), pool=state.pool[:0], underrated=0.0)
    elif mixture.size <= room:
        state = state.with_cold(find.added_to(state.tuning.cold, mixture))
    else:
        state = state.with_attempts(unlisted=True)
    if find.missed > POLICY.major_mass:  # what took long to learn was only a minor part
        state = replace(state, learning=round(state.learning * (1 - find.missed)))
    return filled(tools, state, find), find.missed


def absorb_first_find[Result](
    tools: Tools,
    state: SamplerState,
    results: Iterable[Result],
    candidate_of: Callable[[Result], Mixture | None],
    coverage: Coverage,
) -> tuple[SamplerState, float, Result]:
    """The same for an attempt that goes on to its last result, unless an early one is notable."""
    for result in results:
        after, found = absorb(tools, state, candidate_of(result), coverage)
        if is_notable(found):
            break  # the attempt will be repeated, from a better fit
    return after, found, result


def filled(tools: Tools, state: SamplerState, find: Find) -> SamplerState:
    """With a find's share of the pool and, if it is notable, of the walkers."""
    share = min(find.share, LARGEST_SHARE)
    new = as_sample(find.states, find.log_weights, tools.problem.walkers).with_total(share)
    state = replace(state, pool=concatenate([state.pool.with_total(1 - share), new]))
    if is_notable(find.missed):
        walkers = fieldwise(np.copy, state.walkers)
        reseed_walkers(walkers[: state.tuning.copies], find, tools.rng)
        draws = round(state.draws * (1 - find.missed) ** 4)  # the more is new, the less to keep
        # Any boosted chains lacked this mass too, so they must run again.
        state = replace(state, walkers=walkers, draws=draws, dynamic=None)
    return state


def objective_of(tools: Tools, state: SamplerState, coverage: Coverage) -> Objective:
    """Components that rest on too few points do not count as known, as they may hide a mode."""
    space, target, mixture, cold = tools.space, tools.target, state.tuning.cold.mixture, state.cold
    sample = for_fitting(state.pool, mixture, space)
    counts = sample.counts(mixture.responsibilities_at(sample.latent, space))
    known = mixture.select(counts >= min(1.5 * fewest_points(space.dim), counts.max()))
    ratios = WeightedSample.of(cold).log_posterior(space) - mixture.log_density(cold.latent, space)
    objective = Objective(
        space,
        target.log_likelihood,
        target.canonical,
        known,
        float(np.median(ratios)),
        gradient=target.gradient if target.model.has_gradient else None,
        maps=coverage.proposal.maps,
        is_proposed=partial(coverage.matches, space=space),
    )
    return objective.with_noise_at(cold.latent).with_steps_at(cold, target.model.discrete)


def start_count(attempts: Attempts) -> int:
    """Of each kind. There are more after each find, but a series of ever higher modes is one."""
    found = np.array(attempts.found_by("search"))
    dominant = found > 1 - POLICY.notable_mass
    finds = min(int((found[~dominant] > POLICY.notable_mass).sum() + dominant.any()), 20)
    return min(int(POLICY.search_starts * STARTS_GROWTH**finds), POLICY.most_search_starts)


def warm_points(tools: Tools, state: SamplerState, with_fresh: bool) -> WeightedSample:
    hot = state.walkers[state.tuning.copies if state.tuning.hot else 0 :].reshape(-1)
    if with_fresh:
        count = int(np.clip(POLICY.fresh_share * state.evaluations, *FRESH_STARTS))
        fresh = tools.target(tools.target.canonical(tools.space.draw(tools.rng, count)))
        hot = concatenate([hot, fresh[np.isfinite(fresh.log_likelihood)]])
    return concatenate([state.attempts.warm, WeightedSample.of(hot)])


def _search(
    tools: Tools, state: SamplerState, coverage: Coverage, predicted: Floats
) -> tuple[SamplerState, float]:
    target, old, before = tools.target, state.attempts, tools.target.calls
    is_repeat, objective = old.empty_in_a_row("search") > 0, objective_of(tools, state, coverage)
    means, guesses = state.tuning.cold.mixture.means, old.untried_guesses(target.model)
    doubtful = means[~objective.is_known(means)][: POLICY.search_starts]
    starts = target.canonical(np.vstack([guesses, old.starts, doubtful, predicted]))
    warm, count = warm_points(tools, state, with_fresh=is_repeat), start_count(old)
    cold, rng = state.cold.latent, tools.rng
    results = search(objective, coverage, cold, starts, warm, count, rng, not old.has_periodograms)
    state, found, result = absorb_first_find(tools, state, results, attrgetter("peaks"), coverage)
    now, cost = tools.evaluations(state), target.calls - before
    attempts = state.attempts.with_result("search", found, now).having_examined(result.examined)
    if result.rugged and not is_repeat:
        has_axis = old.has_rugged_axis or result.has_rugged_axis
        attempts = replace(attempts, rugged=True, has_rugged_axis=has_axis)
    if result.is_whole:
        attempts = replace(attempts, starts=old.starts[:0], guesses=target.model.guess)
        if found < POLICY.rescan_mass:
            attempts = replace(attempts, has_periodograms=True)
    ended = attempts.search_has_ended(target.model)
    # Minor modes take the chains time to learn, while a major find has most of the walkers.
    learning = SEARCH_WAIT * cost * (found < POLICY.major_mass)
    wait = max(now, cost / POLICY.later_search_share) if ended else learning
    return replace(state, attempts=replace(attempts, search_from=now + int(wait))), found


def search_if_due(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    """The state after any mode search, and the mass found. Recombination is cheap, so is first."""
    attempts, mixture = state.attempts, state.tuning.cold.mixture
    due = POLICY.mode_search and state.evaluations >= attempts.search_from and not attempts.unlisted
    if not (due or len(attempts.untried_guesses(tools.target.model))):
        return state, 0.0
    found, near = 0.0, attempts.starts[:0]
    if POLICY.recombination:
        peaks, near = recombine(mixture, coverage, tools.target, start_count(attempts), tools.rng)
        state, found = absorb(tools, state, peaks, coverage)
    if is_notable(found):
        return replace(
            state, attempts=state.attempts.with_result("search", found, tools.evaluations(state))
        ), found
    return _search(tools, state, coverage, near)


def extend_if_due(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    """The same for the light modes. Each is extended until that finds nothing, and then no more."""
    if not (POLICY.light_mode and state.attempts.light_modes_are_due):
        return state, 0.0
    rung, done = state.tuning.cold, state.attempts.extended
    coverage = replace(coverage, margin=POLICY.thin)
    modes = light_modes(rung.mixture, state.pool, done, tools.space)
    reached = extend(tools.problem, rung, modes, coverage, tools.target, tools.rng)
    state, found = absorb(tools, state, reached, coverage)
    attempts = state.attempts.with_result("light modes", found, tools.evaluations(state))
    if not is_notable(found):
        centres = [mode.means[mode.weights.argmax()] for mode in modes]
        attempts = replace(attempts, extended=np.vstack([done, *centres]))
    return replace(state, attempts=attempts), found


def push_if_due(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    """The same for the outward push, due after its own finds and then ever more rarely.

    Light modes come first, before a push has added pieces of tails that would pass for them.
    """
    state, found = extend_if_due(tools, state, coverage)
    if is_notable(found) or not POLICY.outward_push or state.age < state.attempts.push_from:
        return state, found
    rung, coverage = state.tuning.cold, replace(coverage, margin=POLICY.thin)
    reached = push_outwards(
        tools.problem, rung, state.pool, coverage, tools.target, state.doubt, tools.rng
    )
    state, found, _ = absorb_first_find(tools, state, reached, lambda each: each, coverage)
    attempts = state.attempts.with_result("push", found, tools.evaluations(state))
    has_found = any(map(is_notable, attempts.found_by("push")[-2:]))
    waits = max(3 * state.age, PUSH_WAIT), max(state.age, PUSH_WAIT / 3)
    wait = state.age if has_found else int(np.interp(state.doubt, [0, 1], waits))
    push_from = 0 if is_notable(found) else state.age + wait
    return replace(state, attempts=replace(attempts, push_from=push_from)), found
