"""Draw the particles of an SMC from the prior, and take them to the next beta."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import fit_rung, prior_rung
from ptmpi.density.base import WeightedSample
from ptmpi.phases.state import SMC, SamplerState, Suspended
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.tempering.prior_sample import prior_sample
from ptmpi.tempering.smc import next_beta, resampled
from ptmpi.tempering.tuning import Rung, Tuning
from ptmpi.walkers import Walkers
from ptmpi.weights import log_sum_exp

FIRST_STEPS = 3  # at the first beta, where no efficiency has been measured yet


def next_temperature(
    tools: Tools, phase: SMC, rung: Rung, states: Walkers, pool: WeightedSample, copies: int
) -> tuple[SMC, Walkers, Tuning, WeightedSample]:
    """Reweight (rows, walkers) `states` and the `pool`, resample the one and fit the other."""
    beta = next_beta(rung.beta, states.log_likelihood)
    beta = min(beta, tools.problem.settings.scheduled(rung.beta))
    log_weights, pool = (beta - rung.beta) * states.log_likelihood, pool.tempered(beta - rung.beta)
    gain = float(log_sum_exp(log_weights.ravel()) - np.log(log_weights.size))
    steps = int(np.clip(np.ceil(POLICY.smc_renewal / rung.efficiency), 2, POLICY.smc_most_steps))
    if not rung.beta:
        rung, steps = replace(rung, weights=tools.problem.kernel_set.first_weights), FIRST_STEPS
    rung, _ = fit_rung(
        tools.problem, replace(rung, beta=beta), pool, POLICY.hot_components, tools.rng
    )
    return (
        replace(phase, log_evidence=phase.log_evidence + gain),
        resampled(states, log_weights, copies, tools.rng),
        Tuning(rung, copies, steps, symmetry=tools.target.symmetry),
        pool,
    )


def from_prior(
    tools: Tools, copies: int, replicate_of: Suspended | None = None
) -> tuple[SMC, Walkers, Tuning, WeightedSample]:
    problem, target = tools.problem, tools.target
    states, support = prior_sample(2 * copies * problem.walkers, target, tools.rng)
    states, rung = states.reshape(2 * copies, -1), prior_rung(problem, states.latent)
    # The draws were sorted, so they stand for one copy of the prior's many.
    log_copies = sum(
        each.log_copies for each in (problem.model.interchange, target.symmetry) if each
    )
    phase = SMC((rung,), states[:1], np.log(support + 1e-300) - log_copies, 0, replicate_of)
    return next_temperature(tools, phase, rung, states, WeightedSample.of(states), copies)


def restarted(
    tools: Tools, state: SamplerState, copies: int, reason: str, main: Suspended | None = None
) -> SamplerState:
    """The run with a new SMC, which is a replicate if `main` is to be resumed after it."""
    phase, walkers, tuning, pool = from_prior(tools, copies, main)
    return replace(state.entering(phase, reason), walkers=walkers, tuning=tuning, pool=pool)
