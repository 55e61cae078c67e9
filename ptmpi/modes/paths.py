"""Find how far the posterior must dip between two points, on a path that may curve.

A straight path that dips is split at a point which is then raised to the crest, across the path,
as in the bisection form of the string method (E, Ren and Vanden-Eijnden 2002).
"""

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.density.mixture import Mixture
from ptmpi.modes.bfgs import climb
from ptmpi.modes.objective import Objective
from ptmpi.target import Target

# Uneven, lest they all land on a row of peaks, or where two symmetric components coincide.
PROBES = np.array([0.13, 0.29, 0.47, 0.66, 0.85])
MOST_SPLITS = 7  # each one quarters the gap between a straight piece and a curved ridge
# Pieces that are bent at once: at the least, and times the parameters. A climb for each is costly.
FEWEST_BENT, BENT_VALUES = 16, 240


def over_quantiles(target: Target, mixture: Mixture, latent: Floats) -> Objective:
    """The posterior density as users see it: over the quantiles of bounded parameters.

    Its noise is measured at the points `latent`.
    """
    model = target.model

    def log_likelihood(latent: Floats) -> Floats:
        return target(latent).log_likelihood + model.log_quantile_jacobian(latent)

    def gradient(latent: Floats) -> Floats:
        return target.gradient(latent) + latent * model.bounded

    known = gradient if model.has_gradient else None
    objective = Objective(model.space, log_likelihood, target.canonical, mixture, gradient=known)
    return objective.with_noise_at(latent)


def _across(objective: Objective, starts: Floats, ends: Floats) -> Floats:
    """Axes (n, dim - 1, dim) that are normal to each path, in the metric of its ends."""
    known, space = objective.known, objective.space
    both = [known.roots[known.nearest(objective.canonical(x), space)] for x in (starts, ends)]
    roots = np.linalg.qr(np.hstack(both))[1]
    along = np.linalg.solve(roots.mT, space.wrap(ends - starts)[..., None])
    return np.asarray(np.linalg.qr(along, mode="complete")[0].mT[:, 1:] @ roots)


def lowest_on_paths(
    objective: Objective, starts: Floats, ends: Floats, floors: Floats, may_curve: Bools
) -> Floats:
    """The lowest value on a path between each pair of points; -inf if it is under its floor.

    If too many of them dip, only the first are bent.
    """
    most = max(FEWEST_BENT, BENT_VALUES // objective.space.dim)
    space, lowest, path = objective.space, np.full(len(starts), np.inf), np.arange(len(starts))
    for splits in range(MOST_SPLITS + 1):
        probes = space.between(starts, ends, PROBES)
        values = objective(probes).min(axis=1).max(axis=0)
        dips = values < floors[path]
        np.minimum.at(lowest, path[~dips], values[~dips])
        lowest[path[dips & ~(may_curve[path] & (splits < MOST_SPLITS))]] = -np.inf
        pieces = np.bincount(path[dips], minlength=len(lowest)) * (lowest > -np.inf)
        lowest[(pieces > 0) & (np.cumsum(pieces) > most)] = -np.inf
        left = dips & (lowest[path] > -np.inf)
        if not left.any():
            break
        starts, ends, path = starts[left], ends[left], path[left]
        crest = climb(objective, probes[1, 2, left], path >= 0, _across(objective, starts, ends))
        lowest[path[crest.value < floors[path]]] = -np.inf
        left = lowest[path] > -np.inf
        middles, path = crest.latent[left], np.tile(path[left], 2)
        starts, ends = np.vstack([starts[left], middles]), np.vstack([middles, ends[left]])
    return lowest
