"""A transport map in which each parameter is linear in all the earlier ones: a dense covariance."""

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import denoised_root
from ptmpi.density.marginals import SCORES, fit_knots
from ptmpi.density.structure import is_clearly_above_chance
from ptmpi.density.transport import FEATURES, Frame, TransportMap
from ptmpi.space import Space

LEAST_CURVATURE = 0.7  # of a normal fitted to values, as a share of the positions' precision
CORRELATED = 4.0  # the factor by which the others must shrink a variance, for a ridge to matter


def _covariance(values: Floats, weights: Floats) -> Floats:
    centred = values - weights @ values
    return np.asarray((centred.T * weights) @ centred + 1e-14 * np.eye(values.shape[1]))


def _regressions(root: Floats, order: Ints) -> tuple[Floats, Floats]:
    """The matrix that leaves what earlier parameters do not explain, and the spreads of that."""
    upper, rank = np.linalg.qr(root[:, order])[1], np.argsort(order)
    matrix = np.linalg.inv(upper / upper.diagonal()[:, None])
    return matrix[np.ix_(rank, rank)], np.abs(upper.diagonal())[rank]


def _as_map(
    frame: Frame,
    in_quantiles: Bools,
    order: Ints,
    matrix: Floats,
    intercepts: Floats,
    knots: Floats,
) -> TransportMap:
    rank = np.argsort(order)
    parent, child = np.nonzero(matrix * (rank[:, None] < rank))
    features = parent * FEATURES + in_quantiles[parent]
    return TransportMap(
        frame, in_quantiles, order, features, child, -matrix[parent, child], intercepts, knots
    )


def linear_map(sample: WeightedSample, space: Space, bounded: Bools, order: Ints) -> TransportMap:
    """From positions. A parameter gets no parents unless together they explain it significantly."""
    weights, count, rank = sample.with_total(1).weights, sample.count, np.argsort(order)
    frame = Frame.of(sample, space)
    offsets, bounded = space.wrap(sample.latent - frame.centre), bounded & frame.has_quantiles

    def regressions(in_quantiles: Bools) -> tuple[Floats, Floats, Floats]:
        values = frame.coordinates(offsets, in_quantiles)
        return values, *_regressions(denoised_root(_covariance(values, weights), count), order)

    _, matrix, spreads = regressions(bounded)
    on_a_ridge = np.square(matrix / spreads).sum(axis=1) > CORRELATED
    in_quantiles = bounded & (on_a_ridge | frame.is_clear_of_bounds)
    values, matrix, spreads = regressions(in_quantiles)
    gains = count * np.log(_covariance(values, weights).diagonal() / spreads**2)
    matrix = np.where(is_clearly_above_chance(gains, rank), matrix, np.eye(len(order)))
    errors = values @ matrix
    centre, spreads = weights @ errors, np.sqrt(_covariance(errors, weights).diagonal())
    knots = fit_knots((errors - centre) / spreads, weights, count)
    return _as_map(frame, in_quantiles, order, matrix, np.append(centre, np.log(spreads)), knots)


def _normal(
    frame: Frame, in_quantiles: Bools, order: Ints, mean: Floats, root: Floats
) -> TransportMap:
    matrix, spreads = _regressions(root, order)
    intercepts, knots = np.append(mean @ matrix, np.log(spreads)), np.tile(SCORES, (len(mean), 1))
    return _as_map(frame, in_quantiles, order, matrix, intercepts, knots)


def _power(matrix: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-15 * values[-1]) ** power @ vectors.T)


def from_gradients(
    sample: WeightedSample, beta: float, space: Space, bounded: Bools
) -> TransportMap:
    """The normal of least Fisher divergence (Cai et al. 2024).

    It is exact for a normal posterior from any dim + 1 points.
    """
    sample, frame, order = sample.with_total(1), Frame.of(sample, space), np.arange(space.dim)
    offsets, weights = space.wrap(sample.latent - frame.centre), sample.weights
    in_quantiles = bounded & frame.is_clear_of_bounds
    values, slopes = frame.coordinates(offsets, in_quantiles), beta * sample.gradient
    slopes = np.where(
        in_quantiles,
        slopes * np.exp(-frame.log_quantile_slope(offsets)),
        (slopes + space.prior_gradient(sample.latent)) * frame.width,
    )
    root = _power(_covariance(slopes, weights), 0.5)
    root = _power(root @ _covariance(values, weights) @ root, 0.25) @ np.linalg.inv(root)
    mean = weights @ values + weights @ slopes @ root.T @ root
    return _normal(frame, in_quantiles, order, mean, root)


def _quadratic(whitened: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The gradient at zero and the precision of a quadratic through values, by least squares."""
    dim, (first, second) = len(whitened), np.triu_indices(len(whitened))
    design = np.vstack([np.ones(len(values)), whitened, whitened[first] * whitened[second]])
    # The further a point lies below the top, the more a real posterior departs from a normal.
    roots = 1 / (1 + (values.max() - values) / dim)
    design *= roots
    gram = design @ design.T
    gram += np.diag(1e-9 * gram.diagonal() + 1e-12)  # the points may all share a value
    coefficients = np.linalg.solve(gram, design @ (roots * (values - values.max())))
    upper = np.zeros((dim, dim))
    upper[first, second] = -coefficients[dim + 1 :]
    return coefficients[1 : dim + 1], upper + upper.T


def from_values(
    sample: WeightedSample, beta: float, space: Space, bounded: Bools, order: Ints
) -> TransportMap:
    """The normal whose log density is nearest to the values, with `bounded` ones in quantiles.

    It is exact for a normal posterior, from a few more points than it has coefficients.
    """
    sample, frame = sample.with_total(1), Frame.of(sample, space)
    offsets, in_quantiles = space.wrap(sample.latent - frame.centre), bounded & frame.has_quantiles
    points, values = frame.coordinates(offsets, in_quantiles), beta * sample.log_likelihood
    values = (
        values + space.log_prior(sample.latent) - frame.log_quantile_slope(offsets) @ in_quantiles
    )
    centre, root = sample.weights @ points, _power(_covariance(points, sample.weights), 0.5)
    gradient, precision = _quadratic(np.linalg.solve(root, (points - centre).T), values)
    curvatures, axes = np.linalg.eigh(precision)
    # Where the values are flat, bounds must hold the posterior in, so the positions say how wide.
    slopes = gradient @ axes * np.clip(curvatures / LEAST_CURVATURE, 0, 1)
    curvatures = np.maximum(curvatures, LEAST_CURVATURE)
    root = (axes / np.sqrt(curvatures)).T @ root
    mean = centre + slopes / np.sqrt(curvatures) @ root
    return _normal(frame, in_quantiles, order, mean, root)
