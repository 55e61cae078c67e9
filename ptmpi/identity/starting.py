"""Carry another run's draws and modes over to a model, matching the parameters by name."""

import numpy as np
from scipy.special import ndtri

from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Floats
from ptmpi.model import Model
from ptmpi.record import Restart

_DRAWS_PER_PARAMETER, _FEWEST_DRAWS, _MOST_DRAWS = 40, 1000, 4000  # each costs a call
_MOST_MODES = 64  # the search climbs from each
_LEAST_INSIDE = 0.1  # of a parameter's values, in the new prior; or else they say nothing of it
_FEWEST_VALUES = 50  # distinct ones, of a continuous parameter
_SHRINKS = 64  # of a bracket, which leave about 1e-14 of it
_LEAST_TAIL = 1e-15


def starting_points(model: Model, earlier: Posterior, seed: int) -> Restart | None:
    """None if the earlier run has no draws of any of the parameters. No likelihood is called.

    A parameter that it lacks, or whose draws the new prior rules out, is drawn from the prior.
    """
    rng, values = np.random.default_rng(seed), earlier.thinned.sample.values
    if not len(values):
        return None
    count = int(np.clip(_DRAWS_PER_PARAMETER * model.dim, _FEWEST_DRAWS, _MOST_DRAWS))
    values = values[rng.permutation(len(values))[:count]]
    tops = [mode.best_point for mode in earlier.modes if mode.best_point is not None][:_MOST_MODES]
    tops += [earlier.best_fit.point] if earlier.best_fit else []
    draws = dict(zip((each.name for each in earlier.columns), values.T, strict=True))
    peaks = dict(zip(earlier.names, np.reshape(tops, (-1, len(earlier.names))).T, strict=True))

    points = np.full((len(values) + len(tops), model.dim), np.nan)
    for column, name in enumerate(model.names):
        points[len(values) :, column] = peaks.get(name, earlier.fixed.get(name, np.nan))
        # No density can be fitted to a few values of what is now continuous.
        distinct = len(np.unique(draws.get(name, [])))
        if distinct > (0 if model.discrete[column] else _FEWEST_VALUES):
            points[: len(values), column] = draws[name]
    latent = _to_latent(model, points, rng)
    known = np.isfinite(latent[: len(values)]).mean(axis=0) >= _LEAST_INSIDE
    latent[: len(values), ~known] = np.nan
    is_inside = np.isfinite(latent[: len(values), known]).all(axis=1)
    latent = np.where(np.isfinite(latent), latent, model.space.draw(rng, len(latent)))
    cold, modes = latent[: len(values)][is_inside], latent[len(values) :]
    if not (known.any() and len(cold)):
        return None
    return Restart(
        betas=np.ones(1),
        latent=cold[None],
        points=model.to_points(cold)[None],
        log_likelihood=np.full((1, len(cold)), np.nan),
        sample_latent=cold[:0],
        sample_log_likelihood=np.empty(0),
        sample_weights=np.empty(0),
        mode_latent=modes,
        evaluations=0,
        nans=0,
        next_round=0,
    )


def _to_latent(model: Model, points: Floats, rng: np.random.Generator) -> Floats:
    """Not finite for each value that is NaN, or outside its prior."""
    points = points.copy()
    for values, each in zip(points.T, model.parameters, strict=True):
        values[np.isinf(values)] = np.nan
        if each.periodic:
            values[:] = each.low + (values - each.low) % (each.high - each.low)
        values[(values < each.low) | (values > each.high)] = np.nan
    if not model.invertible:
        return _inverted(model, points, rng)
    filled = np.where(np.isnan(points), model.to_points(np.zeros((1, model.dim))), points)
    return np.where(np.isnan(points), np.nan, model.to_latent(filled))


def _inverted(model: Model, points: Floats, rng: np.random.Generator) -> Floats:
    """Shrink a bracket on each value's quantile at random, as slice sampling does (Neal 2003).

    A discrete value thus lands anywhere among its own quantiles. Each pass settles the parameters
    whose priors depend only on those that are settled already.
    """

    def at(quantiles: Floats) -> Floats:
        return model.space.from_noise(ndtri(quantiles), quantiles)

    steps = model.to_points(at(0.5 + 0.49 * np.vstack([np.eye(model.dim), -np.eye(model.dim)])))
    rises = np.diag(steps[: model.dim]) >= np.diag(steps[model.dim :])
    quantiles, wanted = rng.uniform(_LEAST_TAIL, 1 - _LEAST_TAIL, points.shape), ~np.isnan(points)
    # The usual gap between neighbouring draws is close enough, however far apart their modes are.
    gaps = [np.diff(np.unique(values[~np.isnan(values)])) for values in points.T]
    tolerance = np.array([np.median(each) if len(each) else 0 for each in gaps]) * ~model.discrete
    found, unsolved = np.full(points.shape, np.nan), wanted
    for _ in range(model.dim):
        low, high = np.full(points.shape, _LEAST_TAIL), np.full(points.shape, 1 - _LEAST_TAIL)
        sought = unsolved.copy()
        for _ in range(_SHRINKS):
            if (rows := sought.any(axis=1)).any():
                quantiles = np.where(sought, rng.uniform(low, high), quantiles)
                found[rows] = model.to_points(at(quantiles[rows]))
                above = (found > points) == rises
                low, high = np.where(above, low, quantiles), np.where(above, quantiles, high)
                sought &= ~np.isclose(found, points, 1e-12, tolerance)
        before, unsolved = unsolved.sum(), wanted & ~np.isclose(found, points, 1e-12, tolerance)
        if not 0 < unsolved.sum() < before - len(points) * _LEAST_INSIDE:
            break
    return np.where(wanted & ~unsolved, at(quantiles), np.nan)
