"""Draw the particles of an SMC from the prior, and take them to the next beta."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.adapt.densities import fit_cold_rung, prior_rung, retry_chance
from ptmpi.adapt.kernels import effective_share, rejected_share
from ptmpi.adapt.pool import round_sample
from ptmpi.density.base import WeightedSample
from ptmpi.phases.state import SMC, SamplerState, Suspended
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.tempering.prior_sample import prior_sample
from ptmpi.tempering.smc import next_beta, resampled
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Walkers, concatenate
from ptmpi.weights import log_sum_exp

FIRST_STEPS = 2  # at the first beta, where no efficiency has been measured yet
EARLIER_POINTS = 16  # for each parameter, at the least, whose values stay of use at later betas
USUAL_GAP = 0.15  # by which the accepted share of sound draws may exceed their effective share
POOLED_STEPS = 6  # of every particle; more would only slow the fits


@dataclass(frozen=True)
class Particles:
    """An SMC at its next beta."""

    phase: SMC
    walkers: Walkers
    tuning: Tuning
    pool: WeightedSample


def _reweighted(
    tools: Tools,
    phase: SMC,
    tuning: Tuning,
    states: Walkers,
    pool: WeightedSample,
    survival: float,
    unseen: WeightedSample | None = None,
    retry: float = 1,
) -> Particles:
    """Reweight (rows, walkers) `states` and the `pool`, resample the one and fit the other."""
    problem, rung = tools.problem, tuning.cold
    beta = next_beta(rung.beta, states.log_likelihood, survival)
    beta = min(beta, problem.settings.scheduled(rung.beta))
    log_weights, pool = (beta - rung.beta) * states.log_likelihood, pool.tempered(beta - rung.beta)
    gain = float(log_sum_exp(log_weights.ravel()) - np.log(log_weights.size))
    rung = fit_cold_rung(problem, replace(rung, beta=beta), pool, unseen, tools.rng, retry)
    walkers = resampled(states, log_weights, tuning.copies, tools.rng)
    phase = replace(phase, log_evidence=phase.log_evidence + gain)
    return Particles(phase, walkers, replace(tuning, cold=rung), pool)


def _is_far_behind(phase: SMC, beta: float) -> bool:
    """Whether a replicate holds next to none of the mass that the main run has at this beta.

    It has then missed a first-order transition, and more steps would only freeze it more slowly.
    """
    if not (main := phase.replicate_of):
        return False
    mean = np.average(main.pool.log_likelihood, weights=main.pool.weights)
    least = main.coverage.log_evidence - (1 - beta) * mean  # by Jensen's inequality
    return bool(least - phase.log_evidence > POLICY.far_behind + main.pool.latent.shape[1])


def next_temperature(
    tools: Tools, phase: SMC, tuning: Tuning, pool: WeightedSample, trace: Trace
) -> Particles:
    """After a round. Beta rises by more if independent draws have renewed the particles."""
    problem, accepted = tools.problem, 1 - rejected_share(trace)
    # Particles that have collapsed accept most draws too, but those then have uneven weights.
    renewed = min(accepted, effective_share(trace) + USUAL_GAP)
    survival = float(np.clip(1 - renewed, *POLICY.smc_survival))
    renewal = POLICY.replicate_renewal if phase.replicate_of else POLICY.smc_renewal
    steps = renewal / tuning.cold.efficiency * (accepted / renewed if renewed else 1)
    steps = min(steps, POLICY.smc_most_steps) * phase.slowness
    steps = min(steps, FIRST_STEPS) if _is_far_behind(phase, tuning.cold.beta) else steps
    tuning = replace(tuning, steps=max(1, round(steps)))
    # The later steps have moved furthest from the copies that resampling made.
    moved = trace.cold[trace.steps // 3 :].reshape(-1, problem.walkers)
    new = round_sample(trace, POOLED_STEPS * tuning.copies * problem.walkers)
    earlier = pool[-max(len(new), 2 * problem.dense_points, EARLIER_POINTS * problem.model.dim) :]
    pool = concatenate([earlier.with_total(0.5), new.with_total(1)])
    return _reweighted(tools, phase, tuning, moved, pool, survival, new, retry_chance(1 - renewed))


def at_prior(tools: Tools, copies: int) -> tuple[SMC, Walkers]:
    """An SMC that has passed only beta = 0, and its draws there, twice `copies` rows of them."""
    problem, target = tools.problem, tools.target
    states, support = prior_sample(2 * copies * problem.walkers, target, tools.rng)
    states, rung = states.reshape(2 * copies, -1), prior_rung(problem, states.latent)
    # The draws were sorted, so they stand for one copy of the prior's many.
    log_copies = sum(
        each.log_copies for each in (problem.model.interchange, target.symmetry) if each
    )
    return SMC((rung,), states[:1], np.log(support + 1e-300) - log_copies), states


def from_prior(
    tools: Tools, copies: int, replicate_of: Suspended | None = None, slowness: int = 1
) -> Particles:
    phase, states = at_prior(tools, copies)
    phase = replace(phase, replicate_of=replicate_of, slowness=slowness)
    rung = replace(phase.passed[0], weights=tools.problem.kernel_set.first_weights)
    tuning = Tuning(rung, copies, FIRST_STEPS, symmetry=tools.target.symmetry)
    return _reweighted(
        tools, phase, tuning, states, WeightedSample.of(states), POLICY.smc_survival[1]
    )


def with_particles(state: SamplerState, particles: Particles) -> SamplerState:
    return replace(state, **vars(particles))


def restarted(
    tools: Tools,
    state: SamplerState,
    copies: int,
    reason: str,
    main: Suspended | None = None,
    slowness: int = 1,
) -> SamplerState:
    """The run with a new SMC, which is a replicate if `main` is to be resumed after it."""
    particles = from_prior(tools, copies, main, slowness)
    state = state.with_attempts(warm=concatenate([state.attempts.warm, particles.pool]))
    return with_particles(state.entering(particles.phase, reason), particles)
