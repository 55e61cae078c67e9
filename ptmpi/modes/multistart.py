"""Climbs from prior draws, which end once they are unlikely to have missed a basin.

Maxima that were reached only once estimate the share of the prior that leads to maxima not yet
seen (Good 1953). A known mode that was not reached at all shows that basins can be smaller still.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.modes.bfgs import Climbs
from ptmpi.modes.maxima import different_maxima
from ptmpi.modes.objective import Objective
from ptmpi.modes.recapture import KnownModes
from ptmpi.modes.search import climb_from
from ptmpi.policy import POLICY
from ptmpi.target import Target
from ptmpi.walkers import concatenate

MOST_VALUES = 4_000_000  # in the climbs' axes, which bounds memory
STRAY_SHARE = 0.01  # of the climbs: so many may stall on their way to a known mode


def other_maxima(objective: Objective, climbs: Climbs) -> Floats:
    """Those outside the known modes, the highest first."""
    is_other = ~climbs.known & np.isfinite(climbs.value)
    return climbs.latent[different_maxima(objective, climbs, np.flatnonzero(is_other))]


def _may_miss_a_basin(objective: Objective, known: KnownModes, climbs: Climbs) -> bool:
    visits = np.bincount(known.nearest(climbs.latent[climbs.known]), minlength=len(known.masses))
    has_rare_mode = (visits < 2)[known.masses > POLICY.negligible_mass].any()
    others = len(other_maxima(objective, climbs))
    return bool(has_rare_mode or others > STRAY_SHARE * len(climbs.value))


def multistart(
    objective: Objective, known: KnownModes, target: Target, calls: float, rng: np.random.Generator
) -> Climbs:
    """The climbs are doubled for as long as they may miss a basin, within so many `calls`."""
    space, before = objective.space, target.calls
    most = min(POLICY.multistart_climbs, MOST_VALUES / space.dim**2)
    climbs = climb_from(objective, space.draw(rng, POLICY.search_starts), rng)
    while _may_miss_a_basin(objective, known, climbs):
        count = len(climbs.value)
        affordable = count * calls / (target.calls - before + 1)
        if (more := int(min(2 * count, most, affordable)) - count) <= 0:
            break
        climbs = concatenate([climbs, climb_from(objective, space.draw(rng, more), rng)])
    return climbs
