"""The published weighting function of dynamic temperature, and its recursion.

With x a point's density over the largest, W(x) = E[min(1, x / t)] / E[min(1, T x / t)], the mean
being over the weighted samples t. Running sums over the sorted samples give every W at once.
"""

import numpy as np

from ptmpi.arrays import Floats, Ints

TOLERANCE = 1e-4
MOST_PASSES = 50


def _log_weights(heights: Floats, log_mass: Floats, log_boost: float, reach: Ints) -> Floats:
    """log W at sorted `heights`. `reach` counts the samples that lie under each boosted one."""
    below = np.append(-np.inf, np.logaddexp.accumulate(log_mass))
    above = np.append(np.logaddexp.accumulate((log_mass - heights)[::-1])[::-1], -np.inf)
    plain = np.logaddexp(below[:-1], heights + above[:-1])
    return np.asarray(plain - np.logaddexp(below[reach], heights + log_boost + above[reach]))


def published_weights(
    log_density: Floats, boost: float, passes: int = MOST_PASSES
) -> tuple[Floats, tuple[float, ...]]:
    """W for each of (n,) boosted samples, and the largest change in log W made by each pass."""
    order, log_boost = np.argsort(log_density, kind="stable"), float(np.log(boost))
    heights = log_density[order] - log_density.max()
    reach = np.searchsorted(heights, heights + log_boost)
    log_weights, changes = np.zeros(len(heights)), list[float]()
    while len(changes) < passes and not (changes and changes[-1] < TOLERANCE):
        log_weights, before = _log_weights(heights, log_weights, log_boost, reach), log_weights
        changes.append(float(np.abs(log_weights - before).max()))
    weights = np.empty(len(heights))
    weights[order] = np.exp(log_weights)
    return weights, tuple(changes)
