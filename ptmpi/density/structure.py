"""Choose a transport map's structure: the order of the parameters, and their possible parents."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.policy import POLICY

BINS = 5  # of a parent's values, in the screening
CONDITIONED = 2  # leading parameters whose effects are removed before the rest are ordered
MOST_PARENTS, MOST_HUBS = 6, 2
SIGNIFICANT = 12.0  # the chi-squared that a parent or a term must reach
# A funnel needs its scale first, and a parabola its abscissa, though the ordinate sets that one's
# scale. So two orders are tried, which count the setting of a scale differently.
SCALE_PRIORITIES = (3.0, 0.3)


@dataclass(frozen=True)
class Structure:
    order: Ints
    parents: list[Ints]  # of each parameter in that order, the likeliest first
    hubs: Ints  # parameters that set many others, each perhaps too faintly to show


def is_clearly_above_chance(chi_squared: Floats, degrees: Ints) -> Bools:
    """By three standard deviations, or by more where many are tested at once."""
    margin = np.sqrt(9 + 2 * np.log(np.size(degrees)))
    return np.asarray(chi_squared > degrees + margin * np.sqrt(2 * degrees) + SIGNIFICANT)


def normal_scores(values: Floats, weights: Floats) -> Floats:
    """Of the weighted ranks in each column."""
    order, below = np.argsort(values, axis=0), np.empty_like(values)
    np.put_along_axis(below, order, np.cumsum(weights[order], axis=0) - weights[order] / 2, axis=0)
    return np.asarray(ndtri(np.clip(below, POLICY.negligible_mass, 1 - POLICY.negligible_mass)))


def _covariance(values: Floats, weights: Floats, count: float) -> Floats:
    """With enough added to its diagonal to be inverted, however few the points."""
    ridge = 1e-10 + (values.shape[1] / count) ** 4
    return np.asarray((values.T * weights) @ values + ridge * np.eye(values.shape[1]))


def _binned_means(score: Floats, responses: Floats, weights: Floats) -> Floats:
    """Each point's expected `responses`, given the bin that its `score` is in."""
    bins = (ndtr(score) * BINS).astype(np.int64)
    members = (bins == np.arange(BINS)[:, None]) * weights
    return np.asarray((members @ responses / (members.sum(axis=1)[:, None] + 1e-300))[bins])


def _dependence(
    scores: Floats, responses: Floats, weights: Floats, count: float, priority: float
) -> Floats:
    """Chi-squared statistics, less their expectations, for column i setting column j, (i, j)."""
    bins = (ndtr(scores) * BINS).astype(np.int64)
    explained = np.zeros((scores.shape[1], responses.shape[1]))
    for label in range(BINS):
        members = ((bins == label) * weights[:, None]).T
        explained += np.square(members @ responses) / (members.sum(axis=1)[:, None] + 1e-300)
    shares = np.minimum(explained / (weights @ responses**2 + 1e-300), 0.99)
    location, scale = np.split(-count * np.log1p(-shares) - (BINS - 1), 2, axis=1)
    return np.asarray((location + priority * scale) * (1 - np.eye(len(location))))


def _order(
    scores: Floats, values: Floats, weights: Floats, count: float, priority: float
) -> tuple[Ints, Floats]:
    """First the parameters that explain the others much, and that the others explain little.

    Returns each one's dependence on the earlier ones too, in that order.
    """
    # A scale shows best in what a regression on all the other columns leaves.
    residuals = np.abs(values @ np.linalg.inv(_covariance(values, weights, count)))
    responses = np.hstack([scores, normal_scores(residuals, weights)])
    left, order, rows = np.ones(scores.shape[1], dtype=bool), list[int](), []
    while left.any():
        if len(order) <= CONDITIONED:
            gains = _dependence(scores, responses, weights, count, priority)
        order.append(int(np.where(left, gains @ left - left @ gains / 2, -np.inf).argmax()))
        left[order[-1]] = False
        rows.append(gains[order[-1]])
        if len(order) <= CONDITIONED:
            responses = responses - _binned_means(scores[:, order[-1]], responses, weights)
    return np.array(order), np.triu(np.array(rows)[:, order], 1)


def _partial_dependence(values: Floats, weights: Floats, count: float) -> Floats:
    """Squared t statistics of each column's linear regression on the earlier ones, (i, j)."""
    covariance = _covariance(values, weights, count)
    squares = np.square(np.linalg.inv(np.linalg.cholesky(covariance)))
    earlier = np.cumsum(squares, axis=0) - squares
    return np.asarray(count * (np.tril(squares, -1) / (earlier + 1e-300)).T)


def _strongest(gains: Floats, most: int) -> Ints:
    best = np.argsort(-gains)[:most]
    return best[gains[best] > SIGNIFICANT]


def structures(values: Floats, scores: Floats, weights: Floats, count: float) -> list[Structure]:
    """One or two that are worth fitting, for (n, dim) standardised values and their scores."""
    values, found = np.clip(values - weights @ values, -30, 30), list[Structure]()
    for priority in SCALE_PRIORITIES:
        order, gains = _order(scores, values, weights, count, priority)
        if found and (order[0] == found[0].order[0] or not any(map(len, found[0].parents))):
            break
        totals = np.minimum(gains, 4 * SIGNIFICANT).sum(axis=1) - 4 * SIGNIFICANT
        hubs = _strongest(totals - SIGNIFICANT * np.sqrt(np.arange(len(order), 0, -1)), MOST_HUBS)
        gains = np.maximum(gains, 0) + _partial_dependence(values[:, order], weights, count)
        gains[hubs] += np.where(hubs[:, None] < np.arange(len(order)), 1e9, 0)
        parents = [order[_strongest(column, MOST_PARENTS)] for column in gains.T]
        found.append(Structure(order, parents, order[hubs]))
    return found
