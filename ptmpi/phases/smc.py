"""Tempered SMC: a round moves the particles at one beta, and its end takes them to the next."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.kernels import adapt_kernels, rejected_share
from ptmpi.adapt.maps import fit_quadratic
from ptmpi.density.base import WeightedSample
from ptmpi.phases import warmup
from ptmpi.phases.extrapolation import design, seems_quadratic, stages
from ptmpi.phases.particles import next_temperature, with_particles
from ptmpi.phases.state import SMC, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import MOST_AUTOMATIC_RUNGS, Problem
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import concatenate

QUADRATIC_WAIT = 1.5  # times the rungs at one try, before the next: most posteriors have none
WARM_VALUES = 120_000  # latent values that are kept as starts for the mode search


def end_round(tools: Tools, state: SamplerState, phase: SMC, trace: Trace) -> SamplerState:
    problem, exploration = tools.problem, POLICY.exploration_weight * rejected_share(trace)
    rung = adapt_kernels(problem, state.tuning.cold, trace.counts, slice(None), exploration)
    state = state.with_cold(rung)
    phase = _passing(phase, state)
    # Rejected proposals serve too: they lie further from the known modes.
    tried = WeightedSample.of(trace.proposals[np.isfinite(trace.proposals.log_likelihood)])
    state = _with_warm_points(tools, state, tried, len(phase.passed))
    state = with_particles(state, next_temperature(tools, phase, state.tuning, state.pool, trace))
    return _extrapolated(tools, state) if _may_extrapolate(problem, state, phase) else state


def _may_extrapolate(problem: Problem, state: SamplerState, phase: SMC) -> bool:
    """A later replicate may not, since it is made slow in order to meet more on its way."""
    beta, has_many = state.tuning.cold.beta, problem.model.dim >= POLICY.extrapolation_dim
    is_free = phase.slowness == 1 and problem.settings.scheduled(beta) == 1
    is_due = beta < 1 and len(phase.passed) >= phase.quadratic_from
    return has_many and is_free and is_due and POLICY.normal_fit and problem.quadratic_points > 0


def _extrapolated(tools: Tools, state: SamplerState) -> SamplerState:
    """At the last stage that holds, if the log-likelihood seems to be a quadratic."""
    problem, phase, beta = tools.problem, state.phase, state.tuning.cold.beta
    assert isinstance(phase, SMC)
    phase = replace(phase, quadratic_from=int(QUADRATIC_WAIT * len(phase.passed)) + 1)
    if not seems_quadratic(tools, state.cold, beta):
        return replace(state, phase=phase)
    points = design(tools, state.tuning.cold.mixture)
    state = _with_warm_points(tools, state, points, len(phase.passed))
    fit = fit_quadratic(problem, points, beta)
    copies, count = state.tuning.copies, state.walkers.log_likelihood.size
    for stage in stages(tools, fit, beta, count) if fit else ():
        state = _with_warm_points(tools, state, stage.sample, len(phase.passed))
        if not stage.holds:
            break
        phase = replace(_passing(phase, state), log_evidence=stage.log_evidence)
        walkers = stage.sample.states(problem.model, count, tools.rng).reshape(copies, -1)
        rung = stage.rung(tools, state.tuning.cold)
        state = replace(state.with_cold(rung), walkers=walkers, pool=stage.sample)
    return replace(state, phase=phase)


def arrive(tools: Tools, state: SamplerState, phase: SMC) -> SamplerState:
    """Leave the phase once the particles are at T=1."""
    if phase.replicate_of:
        return warmup.after_replicate(tools, state, phase, phase.replicate_of)
    return warmup.begin(tools, state, phase, "the particles reached T=1")


def _passing(phase: SMC, state: SamplerState) -> SMC:
    rungs = (replace(state.tuning.cold, blend=None), *phase.passed)
    walkers = concatenate([state.walkers[:1], phase.passed_walkers])
    kept, betas = np.arange(len(rungs)), np.array([passed.beta for passed in rungs])
    if len(rungs) >= MOST_AUTOMATIC_RUNGS:  # drop the one whose neighbours are closest
        kept = np.delete(kept, 1 + np.argmax(betas[2:] / betas[:-2]))
    return replace(phase, passed=tuple(rungs[at] for at in kept), passed_walkers=walkers[kept])


def _with_warm_points(
    tools: Tools, state: SamplerState, tried: WeightedSample, rungs: int
) -> SamplerState:
    """Keep a bounded sample, in which each of the `rungs` so far has an equal part."""
    room, old = max(2000, WARM_VALUES // tools.space.dim), state.attempts.warm
    new = tried[-(room // rungs) - 1 :]
    warm = concatenate([old[tools.rng.permutation(len(old))[: room - len(new)]], new])
    return replace(state, attempts=replace(state.attempts, warm=warm))
