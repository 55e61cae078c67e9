"""One-dimensional distributions, each a piecewise-linear function of a standard normal score."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.weights import weighted_quantiles

SPACING = 0.3
SCORES: Floats = np.linspace(-12 * SPACING, 12 * SPACING, 25)  # at which values are tabled
OUTER = 4  # knots at each end that lie beyond the data, and are extrapolated
SIGNIFICANT = 3.0  # standard errors by which quantiles must depart from a simpler curve


def _flat(index: NDArray[np.integer], knots: Floats) -> Ints:
    """From each value's segment, (..., dim), its place in a flat table of all the segments."""
    return np.asarray(index + np.arange(len(knots)) * (len(SCORES) - 1))


def to_values(scores: Floats, knots: Floats) -> Floats:
    """From normal scores (..., dim)."""
    index = np.clip((scores - SCORES[0]) / SPACING, 0, len(SCORES) - 2).astype(np.int64)
    at, slopes = _flat(index, knots), np.diff(knots) / SPACING
    return np.asarray(knots[:, :-1].take(at) + (scores - SCORES.take(index)) * slopes.take(at))


def to_scores(values: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """The inverse of `to_values`, and the log of that function's slopes."""
    # By columns, since NumPy is slow along a short last axis.
    columns = np.ascontiguousarray(values.reshape(-1, len(knots)).T)
    passed = np.zeros(columns.shape, dtype=np.uint8)
    for knot in knots.T[1:-1, :, None]:
        passed += (columns >= knot).view(np.uint8)
    index = np.ascontiguousarray(passed.T).reshape(values.shape)
    at, slopes = _flat(index, knots), np.diff(knots) / SPACING
    scores = SCORES.take(index) + (values - knots[:, :-1].take(at)) / slopes.take(at)
    return scores, np.log(slopes).take(at)


def _smoothed(quantiles: Floats, scores: Floats, count: float) -> Floats:
    """A line or a cubic in the score, wherever one is within the quantiles' sampling error."""
    precision = np.exp(-(scores**2) / 2) * np.sqrt(count / 2 / np.pi / ndtr(scores) / ndtr(-scores))
    result, slopes = quantiles, np.gradient(quantiles, SPACING, axis=1) + 1e-300
    for degree in (3, 1):
        powers = np.vander(scores, degree + 1)
        fitted = (quantiles * precision) @ np.linalg.pinv(powers.T * precision) @ powers.T
        close = (np.abs(fitted - quantiles) * precision < SIGNIFICANT * slopes).all(axis=1)
        result = np.where(close[:, None], fitted, result)
    return result


def fit_knots(values: Floats, weights: Floats, count: float) -> Floats:
    """Tables (dim, knots) for (n, dim) values that are worth `count` independent draws."""
    inner = SCORES[OUTER:-OUTER]
    quantiles = _smoothed(weighted_quantiles(values, weights, ndtr(inner)), inner, count)
    rises = np.diff(quantiles, axis=1)
    rounding = 1e-14 * np.abs(quantiles).max(axis=1, keepdims=True, initial=1)
    rises = np.maximum(rises, 0.2 * np.median(rises, axis=1, keepdims=True) + rounding)
    knots = np.cumsum(np.pad(rises, ((0, 0), (OUTER + 1, OUTER)), "edge"), axis=1)
    return np.asarray(knots + (quantiles[:, [len(inner) // 2]] - knots[:, [len(SCORES) // 2]]))


def with_heavy_tails(knots: Floats) -> Floats:
    """The outer slopes grow outwards, by less the more tails there are for a draw to land in."""
    growth = (1 + 0.2 * min(1, 20 / len(knots))) ** np.arange(1, OUTER + 1)
    knots = knots.copy()
    for half in (knots, knots[:, ::-1]):
        rises = np.diff(half[:, -OUTER - 3 :], axis=1)
        least = np.abs(rises[:, :2].mean(axis=1, keepdims=True)) * growth
        outer = np.sign(rises[:, :1]) * np.maximum(np.abs(rises[:, 2:]), least)
        half[:, -OUTER:] = half[:, [-OUTER - 1]] + np.cumsum(outer, axis=1)
    return knots
