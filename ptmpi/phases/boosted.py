"""Dynamic temperature: let boosted chains settle, keep their weighted draws, and finish exactly."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.adapt.pool import refreshed
from ptmpi.density.base import WeightedSample
from ptmpi.estimate.coverage import Coverage
from ptmpi.estimate.draws import as_draws, unsorted
from ptmpi.estimate.errors import effective_sizes, standard_error
from ptmpi.estimate.stationarity import burned_in
from ptmpi.estimate.statistics import ChainStatistics
from ptmpi.methods.dynamic import COLLAPSED, Dynamic, evened, log_posterior, shares_by_walker
from ptmpi.methods.flux import Flux
from ptmpi.methods.multiplier import Controller
from ptmpi.phases.adaptation import planned, refit
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import search_if_due
from ptmpi.phases.state import LATEST_STEPS, Boosted, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.problem import Problem
from ptmpi.record import Draws
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import concatenate

FEWEST_STEPS = 32  # in a round
FEWEST_SETTLING_ROUNDS, MOST_SETTLING_ROUNDS = 3, 40
GROWTH = 0.3  # of the recorded steps, in each round
NEAR_COLLAPSE = 5 * COLLAPSED  # the efficiency of the weights under which the boost is lowered
FINISH_ESS = 500  # the recursion's answer is this precise before the exact finish tests it
MOST_BEFORE_FINISH = 400_000  # kept states, however few effective ones they hold


def end_round(tools: Tools, state: SamplerState, phase: Boosted, trace: Trace) -> SamplerState:
    """The round is in the recursion already, by `keep`."""
    problem, dynamic = tools.problem, state.dynamic
    assert dynamic is not None
    if len(state.attempts.untried_guesses(problem.model)):
        exact = state.resuming(phase.exact)
        exact, found = search_if_due(tools, exact, phase.exact.coverage)
        if is_notable(found):
            exact = exact.warming_up(f"a new guess led to {found:.1%} of missed mass")
            return planned(tools, refit(tools, exact))
        state = replace(state, attempts=exact.attempts)
    state = _retuned(tools, state, phase, dynamic, trace)
    if phase.settling_rounds is not None:
        return _steered(problem, state, phase, dynamic, trace, phase.settling_rounds + 1)
    precise = effective_sizes(phase.statistics.whole).min() >= FINISH_ESS
    long = dynamic.rows * problem.walkers > MOST_BEFORE_FINISH
    if problem.settings.reweighting == "exact" and (precise or long):
        return _finish(tools, state, phase, dynamic)
    return _planned(problem, state, dynamic)


def begin(
    tools: Tools, state: SamplerState, coverage: Coverage, statistics: ChainStatistics
) -> SamplerState:
    problem, tuning, pool = tools.problem, state.tuning, state.pool
    chosen = problem.settings.moves is not None
    cold = replace(
        tuning.cold, weights=tuning.cold.weights if chosen else problem.kernel_set.dream_weights
    )
    flux = Flux.around(pool[pool.weights > 0.1 * pool.weights.mean()].log_posterior(tools.space))
    exact = state.suspended(coverage, tools.evaluations(state))
    state = replace(
        state.entering(Boosted(exact, statistics), "the warm-up has ended"),
        tuning=Tuning(cold, tuning.copies, 0, symmetry=tuning.symmetry),
        walkers=state.walkers[: tuning.copies],
    )
    return _planned(problem, state, Dynamic(Controller(problem.settings.boost or 1), flux, pool))


def keep(
    problem: Problem, state: SamplerState, phase: Boosted, trace: Trace
) -> tuple[SamplerState, Draws | None]:
    """Weigh a round, whole or not. Its draws' extra points are the boosted chains themselves."""
    assert state.dynamic is not None
    space, statistics, symmetry = problem.space, phase.statistics, state.tuning.symmetry
    dynamic, weights = state.dynamic.weighing(
        trace, problem.settings.reweighting == "published", space
    )
    kept = trace.cold[dynamic.kept_steps(trace)]
    even, fresh = evened(kept, weights), weights.size // problem.walkers
    rows = dynamic.rows + fresh
    sample = refreshed(dynamic.sample, WeightedSample.of(even), fresh / rows, problem.pool_size)
    state = replace(
        state, dynamic=replace(dynamic, sample=sample, rows=rows), latest=even[-LATEST_STEPS:]
    )
    if phase.settling_rounds is not None:
        return state, None
    # From the weighted states: resampling spreads a heavy one over walkers, and hides its error.
    below, visits = shares_by_walker(
        WeightedSample.of(kept, weights), statistics, problem.walkers, space
    )
    copies, modes = state.tuning.copies, statistics.partition.label(even.latent, space)
    batch = statistics.chain_batch(
        state.round, fresh, fresh * below, fresh * visits, trace.counts, copies
    )
    statistics = burned_in(statistics.with_batch(batch), copies * problem.walkers)
    draws = as_draws(problem, state.round, even, symmetry, statistics.partition, modes)
    chains = unsorted(problem, state.round, kept.reshape(-1).points, symmetry)[0]
    draws = replace(
        draws, weights=0 * draws.weights, extra_points=chains, extra_weights=weights.ravel()
    )
    return replace(state, phase=replace(phase, statistics=statistics)), draws


