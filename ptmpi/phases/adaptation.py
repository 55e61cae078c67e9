"""The adaptation that the warm-up and the sampling share, and the plan of their next round."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import UNSEEN_POINTS, fit_cold_rung, retry_chance
from ptmpi.adapt.kernels import adapt_kernels, rejected_share
from ptmpi.adapt.ladder import adapt_hot_rungs, hot_effort, respaced
from ptmpi.adapt.pool import refreshed, round_sample
from ptmpi.estimate.checks import least_draws
from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.draws import ladder_snapshots
from ptmpi.phases.outcome import kept_statistics
from ptmpi.phases.state import SamplerState, Sampling
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import SHORTEST_ROUND
from ptmpi.tempering.swaps import swap_rates
from ptmpi.tempering.trace import Trace

WELL_MIXED = 4  # times the effective draws that each chain needs, from which chains are doubled
MANY_PARAMETERS = 64  # from which a fit takes longer than the shortest round
YOUNG = 300  # draws of each walker, before which a fit may be poor for want of them
DISCARDED_SHARE = 0.8  # of the draws before the kept ones, which do not lengthen the rounds
MEMORY = 0.6  # of the draws so far, that the pool counts as beside a new round


def learn(
    tools: Tools,
    state: SamplerState,
    trace: Trace,
    coverage: Coverage,
    exploration: float,
    forget: bool = False,
    may_refit: bool = True,
) -> SamplerState:
    """Add a round to the pool, and adapt the kernels and the ladder.

    With `forget` the round counts as at least half of the pool. `may_refit` is for the hot rungs.
    """
    problem, tuning = tools.problem, state.tuning
    fresh = trace.cold_draws
    share = fresh / (fresh + (min(state.draws, fresh) if forget else MEMORY * state.draws) + 1)
    new = round_sample(
        trace, max(round(share * problem.pool_size), problem.pool_size - len(state.pool))
    )
    cold = adapt_kernels(problem, tuning.cold, trace.counts, slice(tuning.copies), exploration)
    tuning, walkers, outcome = replace(tuning, cold=cold), state.walkers, state.outcome
    if tuning.hot:
        rates = swap_rates(tuning.betas, ladder_snapshots(tuning, walkers, trace).log_likelihood)
        outcome = replace(outcome, betas=(*tuning.betas.tolist(),), swap_rates=(*rates.tolist(),))
        tuning = adapt_hot_rungs(problem, tuning, trace, may_refit, tools.rng)
    pool = refreshed(state.pool, new, share, problem.pool_size)
    return replace(
        state,
        walkers=walkers,
        tuning=tuning,
        pool=pool,
        underrated=(state.underrated + coverage.underrated_share) / 2,
        rejected=rejected_share(trace),
        outcome=outcome,
        age=state.age + fresh,
        draws=state.draws + fresh,
    )


def with_ladder_respaced(tools: Tools, state: SamplerState) -> SamplerState | None:
    """If it needs that. Hot states are copied to other betas, which is for the warm-up only."""
    rates = np.array(state.outcome.swap_rates)
    changed = (
        respaced(tools.problem, state.tuning, state.walkers, rates) if state.tuning.hot else None
    )
    return changed and replace(state, tuning=changed[0], walkers=changed[1])


def check_resolution(tools: Tools, state: SamplerState) -> None:
    """Raises InputError if the posterior is improper, or finer than floating point can hold."""
    target, latent = tools.target, state.cold.latent
    target.model.check_draws(latent, lambda rows: target.log_likelihood(target.canonical(rows)))


def refit(tools: Tools, state: SamplerState, trace: Trace | None = None) -> SamplerState:
    """Fit the densities at T=1 to the pool. Their last fit has not seen the `trace`."""
    unseen = round_sample(trace, UNSEEN_POINTS) if trace else None
    retry = 0 if isinstance(state.phase, Sampling) else retry_chance(state.rejected)
    cold = fit_cold_rung(tools.problem, state.tuning.cold, state.pool, unseen, tools.rng, retry)
    return state.with_cold(cold)


def is_well_mixed(state: SamplerState, chains: int = POLICY.cold_chains) -> bool:
    """Whether there is so little left to learn that rounds may be longer, and fits rarer."""
    statistics = isinstance(state.phase, Sampling) and kept_statistics(state)
    if not statistics or state.relies_on_tempering:
        return False
    doubt = max(statistics.whole.doubt, state.attempts.doubt)
    return state.outcome.ess > WELL_MIXED * least_draws(doubt) * chains


def planned(tools: Tools, state: SamplerState, least_calls: int = 0) -> SamplerState:
    """Set the next round's length, its copies of T=1, and how often the hot rungs step."""
    problem, tuning, walkers = tools.problem, state.tuning, state.walkers
    chains = tuning.copies * problem.walkers
    mixes = is_well_mixed(state, max(chains, POLICY.cold_chains))
    if mixes and 2 * chains <= POLICY.most_cold_chains:
        walkers = walkers[np.append(np.arange(tuning.copies), np.arange(tuning.rungs))]
        tuning = replace(tuning, copies=2 * tuning.copies)
    needs_ladder = state.relies_on_tempering and state.age > YOUNG
    effort = 1 if needs_ladder else hot_effort(problem, tuning, state.draws)
    hot_every = max(1, round(len(tuning.hot) / tuning.copies / effort))
    # Kept draws start afresh with short rounds, so that the run can stop soon after it may.
    early = state.phase.statistics.discarded if isinstance(state.phase, Sampling) else 0
    draws = state.draws - DISCARDED_SHARE * min(early, state.draws)
    growing = POLICY.round_growth * (1 + mixes) * draws / tuning.copies
    # A fit needs more states the more parameters there are, and more chains supply them sooner.
    # Its time grows faster still, and must be spread over as many calls.
    # Kept rounds are seldom followed by one.
    size = problem.model.dim / MANY_PARAMETERS * (not isinstance(state.phase, Sampling))
    fewest = SHORTEST_ROUND * (1 + 3 * max(size, size**2)) * POLICY.cold_chains
    fewest /= max(chains, POLICY.cold_chains)
    steps = max(growing, least_calls / chains, fewest, SHORTEST_ROUND)
    tuning = replace(
        tuning,
        steps=min(int(steps), problem.longest_round(tuning.copies + len(tuning.hot) // hot_every)),
        hot_every=hot_every,
        swap_every=problem.settings.swap_every or hot_every,
    )
    return replace(state, walkers=walkers, tuning=tuning)
