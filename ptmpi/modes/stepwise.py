"""Parameters in which the likelihood is a step function, as it is in discrete ones."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.modes.line_scan import Line
from ptmpi.modes.objective import Objective
from ptmpi.space import CIRCLE
from ptmpi.weights import normalised

MOST_SWEEPS = 8
OFFSETS = np.sinh(np.linspace(-5, 5, 25)) / np.sinh(5)  # fine close by, and coarse far away


def _along_each(objective: Objective, latent: Floats, values: Floats) -> Floats:
    """Points (n, columns, k, dim), each with one stepwise column set to one of `values`."""
    chosen = np.arange(objective.space.dim) == objective.stepwise[:, None, None]
    return np.where(chosen, values[..., None], latent[:, None, None])


def coordinate_ascent(objective: Objective, starts: Floats, rng: np.random.Generator) -> Floats:
    """Iterated conditional modes (Besag 1986), for (n, dim) points in each batch of calls."""
    columns, latent = objective.stepwise, starts.copy()
    if not len(columns) * len(starts):
        return latent
    best, active = objective.at(latent), np.arange(len(latent))
    for _ in range(MOST_SWEEPS):
        now = latent[active][:, columns]
        normal = rng.standard_normal((2, *now.shape))
        values = np.stack([-now, 1.3 * normal[0], now + 0.2 * normal[1] ** 3], axis=-1)
        tried = objective.at(_along_each(objective, latent[active], values))
        values = np.take_along_axis(values, tried.argmax(axis=-1)[..., None], axis=-1)[..., 0]
        gains = np.maximum(tried.max(axis=-1), -1e200) - np.maximum(best[active, None], -1e200)
        # Every gain is taken at once if that does best, or else the larger ones, or the largest.
        least = np.array([0, 0.5, 1 - 1e-9])[:, None, None] * gains.max(axis=1, keepdims=True)
        trials = np.repeat(latent[None, active], len(least), axis=0)
        trials[..., columns] = np.where(gains > np.maximum(least, 0), values, now)
        reached = objective.at(trials)
        latent[active] = trials[reached.argmax(axis=0), np.arange(len(active))]
        best[active], active = reached.max(axis=0), active[gains.max(axis=1) > objective.ripple]
        if not len(active):
            break
    return latent


def other_values(objective: Objective, lines: list[Line], most: int) -> Floats:
    """The lines' base with a stepwise column on another step, such as another model's index.

    The other parameters must then be refitted, so a step's own height says little. Near ones first.
    """
    found, ranks = [np.empty((0, objective.space.dim))], list[int]()
    for line in (lines[column] for column in objective.stepwise):
        points = line.points(objective, line.quantiles)
        steps = np.split(points, np.flatnonzero(line.values[1:] != line.values[:-1]) + 1)
        middles = np.array([step[len(step) // 2] for step in steps])
        found.append(middles[np.argsort(np.abs(middles - line.base).sum(axis=1))[1:]])
        ranks += range(len(found[-1]))
    return np.vstack(found)[np.argsort(ranks, kind="stable")[: most * bool(len(objective.smooth))]]


def conditional_moments(objective: Objective, point: Floats) -> tuple[Floats, Floats]:
    """The mean and width of each stepwise column, with the others held at `point`."""
    offsets = np.outer(
        np.where(objective.space.periodic[objective.stepwise], CIRCLE / 2, 3.5), OFFSETS
    )
    values, gaps = point[objective.stepwise, None] + offsets, np.gradient(offsets, axis=1)
    log_masses = objective(_along_each(objective, point[None], values[None]))[0]
    weights = [normalised(row) for row in np.maximum(log_masses, -1e200) + np.log(gaps)]
    shares = np.reshape(weights, values.shape)
    means = (shares * values).sum(axis=1)
    variances = (shares * ((values - means[:, None]) ** 2 + gaps**2 / 12)).sum(1)
    return means, np.sqrt(variances)
