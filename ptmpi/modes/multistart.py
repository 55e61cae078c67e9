"""Climbs from prior draws, which end once they are unlikely to have missed a basin.

While some known mode has been reached only once or not at all, others may have been missed (Good
1953). The same holds while the climbs keep ending at other, different maxima.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.modes.barriers import shallowness
from ptmpi.modes.bfgs import Climbs
from ptmpi.modes.maxima import different_maxima
from ptmpi.modes.objective import Objective
from ptmpi.modes.recapture import KnownModes
from ptmpi.modes.search import climb_from
from ptmpi.policy import POLICY
from ptmpi.target import Target
from ptmpi.walkers import concatenate

MOST_AXIS_VALUES = 4_000_000  # of all the climbs, which bounds memory
STRAY_SHARE = 0.01  # of the climbs: so many may stall on their way to a known mode


def other_maxima(objective: Objective, climbs: Climbs) -> Floats:
    """Those outside the known modes, the highest first."""
    is_other = ~climbs.known & np.isfinite(climbs.value)
    return climbs.latent[different_maxima(objective, climbs, np.flatnonzero(is_other))]


def _may_miss_a_basin(objective: Objective, known: KnownModes, climbs: Climbs) -> bool:
    latent, value = climbs.latent[climbs.known], climbs.value[climbs.known]
    # A climb may stop far below the mode that it was heading for.
    ahead = objective.known.means[shallowness(objective, latent, value)[1]]
    ends = np.where(objective.is_proposed(latent, value)[:, None], latent, ahead)
    visits = np.bincount(known.nearest(ends), minlength=len(known.masses))
    has_rare_mode = (visits < 2)[known.masses > POLICY.negligible_mass].any()
    others = len(other_maxima(objective, climbs))
    return bool(has_rare_mode or others > STRAY_SHARE * len(climbs.value))


def multistart(
    objective: Objective, known: KnownModes, target: Target, calls: float, rng: np.random.Generator
) -> Climbs:
    """The climbs are doubled for as long as they may miss a basin, within so many `calls`."""
    space, before = objective.space, target.calls
    most = min(POLICY.multistart_climbs, MOST_AXIS_VALUES / space.dim**2)
    climbs = climb_from(objective, space.draw(rng, POLICY.search_starts), rng)
    while _may_miss_a_basin(objective, known, climbs):
        count = len(climbs.value)
        affordable = count * calls / (target.calls - before + 1)
        if (more := int(min(2 * count, most, affordable)) - count) <= 0:
            break
        climbs = concatenate([climbs, climb_from(objective, space.draw(rng, more), rng)])
    return climbs
