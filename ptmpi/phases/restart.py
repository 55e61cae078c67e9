"""Between the state and `Restart`, from which any version of ptmpi can continue or start a run."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import fit_rung, prior_rung
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.errors import InputError
from ptmpi.phases import warmup
from ptmpi.phases.attempts import Attempts
from ptmpi.phases.machine import begin, ready_for_round
from ptmpi.phases.particles import at_prior
from ptmpi.phases.state import Boosted, SamplerState, Warmup
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import SHORTEST_ROUND, Problem
from ptmpi.record import Event, Outcome, Restart
from ptmpi.rng import Purpose, stream
from ptmpi.target import Evaluate, Target
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Walkers
from ptmpi.weights import resample

SAMPLE_POINTS = 4000  # enough to fit from, and cheap to evaluate again
PRIOR_POINTS = 1000  # for a run that starts from another's draws, in place of its SMC's warm points
FEWEST_STATES = 50  # of another run, that are worth starting from


def to_restart(state: SamplerState) -> Restart:
    state = state.main_run
    if isinstance(state.phase, Boosted):
        state = state.resuming(state.phase.exact)
    tuning, walkers, pool = state.tuning, state.walkers, state.pool.thinned(SAMPLE_POINTS)
    return Restart(
        betas=np.append(np.full(tuning.copies, tuning.cold.beta), tuning.betas[1:]),
        latent=walkers.latent,
        points=walkers.points,
        log_likelihood=walkers.log_likelihood,
        sample_latent=pool.latent,
        sample_log_likelihood=pool.log_likelihood,
        sample_weights=pool.weights,
        mode_latent=tuning.cold.mixture.means,
        evaluations=state.evaluations,
        nans=state.nans,
        next_round=state.round + 1,
    )


def from_restart(problem: Problem, restart: Restart, evaluate: Evaluate) -> SamplerState:
    """Enter the SMC or the warm-up at the stored beta. A replicate will then supply the ladder.

    Points of another run, whose `next_round` is 0, are given up if prior draws fit far better.
    """
    rng = stream(problem.settings.seed, Purpose.START, restart.next_round)
    tools, beta = Tools(problem, Target(problem.model, evaluate), rng), float(restart.betas[0])
    cold = restart.latent[restart.betas == beta].reshape(-1, problem.model.dim)
    if restart.sample_weights.any():
        rows = resample(restart.sample_weights, SAMPLE_POINTS // 2, rng)
        cold = np.vstack([cold, restart.sample_latent[rows]])
    states, modes = (tools.target(tools.target.canonical(x)) for x in (cold, restart.mode_latent))
    states, modes = (each[np.isfinite(each.log_likelihood)] for each in (states, modes))
    warm, reason = modes, "the run continues from its stored walkers"
    if not restart.next_round:  # the points are another run's
        warm = tools.target(tools.target.canonical(problem.space.draw(rng, PRIOR_POINTS)))
        warm, reason = warm[np.isfinite(warm.log_likelihood)], "it starts from another run's draws"
        if len(states) < FEWEST_STATES or _top(warm) > _top(states) + problem.model.dim:
            return _afresh(tools, modes.latent)
    if not len(states):
        raise InputError(
            "the likelihood is now zero at every stored point: give a new output folder"
        )
    copies, pool = problem.smc_copies, WeightedSample.of(states).dealt_to(problem.walkers)
    rung = replace(
        prior_rung(problem, pool.latent), beta=beta, weights=problem.kernel_set.first_weights
    )
    rung, _ = fit_rung(problem, rung, pool, POLICY.cold_components, rng)
    walkers = pool.states(problem.model, copies * problem.walkers, rng).reshape(copies, -1)
    # The stored modes are searched from, so that a light one is not lost.
    attempts = Attempts.none_yet(WeightedSample.of(warm), modes.latent)
    state = SamplerState(
        Warmup.after(0),
        walkers,
        Tuning(rung, copies, SHORTEST_ROUND),
        pool,
        attempts,
        Outcome("running", "anneal", 0),
        restart.evaluations,
        restart.nans,
        restart.next_round,
        step=restart.next_round << 32,  # past every step whose random stream has been used
    )
    if beta == 1:
        return ready_for_round(tools, warmup.begin(tools, state, None, reason))
    return ready_for_round(tools, state.entering(at_prior(tools, 1)[0], reason))


def _top(states: Walkers) -> float:
    return float(states.log_likelihood.max(initial=-np.inf))


def _afresh(tools: Tools, modes: Floats) -> SamplerState:
    """Begin from the prior. The other run's modes are still searched from."""
    state = begin(tools.problem, tools.target.evaluate).with_attempts(starts=modes)
    event = Event(0, "SMC", "the other run's draws do not fit, so this one starts from the prior")
    outcome = replace(state.outcome, events=(event, *state.outcome.events[1:]))
    tools.target.best = outcome.best_fit
    return ready_for_round(tools, replace(state, outcome=outcome))
