"""The state machine's entry points: begin a run, end a round, and report."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.estimate.draws import as_draws
from ptmpi.methods.cooling import BestFitSettings
from ptmpi.model import Evaluation
from ptmpi.phases import boosted, sampling, smc, warmup
from ptmpi.phases.attempts import Attempts
from ptmpi.phases.outcome import assessed, kept_statistics, with_milestone
from ptmpi.phases.particles import from_prior
from ptmpi.phases.state import LATEST_STEPS, SMC, Boosted, Done, SamplerState, Sampling, Warmup
from ptmpi.phases.tools import Tools
from ptmpi.problem import Problem
from ptmpi.record import Draws, Event, Outcome
from ptmpi.rng import Purpose, stream
from ptmpi.target import Evaluate, Target
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import fieldwise


def begin(problem: Problem, evaluate: Evaluate) -> SamplerState:
    """Draw from the prior, and plan the first round."""
    tools = Tools(
        problem, Target(problem.model, evaluate), stream(problem.settings.seed, Purpose.START, 0)
    )
    particles = from_prior(tools, problem.smc_copies)
    if isinstance(problem.settings, BestFitSettings):
        tools.target(problem.model.guess)  # so that it returns nothing worse, however short
    outcome = Outcome("running", "anneal", 0, events=(Event(0, "SMC", "the run began"),))
    attempts = Attempts.none_yet(particles.pool)
    return ready_for_round(
        tools, SamplerState(**vars(particles), attempts=attempts, outcome=outcome)
    )


def end_round(
    problem: Problem, state: SamplerState, evaluate: Evaluate
) -> tuple[SamplerState, Draws | None]:
    """Close the open round and plan the next. Returns its draws too, if they are kept."""
    trace, rng = state.trace, stream(problem.settings.seed, Purpose.END_ROUND, state.round)
    assert trace is not None
    target = Target(problem.model, evaluate, state.tuning.symmetry)
    (state, draws), tools = _recorded(problem, state, trace, target), Tools(problem, target, rng)
    match state.phase:
        case SMC() as phase:
            state = smc.end_round(tools, state, phase, trace)
        case Warmup() as phase:
            state = warmup.end_round(tools, state, phase, trace)
        case Sampling() as phase:
            state = sampling.end_round(tools, state, phase, trace)
        case Boosted() as phase:
            state = boosted.end_round(tools, state, phase, trace)
        case Done():
            state = state.warming_up("there is a new guess")
    state = ready_for_round(tools, replace(state, round=state.round + 1, trace=None))
    return state, draws if kept_statistics(state) else None


def ready_for_round(tools: Tools, state: SamplerState) -> SamplerState:
    """Leave any SMC that is at T=1, count the calls made since the round, and assess the run."""
    while isinstance(state.phase, SMC) and state.tuning.cold.beta == 1:
        state = smc.arrive(tools, state, state.phase)
    target, evaluations = tools.target, tools.evaluations(state)
    events = tuple(
        replace(event, evaluations=evaluations)
        if event.evaluations == state.evaluations > 0
        else event
        for event in state.outcome.events
    )
    state = replace(
        state,
        evaluations=evaluations,
        nans=state.nans + target.nans,
        tuning=state.tuning.reaching_past(
            np.append(state.walkers.latent, state.tuning.cold.mixture.means)
        ),
        outcome=replace(state.outcome, best_fit=target.best, events=events),
    )
    return assessed(tools.problem, state)


def _recorded(
    problem: Problem, state: SamplerState, trace: Trace, target: Target
) -> tuple[SamplerState, Draws | None]:
    """Enter a round, whole or not, in the history, the best fit and any statistics."""
    target.best, fresh = state.outcome.best_fit, trace.cold[trace.decisions.accepted]
    if len(fresh):  # the user's prior density is costly, so only likely winners are tried
        scores = fresh.log_likelihood + np.outer([0, 1], problem.space.log_prior(fresh.latent))
        target.see(fresh[(scores >= np.quantile(scores, 0.9, axis=1)[:, None]).any(axis=0)])
    state = with_milestone(
        replace(state, outcome=replace(state.outcome, best_fit=target.best)), trace
    )
    if not isinstance(state.phase, SMC) and state.tuning.log_boost is None:
        state = replace(state, latest=fieldwise(np.copy, trace.cold[-LATEST_STEPS:]))
    if isinstance(state.phase, Sampling):
        return sampling.keep(problem, state, state.phase, trace)
    if isinstance(state.phase, Boosted):
        return boosted.keep(problem, state, state.phase, trace)
    return state, None


def is_finished(problem: Problem, state: SamplerState) -> bool:
    ess, guesses = problem.settings.ess, state.attempts.untried_guesses(problem.model)
    return state.trace is None and ess is not None and ess <= state.enough_for and not len(guesses)


def last_outcome(state: SamplerState) -> Outcome:
    """As of the last round's end, at no cost."""
    return replace(state.outcome, evaluations=state.evaluations, nan_count=state.nans)


def report(problem: Problem, state: SamplerState) -> tuple[Outcome, Draws | None]:
    """The outcome with the open round counted in, and the draws that no round has handed over."""
    draws = None
    if state.trace:
        state, draws = _recorded(problem, state, state.trace, Target(problem.model, _no_calls))
    state = assessed(problem, state)
    if not kept_statistics(state) and state.latest and not isinstance(state.phase, Done):
        draws = as_draws(problem, state.round, state.latest, state.tuning.symmetry)
    return state.outcome, draws


def _no_calls(latent: Floats) -> Evaluation:
    raise AssertionError("a report makes no likelihood calls")