def _memory(problem: Problem, tuning: Tuning) -> float:
    """Steps for an independent draw. Capped, since the efficiency is nil on a flat likelihood."""
    return min(1 / tuning.cold.efficiency, 16 + 4 * problem.model.dim)


def _planned(problem: Problem, state: SamplerState, dynamic: Dynamic) -> SamplerState:
    tuning = state.tuning
    steps = max(
        2 * _memory(problem, tuning), GROWTH * dynamic.rows * dynamic.stride / tuning.copies
    )
    steps = min(max(int(steps), FEWEST_STEPS), problem.longest_round(tuning.copies))
    log_boost = np.full(problem.walkers, np.log(dynamic.controller.boost))
    return replace(state, tuning=replace(tuning, steps=steps, log_boost=log_boost), dynamic=dynamic)


def _retuned(
    tools: Tools, state: SamplerState, phase: Boosted, dynamic: Dynamic, trace: Trace
) -> SamplerState:
    """Under a fixed boost the jumps follow the boosted chains, as in DREAM.

    Under the multiplier they keep to the posterior, or they would widen with the boost and hold
    the acceptance rate where it was.
    """
    rung, fixed = state.tuning.cold, tools.problem.settings.boost is not None
    visited = WeightedSample.of(trace.cold) if fixed else dynamic.sample
    rung = replace(rung, archive=visited.draws(len(rung.archive), tools.rng))
    if phase.settling_rounds is not None:
        adapted = adapt_kernels(tools.problem, rung, trace.counts, slice(None))
        rung = replace(
            adapted, weights=rung.weights, parameters=(adapted if fixed else rung).parameters
        )
    return state.with_cold(rung)


def _steered(
    problem: Problem,
    state: SamplerState,
    phase: Boosted,
    dynamic: Dynamic,
    trace: Trace,
    rounds: int,
) -> SamplerState:
    """Steer the boost until it and the chains are steady. Then it is frozen, and draws count."""
    controller, settings = dynamic.controller, problem.settings
    if settings.boost:
        controller = replace(controller, settled=True)
    elif dynamic.efficiency < NEAR_COLLAPSE and controller.boost > 1.1:
        controller = controller.capped(controller.boost**0.5)
    else:
        controller = controller.after(
            float(trace.decisions.accepted.mean()), settings.target_acceptance
        )
    first, last = log_posterior(trace.cold[np.array([0, -1])], problem.space)
    change = (last - first).mean(axis=0)
    steady = controller.settled and abs(change.mean()) <= 2 * standard_error(change)
    if rounds < (FEWEST_SETTLING_ROUNDS if steady else MOST_SETTLING_ROUNDS):
        dynamic = replace(
            dynamic, controller=controller, flux=Flux.between(dynamic.flux.edges), rows=0
        )
        return _planned(
            problem, replace(state, phase=replace(phase, settling_rounds=rounds)), dynamic
        )
    stride = int(np.clip(_memory(problem, state.tuning) / 2, 1, trace.steps // 2))
    discarded = rounds * trace.steps * state.tuning.copies // stride
    phase = Boosted(phase.exact, replace(phase.statistics, discarded=discarded), None)
    state = state.entering(phase, f"the boost has settled at {dynamic.controller.boost:.3g}")
    return _planned(problem, state, replace(dynamic, stride=stride, rows=0))


def _finish(tools: Tools, state: SamplerState, phase: Boosted, dynamic: Dynamic) -> SamplerState:
    """Resample the walkers by their weights, and hand them back to the exact rounds."""
    state = state.resuming(phase.exact).warming_up("the recursion's answer is ready to be tested")
    copies = state.tuning.copies
    cold = dynamic.sample.states(tools.problem.model, copies * tools.problem.walkers, tools.rng)
    walkers = concatenate([cold.reshape(copies, -1), state.walkers[copies:]])
    return planned(tools, replace(state, walkers=walkers))
