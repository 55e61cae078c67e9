"""Evidence from the independent proposals at T=1, by bridge sampling (Meng and Wong 1996).

With w the ratio of the unnormalised posterior to their density, Z the evidence and c any constant,
the mean of w / (w + c) over the proposals is Z / c times the mean of c / (w + c) over
the posterior. Both terms are bounded, so the error estimate holds however heavy the tail of w is.
"""

import numpy as np
from scipy.special import expit

from ptmpi.arrays import Floats


def bridge_terms(proposed: Floats, held: Floats, log_constant: float) -> Floats:
    """The two terms, stacked, from log w at proposed points and at the points that walkers hold."""
    return np.array([expit(proposed - log_constant), expit(log_constant - held)])


def bridge_estimate(sums: Floats, log_constant: float) -> tuple[float, Floats]:
    """The log evidence from sums (2, walkers), and each walker's influence on it."""
    means = sums.mean(axis=1) + 1e-300
    log_evidence = log_constant + float(np.log(means[0] / means[1]))
    return log_evidence, sums[0] / means[0] - sums[1] / means[1]


def iterated_log_evidence(proposed: Floats, held: Floats) -> float:
    """The bridge is most precise where the constant equals the evidence; iterate towards that."""
    log_constant = float(np.median(held))
    for _ in range(12):
        estimate = bridge_estimate(bridge_terms(proposed, held, log_constant), log_constant)[0]
        log_constant += float(np.clip((estimate - log_constant) / 2, -5, 5))
    return log_constant
