"""Push walkers outwards, into whatever mass the proposal underrates.

This is umbrella sampling (Torrie and Valleau 1977) with a bias that lowers the posterior wherever
the proposal accounts for it. What remains are the ends of ridges, necks, tails and light regions.
"""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import fit_rung
from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.adapt.pool import round_sample
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.model import Evaluation
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.target import Target
from ptmpi.tempering.segment import advance
from ptmpi.tempering.tuning import Rung, Tuning
from ptmpi.weights import normalised

CHAINS, STEPS = 128, 8
FEWEST_ROUNDS, MOST_ROUNDS = 3, 12


def push_outwards(
    problem: Problem,
    rung: Rung,
    pool: WeightedSample,
    coverage: Coverage,
    target: Target,
    rng: np.random.Generator,
) -> Mixture:
    """A mixture that is fitted to where the biased walkers end up."""
    space, copies = problem.space, problem.copies_for(CHAINS)
    unbiased_from = coverage.threshold - POLICY.underrated + POLICY.outward_bias

    def log_bias(latent: Floats, log_likelihood: Floats) -> Floats:
        return -np.logaddexp(0, unbiased_from - coverage.excess(latent, log_likelihood, space))

    def evaluate(latent: Floats) -> Evaluation:
        states = target(latent)
        return Evaluation(
            states.points, states.log_likelihood + log_bias(latent, states.log_likelihood), 0, 0
        )

    pool = pool.thinned(8000)
    bias = log_bias(pool.latent, pool.log_likelihood)
    weights = normalised(np.log(pool.weights) + bias)
    pool = replace(pool, log_likelihood=pool.log_likelihood + bias, weights=weights + 1e-300)
    walkers = pool.states(problem.model, copies * problem.walkers, rng).reshape(copies, -1)
    rung = replace(rung, blend=rung.blend and rung.blend.only(0))
    first_step, reached = int(rng.integers(2**62, 2**63)), -np.inf  # apart from the run's own
    for turn in range(MOST_ROUNDS):
        rung, _ = fit_rung(problem, rung, pool, POLICY.hot_components, rng)
        tuning = Tuning(rung, copies, STEPS)
        segment = advance(problem, tuning, walkers, first_step + turn * STEPS, STEPS, evaluate)
        walkers, pool = segment.walkers, round_sample(segment.trace, CHAINS * STEPS)
        rung = adapt_kernels(problem, rung, segment.trace.counts, slice(None), exploration=0.6)
        # They go on while they are still leaving the proposal behind.
        excess = coverage.excess(walkers.latent, walkers.log_likelihood, space)
        before, reached = reached, float(np.quantile(excess, 0.9))
        if turn + 1 >= FEWEST_ROUNDS and reached < max(before, 0) + 0.5:
            break
    return fit_rung(problem, rung, pool, POLICY.hot_components, rng)[0].mixture
