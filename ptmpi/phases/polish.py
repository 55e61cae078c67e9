"""The end of a best-fit search: climb from the best states to the maxima above them."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.bfgs import climb
from ptmpi.modes.objective import Objective
from ptmpi.phases.adaptation import planned, refit
from ptmpi.phases.exploration import search_if_due
from ptmpi.phases.state import Done, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import Walkers

MOST_STARTS, MOST_CLIMBS = 12, 8
SMALL_GAIN = 1e-4  # nats
FEWEST_SEARCHES = 5  # before one that finds only lower peaks ends the run
HIGHER_PEAK = 0.1  # nats


def search_or_finish(
    tools: Tools, state: SamplerState, coverage: Coverage, trace: Trace
) -> SamplerState:
    """Searches that go on finding lower peaks matter to a sampler, but not here."""
    old = tools.target.best
    state, _ = search_if_due(tools, state, coverage)
    new, state = tools.target.best, refit(tools, state, trace)
    gaining = not (old and new) or new.log_posterior > old.log_posterior + HIGHER_PEAK
    ended = state.attempts.search_has_ended(tools.problem.model)
    if not ended and (gaining or len(state.attempts.found_by("search")) < FEWEST_SEARCHES):
        return planned(tools, state, state.attempts.search_from - tools.evaluations(state))
    _polish(tools, state)
    return state.entering(Done(), "the highest peaks have been climbed")


def _starts(tools: Tools, state: SamplerState) -> Floats:
    """The best state under each of the highest components, the best ever seen, and the guesses."""
    model, target, pool = tools.problem.model, tools.target, state.pool
    states = Walkers.plain(pool.latent, model.to_points(pool.latent), pool.log_likelihood)
    ranked = pool.latent[np.argsort(-target.log_posterior(states))]
    _, firsts = np.unique(state.tuning.cold.mixture.nearest(ranked, model.space), return_index=True)
    starts = [ranked[np.sort(firsts)[:MOST_STARTS]], model.guess]
    if model.invertible and target.best:
        starts.append(model.to_latent(target.best.point[None]))
    stacked = np.vstack(starts)
    return np.asarray(stacked[np.isfinite(stacked).all(axis=1)])


def _polish(tools: Tools, state: SamplerState) -> None:
    """The result is the target's best fit."""
    space, target = tools.space, tools.target

    def in_user_coordinates(latent: Floats) -> Floats:
        return target.log_posterior(target(latent)) - space.log_prior(latent)

    objective = Objective(space, in_user_coordinates, target.canonical, state.tuning.cold.mixture)
    starts, reached = _starts(tools, state), -np.inf
    for _ in range(MOST_CLIMBS):
        climbs = climb(objective, starts, np.ones(len(starts), dtype=bool))
        if climbs.value.max() < reached + SMALL_GAIN:
            break
        reached, starts = climbs.value.max(), climbs.latent[np.argsort(-climbs.value)[:3]]
