"""Pick the highest point of each basin in a sample, by hill-valley clustering (Maree et al. 2018).

Among thousands of local maxima, a heavy mode may have a small basin. Tempering gathers a few
points there before it loses them, and those are far better starts than draws from the prior.
"""

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.modes.objective import Objective
from ptmpi.space import CIRCLE, Space

# Points that are tested, at one call each. A small basin holds one or two, which thinning may lose.
POINTS_PER_PARAMETER = 3000
SECOND_TESTS, SHORTLIST = 4, 6  # neighbours of each point that is left, and points for each start
PIECE = 512  # points whose distances are held at once


def _nearest_higher(latent: Floats, count: int, space: Space) -> Ints:
    """For points in falling order, (n, count). One with too few above it gets itself too."""
    # An angle becomes a point on its circle, so that distances do not see the cut.
    radius = CIRCLE / (2 * np.pi)
    turns = latent[:, space.periodic] / radius
    latent = np.hstack([latent[:, ~space.periodic], radius * np.cos(turns), radius * np.sin(turns)])
    nearest, squares = np.empty((len(latent), count), np.int64), np.square(latent).sum(axis=1)
    for start in range(0, len(latent), PIECE):
        rows = np.arange(start, min(start + PIECE, len(latent)))
        distances = squares[: rows[-1] + 1] - 2 * latent[rows] @ latent[: rows[-1] + 1].T
        distances[rows[:, None] <= np.arange(rows[-1] + 1)] = np.inf
        for place in range(count):
            nearest[rows, place] = np.where(rows > place, distances.argmin(axis=1), rows)
            distances[rows - start, nearest[rows, place]] = np.inf
    return nearest


def _is_cut_off(objective: Objective, latent: Floats, values: Floats, neighbours: int) -> Bools:
    """Whether the posterior dips half-way to each of so many of the nearest higher points."""
    space, left = objective.space, np.ones(len(latent), dtype=bool)
    for higher in _nearest_higher(latent, neighbours, space).T:
        rows = np.flatnonzero(left & (higher != np.arange(len(latent))))
        middles = latent[rows] + space.wrap(latent[higher[rows]] - latent[rows]) / 2
        left[rows] = objective(middles) < values[rows] - objective.ripple
    return left


def highest_in_each_basin(
    objective: Objective, latent: Floats, values: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Up to `count` of the points, the highest first, given their log posterior `values`."""
    rows = rng.permutation(len(values))[: POINTS_PER_PARAMETER * objective.space.dim]
    rows = rows[np.argsort(-values[rows])]
    rows = rows[_is_cut_off(objective, latent[rows], values[rows], 1)][: SHORTLIST * count]
    return latent[rows[_is_cut_off(objective, latent[rows], values[rows], SECOND_TESTS)][:count]]
