"""Tempered SMC: a round moves the particles at one beta, and its end takes them to the next."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.adapt.pool import round_sample
from ptmpi.density.base import WeightedSample
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.bfgs import climb
from ptmpi.modes.laplace import laplace
from ptmpi.modes.objective import Objective
from ptmpi.modes.reseeding import reseed_walkers, weigh
from ptmpi.phases import warmup
from ptmpi.phases.particles import next_temperature
from ptmpi.phases.state import SMC, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import MOST_AUTOMATIC_RUNGS, SHORTEST_ROUND
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers, concatenate, fieldwise

WARM_VALUES = 120_000  # latent values that are kept as starts for the mode search
LAPLACE_WAIT = 1.4  # times the calls so far, before one that added little is tried again
LAPLACE_SHARE = 0.2  # of the mass, which a Laplace approximation must add to be taken


def end_round(tools: Tools, state: SamplerState, phase: SMC, trace: Trace) -> SamplerState:
    problem, copies = tools.problem, state.tuning.copies
    rung = adapt_kernels(
        problem, state.tuning.cold, trace.counts, slice(None), POLICY.exploration_weight
    )
    phase = _passing(phase, rung, state.walkers[:1])
    state = _with_warm_points(tools, state, trace, len(phase.passed))
    # The later steps have moved furthest from the copies that resampling made.
    moved = trace.cold[trace.steps // 3 :].reshape(-1, problem.walkers)
    # Six steps of every particle, and the earlier betas at half their weight.
    new = round_sample(trace, 6 * copies * problem.walkers)
    pool = concatenate([state.pool[-len(new) :].with_total(0.5), new.with_total(1)])
    phase, walkers, tuning, pool = next_temperature(tools, phase, rung, moved, pool, copies)
    state = replace(state, phase=phase, walkers=walkers, tuning=tuning, pool=pool)
    return _with_laplace(tools, state, phase)


def arrive(tools: Tools, state: SamplerState, phase: SMC) -> SamplerState:
    """Leave the phase once the particles are at T=1."""
    if phase.replicate_of:
        return warmup.after_replicate(tools, state, phase, phase.replicate_of)
    return warmup.begin(tools, state, phase, "the particles reached T=1")


def _passing(phase: SMC, rung: Rung, row: Walkers) -> SMC:
    rungs, walkers = (rung, *phase.passed), concatenate([row, phase.passed_walkers])
    kept, betas = np.arange(len(rungs)), np.array([passed.beta for passed in rungs])
    if len(rungs) >= MOST_AUTOMATIC_RUNGS:  # drop the one whose neighbours are closest
        kept = np.delete(kept, 1 + np.argmax(betas[2:] / betas[:-2]))
    return replace(phase, passed=tuple(rungs[at] for at in kept), passed_walkers=walkers[kept])


def _with_warm_points(tools: Tools, state: SamplerState, trace: Trace, stages: int) -> SamplerState:
    """Keep a bounded sample, in which each of the `stages` so far has an equal part."""
    room, old = max(2000, WARM_VALUES // tools.space.dim), state.attempts.warm
    new = WeightedSample.of(trace.cold[trace.decisions.accepted][-(room // stages) - 1 :])
    warm = concatenate([old[tools.rng.permutation(len(old))[: room - len(new)]], new])
    return replace(state, attempts=replace(state.attempts, warm=warm))


def _with_laplace(tools: Tools, state: SamplerState, phase: SMC) -> SamplerState:
    """Give slow particles a fresh proposal, from the curvature at the tempered maximum.

    A covariance fitted to correlated draws needs many times dim^2 of them, and a poor one slows
    the chains that would improve it. Finite differences give it for about dim^2 calls.
    """
    rung, target, space = state.tuning.cold, tools.target, tools.space
    slow = POLICY.laplace_in_smc and rung.efficiency < POLICY.slow_smc
    if not slow or state.evaluations < phase.laplace_from:
        return state
    objective = Objective(
        space,
        lambda latent: rung.beta * target.log_likelihood(latent),
        target.canonical,
        rung.mixture,
    ).with_gradient(target, rung.beta)
    flat, walkers = state.walkers.reshape(-1), fieldwise(np.copy, state.walkers)
    top = climb(objective, flat.latent[[flat.log_likelihood.argmax()]], np.ones(1, dtype=bool))
    peak = laplace(objective, top.latent[0], top.value[0], top.roots[0])
    find = weigh(peak, Coverage.of(rung, walkers, space), len(flat), target, tools.rng)
    spent = tools.evaluations(state)
    if not find or find.missed < LAPLACE_SHARE:
        return replace(state, phase=replace(phase, laplace_from=int(LAPLACE_WAIT * spent)))
    reseed_walkers(walkers, find, tools.rng)
    weights = tools.problem.kernel_set.first_weights
    rung = replace(find.added_to(rung), squared_jumps=0 * rung.squared_jumps, weights=weights)
    return replace(
        state,
        phase=replace(phase, laplace_from=spent + 2 * target.calls),
        walkers=walkers,
        tuning=replace(state.tuning, cold=rung, steps=min(state.tuning.steps, SHORTEST_ROUND)),
        pool=WeightedSample.of(walkers),
    )
