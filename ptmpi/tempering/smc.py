"""The reweighting and resampling of tempered SMC (Del Moral, Doucet and Jasra 2006)."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.walkers import Walkers
from ptmpi.weights import effective_count, normalised, resample

NEAR_ENOUGH = 0.75  # of the particles wanted, for a step that reaches T=1; it saves a tiny last one
LEAST_RISE = 1.002  # of beta, so that the SMC always ends


def next_beta(beta: float, log_likelihood: Floats, survival: float) -> float:
    """The furthest step that leaves enough of the particles effective, by bisection."""
    drop, wanted = log_likelihood - log_likelihood.max(), survival * log_likelihood.size
    if effective_count(np.exp((1 - beta) * drop)) > NEAR_ENOUGH * wanted:
        return 1.0
    low, high = np.log(0.1 / -drop.min()), np.log(1 - beta)
    for _ in range(16):
        middle = (low + high) / 2
        enough = effective_count(np.exp(np.exp(middle) * drop)) > wanted
        low, high = (middle, high) if enough else (low, middle)
    return float(min(1, max(beta + np.exp(low), beta * LEAST_RISE)))


def resampled(
    states: Walkers, log_weights: Floats, copies: int, rng: np.random.Generator
) -> Walkers:
    """(copies, walkers) states from (rows, walkers) ones. Odd and even walkers stay apart."""
    result, everyone = states[np.zeros(copies, dtype=np.int64)], np.arange(log_weights.shape[1])
    for walkers in (everyone[::2], everyone[1::2]):
        weights = normalised(log_weights[:, walkers].T.ravel())
        # In order, so that a state's copies mostly stay within one walker.
        chosen = np.sort(resample(weights, copies * len(walkers), rng))
        walker, row = np.divmod(chosen.reshape(-1, copies).T, len(log_weights))
        result[:, walkers] = states[row, walkers[walker]]
    return result
