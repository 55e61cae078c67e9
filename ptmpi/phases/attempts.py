"""The attempts to prove the run wrong: when each is due, what comes of a find, and its check.

Each attempt yields a candidate density, and importance sampling weighs the mass that this adds.
"""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import fewest_points
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.model import Model
from ptmpi.modes.objective import Objective
from ptmpi.modes.outward import push_outwards
from ptmpi.modes.recombination import recombine
from ptmpi.modes.reseeding import reseed_hot_rungs, reseed_walkers, weigh
from ptmpi.modes.search import search
from ptmpi.phases.state import Attempts, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.record import Check
from ptmpi.walkers import concatenate, fieldwise

WEIGHING_DRAWS, DRAWS_PER_COMPONENT = 512, 24
FRESH_STARTS = 3000  # prior draws for a later search, once the warm points have been picked over
PUSH_WAIT = 400  # draws of each walker, at the least, between pushes that have all found nothing
RESPITE = 0.25  # of a search's calls, which the chains get before the next
LEAST_RECAPTURED = 0.3  # of the known mass, for a replicate to count as a test


def is_notable(found: float) -> bool:
    return found > POLICY.notable_mass


def untried_guesses(model: Model, attempts: Attempts) -> Floats:
    tried = np.isclose(model.guess[:, None], attempts.guesses).all(axis=-1).any(axis=-1)
    return np.asarray(model.guess[~tried])


def _empty_searches(attempts: Attempts) -> tuple[int, int]:
    """How many in a row have found no notable mass, and how many must."""
    finds = [is_notable(found) for found in (1, *attempts.searched)]
    return finds[::-1].index(True), POLICY.empty_searches_if_rugged if attempts.rugged else 1


def search_has_ended(model: Model, attempts: Attempts) -> bool:
    empty, wanted = _empty_searches(attempts)
    ended = empty >= wanted or attempts.unlisted
    return (ended and not len(untried_guesses(model, attempts))) or not POLICY.mode_search


def replicate_is_due(attempts: Attempts) -> bool:
    return POLICY.replicates and is_notable((1, *attempts.replicated)[-1])


def absorb(
    tools: Tools, state: SamplerState, candidate: Mixture | None, coverage: Coverage, hot: bool
) -> tuple[SamplerState, float]:
    """Add a candidate's mass to the mixture and the pool, and return the share that was missed.

    If that is notable, walkers are reseeded, and the caller must be or enter the warm-up.
    """
    count = max(WEIGHING_DRAWS, DRAWS_PER_COMPONENT * candidate.size) if candidate else 0
    find = candidate and weigh(candidate, coverage, count, tools.target, tools.rng)
    if not find:
        return state, 0.0
    room = POLICY.room_for_peaks * POLICY.cold_components - state.tuning.cold.mixture.size
    if find.mixture.size <= room:
        state = state.with_cold(find.added_to(state.tuning.cold))
    else:
        state = replace(state, attempts=replace(state.attempts, unlisted=True))
    share = min(find.share, 0.95)
    new = find.sample(tools.problem.walkers).with_total(share)
    state = replace(state, pool=concatenate([state.pool.with_total(1 - share), new]))
    if is_notable(find.missed):
        tuning, walkers = state.tuning, fieldwise(np.copy, state.walkers)
        reseed_walkers(walkers[: tuning.copies], find, tools.rng)
        if hot and POLICY.reseed_hot_rungs:
            tuning = reseed_hot_rungs(tuning, walkers, find.mixture, tools.target, tools.rng)
        draws = round(state.draws * (1 - find.missed) ** 4)  # the more is new, the less to keep
        # Any boosted chains lacked this mass too, so they must run again.
        state = replace(state, walkers=walkers, tuning=tuning, draws=draws, dynamic=None)
    return state, find.missed


def _objective(tools: Tools, state: SamplerState) -> tuple[Objective, Floats]:
    """And the means of components that rest on too few points, which may hide a mode."""
    space, target, mixture = tools.space, tools.target, state.tuning.cold.mixture
    sample = for_fitting(state.pool, mixture, space)
    counts = sample.counts(mixture.responsibilities(mixture.squared_radii(sample.latent, space)))
    known = mixture.select(counts >= min(1.5 * fewest_points(space.dim), counts.max()))
    cold = state.walkers[: state.tuning.copies].reshape(-1)
    ratios = (
        cold.log_likelihood + space.log_prior(cold.latent) - mixture.log_density(cold.latent, space)
    )
    objective = Objective(
        space,
        lambda rows: target(rows).log_likelihood,
        target.canonical,
        known,
        float(np.median(ratios)),
    )
    doubtful = mixture.means[~objective.is_known(mixture.means)][: POLICY.search_starts]
    return objective.probed(cold, target.model.discrete, tools.rng), doubtful


def _starts(attempts: Attempts) -> int:
    """Of each kind. There are more after each find."""
    finds = min(sum(map(is_notable, attempts.searched)), 20)
    return min(int(POLICY.search_starts * 1.5**finds), POLICY.most_search_starts)


