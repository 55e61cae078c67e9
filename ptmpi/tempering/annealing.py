"""Cool a population from the prior to T=1 in steps that its own spread allows."""

import numpy as np

from ptmpi.arrays import Floats, Ints

SURVIVING_SHARE = 0.4  # of the effective points, at each step


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def effective_count(weights: Floats) -> float:
    """Kish's effective number of points."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def next_beta(beta: float, log_likelihood: Floats, weights: Floats) -> float:
    """The furthest step that leaves enough of the weighted points effective."""
    present = weights > 1e-3 * weights.mean()
    drop = log_likelihood[present] - log_likelihood[present].max()
    weights = weights[present] / weights[present].sum()

    def surviving(step: float) -> float:
        factors = np.exp(step * drop)
        return float((weights @ factors) ** 2 / (weights @ factors**2))

    # Near enough is taken too, to save a last, tiny step.
    if surviving(1 - beta) > 0.75 * SURVIVING_SHARE:
        return 1.0
    low, high = np.log(0.1 / -drop.min()), np.log(1 - beta)
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if surviving(np.exp(middle)) > SURVIVING_SHARE else (low, middle)
    return float(min(1, max(beta + np.exp(low), beta * 1.002)))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling, in random order."""
    totals = np.cumsum(weights)
    levels = (rng.random() + np.arange(count)) / count * totals[-1]
    return rng.permutation(np.minimum(np.searchsorted(totals, levels), len(weights) - 1))
