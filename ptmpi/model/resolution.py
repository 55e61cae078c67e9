"""Whether the map from the latent space can hold the posterior that a run has found."""

from collections.abc import Callable

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError
from ptmpi.model.joint import JointPrior
from ptmpi.model.unit_cube import to_cube

# Draws, each of which costs four calls. Noise fails the first by chance, so the second confirms it.
PROBES = (16, 256)
# The mean change of log posterior, each counted up to 1, between neighbouring points of the map.
# A normal reaches this when the points are 0.3 standard deviations apart.
COARSE = 0.25
FAR = 100.0  # of those spacings
NUDGES = 2.0 ** np.arange(-56, 4)  # latent steps, from below the rounding of a quantile
ROUNDED_SHARE = 1e-13  # of the prior: a wider gap between two values is no rounding, but discrete
# Draws on an endless straight ridge drift outwards until rounding slows them, some 1e11 widths
# along it. So a flat parameter whose size is unsettled must be resolved this many times better.
DRIFT_MARGIN = 1e3
UNSETTLED = 0.25  # latent standard deviation: a factor of 1.6
FLAT_MARGIN = 2.0  # latent: a factor of 50 in a parameter with a flat prior
MARGIN = 0.25  # latent, or in standard deviations of the draws if those are narrower

TemperedTerm = Callable[[Floats], Floats]  # of each of some latent rows


def check_draws(prior: JointPrior, latent: Floats, evaluate: TemperedTerm) -> None:
    """Raises InputError if posterior draws, (n, dim), reach the map's end or show its rounding."""
    columns = beyond = _at_the_end(prior, latent)
    for probes in () if beyond.any() else PROBES:
        if not (columns := _unresolved(prior, latent, probes, evaluate)).any():
            return
    improper = (columns & prior.flat).any()
    columns = columns & prior.flat if improper else columns
    names = ", ".join(each.name for each, bad in zip(prior.parameters, columns, strict=True) if bad)
    size = np.abs(np.nan_to_num(prior.to_points(latent[-1000:])[:, columns])).max()
    if improper:
        raise InputError(
            f"the posterior is improper: the likelihood does not confine {names}, which a flat "
            f"prior lets drift to {size:.1g}. Give a proper prior or a fixed value; or, if the "
            "answer really is that large, give a guess near it"
        )
    if beyond.any():
        raise InputError(
            f"the posterior of {names} lies further out in the prior's tail than its quantiles "
            "can be computed: move or widen the prior"
        )
    raise InputError(
        f"the posterior of {names} is too narrow for floating point to resolve within its prior: "
        "narrow the prior around it, or subtract a reference value from the parameter"
    )


def _at_the_end(prior: JointPrior, latent: Floats) -> Bools:
    """Columns in which a short step past the outermost draw finds no point."""
    margin = np.where(prior.flat, FLAT_MARGIN, MARGIN * np.minimum(latent.std(axis=0), 1))
    reached = np.zeros(latent.shape[1], bool)
    for rows, side in ((latent.argmin(axis=0), -1), (latent.argmax(axis=0), 1)):
        reached |= ~np.isfinite(prior.to_points(latent[rows] + side * np.diag(margin))).all(axis=1)
    return reached


def _unresolved(prior: JointPrior, latent: Floats, probes: int, evaluate: TemperedTerm) -> Bools:
    """Columns in which the next point that the map can give has another posterior density."""
    draws = latent[np.linspace(0, len(latent) - 1, probes).astype(int)]
    steps = np.array([_smallest_steps(prior, draw) for draw in draws])
    steps[:, prior.flat & (latent.std(axis=0) > UNSETTLED)] *= DRIFT_MARGIN
    # Half the columns at a time, since steps in all of them might run along a ridge.
    half = np.random.default_rng(0).random(draws.shape) < 0.5
    rows = np.vstack(
        [draws, draws + steps * half, draws + steps * ~half, draws + FAR * steps * half]
    )
    level, *moved, far = evaluate(rows).reshape(4, -1)
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(np.abs(np.array(moved) - level).max(axis=0), posinf=1)
        # Numerical noise changes as much at any distance, where rounding would change far more.
        is_noise = np.mean(np.abs(far - level) < 5 * np.median(change)) > 0.9
    if np.minimum(change, 1).mean() < COARSE or is_noise:
        return np.zeros(latent.shape[1], bool)
    worst = change.argmax()
    singly = np.minimum(np.abs(evaluate(draws[worst] + np.diag(steps[worst])) - level[worst]), 1)
    return np.asarray(singly >= singly.max() / 4)


def _smallest_steps(prior: JointPrior, latent: Floats) -> Floats:
    """For each column of one row, the least step inwards that changes its value; else zero."""
    # Equal steps would cancel where a parameter is a sum over columns, as in a random walk.
    uneven = 1 + np.arange(len(latent)) * np.sqrt(2) % 1
    trials = latent - np.copysign(NUDGES[:, None] * uneven, latent)
    (point,), points = prior.to_points(latent[None]), prior.to_points(trials)
    periodic, gap = prior.space.periodic, np.abs(points - point)
    share = np.abs(to_cube(trials, periodic) - to_cube(latent, periodic))
    rounding = (share < ROUNDED_SHARE) | (gap <= 4 * np.spacing(np.abs(point)))
    changed = (gap > 0) & rounding & ~prior.discrete
    first = trials[changed.argmax(axis=0), np.arange(len(latent))]
    return np.where(changed.any(axis=0), first - latent, 0.0)
