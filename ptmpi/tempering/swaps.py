"""Non-reversible swaps between neighbouring rungs (Syed et al. 2022)."""

import numpy as np

from ptmpi.arrays import Floats, Ints

# Passes need no likelihood calls, and carry a state several rungs at a time. Half their number is
# prime: if every swap succeeds, they leave in place any ladder whose length divides it.
PASSES = 14


def log_swap_ratio(betas: Floats, log_likelihood: Floats) -> Floats:
    """Log acceptance ratio for each neighbouring pair of rungs, shape (..., rungs - 1, walkers)."""
    return -np.diff(betas)[:, None] * np.diff(log_likelihood, axis=-2)


def swap_order(betas: Floats, log_likelihood: Floats, exponentials: Floats) -> Ints:
    """The rung that each state comes from, (rungs, walkers), after even and odd passes in turn.

    `exponentials` are standard exponential numbers, (rungs - 1, walkers, passes / 2).
    """
    rungs, walkers = log_likelihood.shape
    order = np.repeat(np.arange(rungs)[:, None], walkers, axis=1)
    for turn in range(2 * exponentials.shape[-1]):
        ratio = log_swap_ratio(betas, log_likelihood[order, np.arange(walkers)])
        colder, hotter = slice(turn % 2, rungs - 1, 2), slice(turn % 2 + 1, rungs, 2)
        swapped = ratio[colder] > -exponentials[colder, :, turn // 2]
        change = (order[hotter] - order[colder]) * swapped
        order[colder] += change
        order[hotter] -= change
    return order


def swap_rates(betas: Floats, log_likelihood: Floats) -> Floats:
    """Expected acceptance between neighbours, from log-likelihoods (steps, rungs, walkers)."""
    ratio = log_swap_ratio(betas, log_likelihood)
    return np.asarray(np.exp(np.minimum(ratio, 0)).mean(axis=(0, 2)))
