"""The one Metropolis-Hastings rule that every move goes through."""

import numpy as np

from ptmpi.arrays import Floats


def log_acceptance(
    betas: Floats, old_log_likelihood: Floats, new_log_likelihood: Floats, log_rest: Floats
) -> Floats:
    """Log acceptance ratio, (rungs, walkers). `log_rest` is the prior and proposal ratio.

    Zero likelihood is refused even at beta = 0, so no walker ever holds -inf.
    """
    possible = new_log_likelihood > -np.inf
    gain = np.where(possible, new_log_likelihood - old_log_likelihood, 0)
    return np.where(possible, betas[:, None] * gain + log_rest, -np.inf)