def _search(tools: Tools, state: SamplerState, coverage: Coverage) -> tuple[SamplerState, float]:
    model, target, attempts, copies = (
        tools.problem.model,
        tools.target,
        state.attempts,
        state.tuning.copies,
    )
    had_ended, before = search_has_ended(model, attempts), target.calls
    objective, doubtful = _objective(tools, state)
    hot = state.walkers[copies if state.tuning.hot else 0 :].reshape(-1)
    if had_ended:
        hot = concatenate(
            [hot, target(target.canonical(tools.space.draw(tools.rng, FRESH_STARTS)))]
        )
    warm = concatenate([attempts.warm, WeightedSample.of(hot[np.isfinite(hot.log_likelihood)])])
    guesses = np.vstack(
        [target.canonical(untried_guesses(model, attempts)), attempts.starts, doubtful]
    )
    cold = state.walkers.latent[:copies].reshape(-1, model.dim)
    result = search(objective, coverage, cold, guesses, warm, _starts(attempts), tools.rng)
    state, found = absorb(tools, state, result.peaks, coverage, hot=True)
    attempts = replace(
        state.attempts,
        warm=attempts.warm[np.setdiff1d(np.arange(len(attempts.warm)), result.examined)],
        guesses=model.guess,
        starts=attempts.starts[:0],
        searched=(*attempts.searched, found),
        rugged=attempts.rugged or (result.rugged and not had_ended),
    )
    now, cost = state.evaluations + target.calls, target.calls - before
    wait = (
        max(now, cost / POLICY.later_search_share)
        if search_has_ended(model, attempts)
        else RESPITE * cost
    )
    return replace(state, attempts=replace(attempts, search_from=now + int(wait))), found


def _recombine(tools: Tools, state: SamplerState, coverage: Coverage) -> tuple[SamplerState, float]:
    if not POLICY.recombination or state.attempts.unlisted:
        return state, 0.0
    mixture, attempts = state.tuning.cold.mixture, state.attempts
    peaks, near = recombine(mixture, coverage, tools.target, _starts(attempts), tools.rng)
    recombined, found = absorb(tools, state, peaks, coverage, hot=True)
    starts = np.vstack([attempts.starts, near[: 0 if is_notable(found) else None]])
    return replace(recombined, attempts=replace(recombined.attempts, starts=starts)), found


def search_if_due(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    attempts = state.attempts
    due = state.evaluations >= attempts.search_from and not attempts.unlisted
    if POLICY.mode_search and (due or len(untried_guesses(tools.problem.model, attempts))):
        recombined, found = _recombine(tools, state, coverage)
        return (recombined, found) if is_notable(found) else _search(tools, recombined, coverage)
    return state, 0.0


def push_if_due(
    tools: Tools, state: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    """Again at once after a find, and otherwise once for each doubling of the draws."""
    if not POLICY.outward_push or state.age < state.attempts.push_from:
        return state, 0.0
    problem, rung = tools.problem, state.tuning.cold
    candidate = push_outwards(problem, rung, state.pool, coverage, tools.target, tools.rng)
    state, found = absorb(tools, state, candidate, coverage, hot=False)
    wait = state.age if any(map(is_notable, state.attempts.pushed)) else max(state.age, PUSH_WAIT)
    push_from = 0 if is_notable(found) else state.age + wait
    attempts = replace(state.attempts, pushed=(*state.attempts.pushed, found), push_from=push_from)
    return replace(state, attempts=attempts), found


def checks(model: Model, attempts: Attempts) -> tuple[Check, ...]:
    limit = f"must be under {POLICY.notable_mass:.1%}"

    def latest(
        name: str, what: str, found: tuple[float, ...], on: bool, made: bool = True
    ) -> Check:
        if not found:
            return Check(name, False if on else None, f"No {what} has been made.")
        finding = f"The latest {what} found {found[-1]:.2%} of missed mass, which {limit}."
        if made or is_notable(found[-1]):
            return Check(name, not is_notable(found[-1]), finding)
        return Check(name, None, f"The {what} reached too little of the known mass to test it.")

    empty, wanted = _empty_searches(attempts)
    finding = (
        f"The mass that a search finds {limit} in {wanted} in a row. "
        f"It has been in the last {empty} of {len(attempts.searched)}."
    )
    searched = Check("mode search", search_has_ended(model, attempts), finding)
    if len(untried_guesses(model, attempts)) and attempts.searched:
        searched = replace(searched, finding="A new guess has not been searched from yet.")
    elif attempts.unlisted:
        searched = Check(searched.name, None, "The modes are too many to list.")
    recaptured = attempts.recaptured >= LEAST_RECAPTURED
    return (
        searched,
        latest("outward push", "outward push", attempts.pushed, POLICY.outward_push),
        latest(
            "replicate", "independent replicate", attempts.replicated, POLICY.replicates, recaptured
        ),
    )
