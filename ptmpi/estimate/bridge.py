"""Evidence from the T=1 mixture, by bridge sampling (Meng and Wong 1996).

With w the ratio of the unnormalised posterior to the mixture, and any guess c at the evidence Z,
the mean of w / (w + c) over draws from the mixture is Z / c times the mean of c / (w + c) over
the posterior. Both terms are bounded, so the error estimate holds however heavy the tail of w is.
"""

import numpy as np
from scipy.special import expit

from ptmpi.arrays import Floats


def bridge_terms(proposed: Floats, held: Floats, log_guess: float) -> Floats:
    """The two terms, stacked, from log w at proposed points and at the points that walkers hold."""
    return np.array([expit(proposed - log_guess), expit(log_guess - held)])


def bridge_estimate(sums: Floats, log_guess: float) -> tuple[float, Floats]:
    """The log evidence from sums (2, walkers), and each walker's influence on it."""
    means = sums.mean(axis=1) + 1e-300
    return log_guess + float(np.log(means[0] / means[1])), sums[0] / means[0] - sums[1] / means[1]


def best_guess(proposed: Floats, held: Floats) -> float:
    """The bridge is most precise where the guess equals the evidence; iterate towards that."""
    log_guess = float(np.median(held))
    for _ in range(12):
        estimate = bridge_estimate(bridge_terms(proposed, held, log_guess), log_guess)[0]
        log_guess += float(np.clip((estimate - log_guess) / 2, -5, 5))
    return log_guess
