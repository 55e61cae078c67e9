"""A transport map in which each parameter is linear in all the earlier ones: a dense covariance."""

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import denoised_root
from ptmpi.density.marginals import SCORES, fit_knots
from ptmpi.density.structure import is_clearly_above_chance
from ptmpi.density.transport import FEATURES, Frame, TransportMap
from ptmpi.space import Space

CORRELATED = 4.0  # the factor by which the others must shrink a variance, for a ridge to matter


def covariance(values: Floats, weights: Floats) -> Floats:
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
        return values, *_regressions(denoised_root(covariance(values, weights), count), order)

    _, matrix, spreads = regressions(bounded)
    on_a_ridge = np.square(matrix / spreads).sum(axis=1) > CORRELATED
    in_quantiles = bounded & (on_a_ridge | frame.is_clear_of_bounds)
    values, matrix, spreads = regressions(in_quantiles)
    gains = count * np.log(covariance(values, weights).diagonal() / spreads**2)
    matrix = np.where(is_clearly_above_chance(gains, rank), matrix, np.eye(len(order)))
    errors = values @ matrix
    centre, spreads = weights @ errors, np.sqrt(covariance(errors, weights).diagonal())
    knots = fit_knots((errors - centre) / spreads, weights, count)
    return _as_map(frame, in_quantiles, order, matrix, np.append(centre, np.log(spreads)), knots)


def normal_map(
    frame: Frame, in_quantiles: Bools, order: Ints, mean: Floats, root: Floats
) -> TransportMap:
    matrix, spreads = _regressions(root, order)
    intercepts, knots = np.append(mean @ matrix, np.log(spreads)), np.tile(SCORES, (len(mean), 1))
    return _as_map(frame, in_quantiles, order, matrix, intercepts, knots)
