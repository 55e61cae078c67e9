"""Adapt the hot rungs and their spacing, and share the effort between them and T=1."""

from dataclasses import replace

import numpy as np

from ptmpi.adapt.densities import fit_rung
from ptmpi.adapt.kernels import adapt_kernels
from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.policy import POLICY
from ptmpi.problem import MOST_AUTOMATIC_RUNGS, Problem
from ptmpi.tempering.ladder import WIDEST_GAP, respace, rungs_needed
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Walkers

MATURE_FIT = 2000  # draws of each walker, from which slow mixing is blamed on the posterior
FEWEST_STATES, STATES_PER_PARAMETER = 320, 16  # of a hot rung in a round, for a refit


def hot_effort(problem: Problem, tuning: Tuning, draws: int) -> float:
    """Hot calls for each cold one, after `draws` of each walker at T=1."""
    if not problem.kernel_set.draws_independently:
        return 1.0
    # A young fit mixes slowly for want of draws, which the hot rungs would not mend.
    wanted = min(1, draws / MATURE_FIT) * (POLICY.slow_mixing / tuning.cold.efficiency) ** 2
    return float(np.clip(wanted, POLICY.least_hot_effort, 1))


def adapt_hot_rungs(
    problem: Problem, tuning: Tuning, trace: Trace, may_refit: bool, rng: np.random.Generator
) -> Tuning:
    """Their mixtures are refitted only where the ladder has more than the least effort."""
    hot, states = list(tuning.hot), len(trace.hot) * problem.walkers
    effort = len(hot) / tuning.copies / tuning.hot_every
    enough = may_refit and states >= max(FEWEST_STATES, STATES_PER_PARAMETER * problem.model.dim)
    refit = enough and effort > 1.5 * POLICY.least_hot_effort  # `hot_every` is rounded
    for index, rung in enumerate(hot[:-1] if states else []):
        if refit:
            pool = WeightedSample.of(trace.hot[:, index]).thinned(problem.pool_size // 10)
            rung, _ = fit_rung(problem, rung, pool, POLICY.hot_components, rng)
        row = tuning.copies + index
        hot[index] = adapt_kernels(problem, rung, trace.counts, slice(row, row + 1))
    return replace(tuning, hot=tuple(hot))


def respaced(
    problem: Problem, tuning: Tuning, walkers: Walkers, swap_rates: Floats
) -> tuple[Tuning, Walkers] | None:
    """With a new ladder, if the old one is uneven enough to be worth the disturbance."""
    count, fixed = len(tuning.betas), problem.settings.rungs
    wanted = fixed or int(np.clip(rungs_needed(swap_rates), 2, MOST_AUTOMATIC_RUNGS))
    cut = 1 - swap_rates.min() > WIDEST_GAP and swap_rates.min() < swap_rates.mean() / 3
    # The margin keeps the noise of the swap rates from changing the number of rungs.
    miscounted = count != fixed if fixed else abs(count - wanted) > 2 + 0.4 * wanted
    if not (cut or miscounted):
        return None
    betas, positions = respace(tuning.betas, swap_rates, wanted)
    # Each takes after its colder neighbour: states spread out faster than they find a peak.
    sources = np.append(np.minimum(positions[1:-1] + 0.25, count - 2), count - 1).astype(np.int64)
    old = (replace(tuning.cold, blend=None), *tuning.hot)
    hot = (replace(old[at], beta=float(beta)) for at, beta in zip(sources, betas[1:], strict=True))
    rows = np.append(np.arange(tuning.copies), sources + tuning.copies - 1)
    return replace(tuning, hot=tuple(hot)), walkers[rows]
