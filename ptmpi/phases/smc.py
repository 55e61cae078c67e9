"""Tempered SMC: a round moves the particles at one beta, and its end takes them to the next."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.kernels import adapt_kernels, rejected_share
from ptmpi.density.base import WeightedSample
from ptmpi.phases import warmup
from ptmpi.phases.particles import next_temperature, with_particles
from ptmpi.phases.state import SMC, SamplerState
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import MOST_AUTOMATIC_RUNGS
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers, concatenate

WARM_VALUES = 120_000  # latent values that are kept as starts for the mode search


def end_round(tools: Tools, state: SamplerState, phase: SMC, trace: Trace) -> SamplerState:
    problem, exploration = tools.problem, POLICY.exploration_weight * rejected_share(trace)
    rung = adapt_kernels(problem, state.tuning.cold, trace.counts, slice(None), exploration)
    phase = _passing(phase, replace(rung, blend=None), state.walkers[:1])
    state = _with_warm_points(tools, state.with_cold(rung), trace, len(phase.passed))
    return with_particles(state, next_temperature(tools, phase, state.tuning, state.pool, trace))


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
    # Rejected proposals serve too: they lie further from the known modes.
    tried = trace.proposals[np.isfinite(trace.proposals.log_likelihood)]
    new = WeightedSample.of(tried[-(room // stages) - 1 :])
    warm = concatenate([old[tools.rng.permutation(len(old))[: room - len(new)]], new])
    return replace(state, attempts=replace(state.attempts, warm=warm))
