"""Space the temperatures so that every neighbouring pair rejects swaps equally often."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.policy import POLICY

WIDEST_GAP = 0.9  # a pair that rejects more than this cuts the ladder in two


def barrier(swap_rates: Floats) -> Floats:
    """Rejection summed from the cold end, for each rung. A near-total one counts for more, since
    the rate saturates however wide the gap is."""
    rejection = 1 - swap_rates
    return np.concatenate([[0], np.cumsum(rejection + (rejection > WIDEST_GAP) + 1e-6)])


def rungs_needed(swap_rates: Floats) -> int:
    return 1 + int(np.ceil(barrier(swap_rates)[-1] / POLICY.swap_rejection))


def respace(betas: Floats, swap_rates: Floats, rungs: int) -> tuple[Floats, Floats]:
    """New betas from 1 down to 0, and where each falls among the old rungs' indices."""
    climbed = barrier(swap_rates)
    position = np.interp(np.linspace(0, climbed[-1], rungs), climbed, np.arange(len(betas)))
    above = np.minimum(position.astype(np.int64), len(betas) - 2)
    part, colder, hotter = position - above, betas[above], betas[above + 1]
    # Geometric between rungs, except in the last gap, which reaches zero.
    spaced = np.where(hotter > 0, colder ** (1 - part) * hotter**part, colder * (1 - part) ** 2)
    spaced[[0, -1]] = 1, 0
    return spaced, position
