"""Tell many local maxima from one that many climbs reach, and from a ridge on which they stall."""

import numpy as np

from ptmpi.arrays import Ints
from ptmpi.modes.bfgs import Climbs
from ptmpi.modes.objective import Objective
from ptmpi.modes.paths import lowest_on_paths
from ptmpi.policy import POLICY

SAME_HEIGHT = 0.5  # nats, within which two climbs that end side by side reached one maximum
MOST_COMPARED = 400  # climbs, which bounds the memory of the table of their pairs
HIGHEST = 6  # maxima, each of which is tested for a ridge to its nearest neighbour
JOINED = 0.5  # of those paths, from which the maxima count as one ridge


def different_maxima(objective: Objective, climbs: Climbs, rows: Ints) -> Ints:
    """Of these climbs, one for each maximum that they reached, the highest first."""
    rows = rows[np.argsort(-climbs.value[rows])][:MOST_COMPARED]
    latent, values = climbs.latent[rows], np.maximum(climbs.value[rows], -1e100)
    offsets = objective.space.wrap(latent - latent[:, None])
    same = (np.abs(offsets) < objective.known.widths.min(axis=0)).all(axis=-1)
    same &= np.abs(values - values[:, None]) < SAME_HEIGHT
    return np.asarray(rows[~np.tril(same, -1).any(axis=1)])


def has_many_maxima(objective: Objective, climbs: Climbs, many: float) -> bool:
    """Whether the climbs reached more than so `many` different ones outside the known modes."""
    chosen = np.flatnonzero(~climbs.known & ~objective.is_known(climbs.latent))
    if len(objective.stepwise):  # neither distances nor paths mean much across steps
        return len(chosen) > many
    if len(chosen := different_maxima(objective, climbs, chosen)) <= many:
        return False
    latent, values = climbs.latent[chosen], np.maximum(climbs.value[chosen], -1e100)
    distances = np.square(objective.space.wrap(latent - latent[:HIGHEST, None])).sum(axis=-1)
    pairs = np.sort([np.arange(len(distances)), np.argsort(distances)[:, 1]], axis=0)
    higher, lower = np.unique(pairs, axis=1)
    floors = values[lower] - POLICY.mode_barrier - objective.ripple
    lowest = lowest_on_paths(objective, latent[higher], latent[lower], floors, floors < np.inf)
    return bool(np.isfinite(lowest).mean() < JOINED)
