"""Fit a transport map: order the parameters, screen their parents, and regress on those.

Each parameter's location and log scale maximise a Student-t likelihood by Fisher scoring, with
terms added by forward selection.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.marginals import fit_knots
from ptmpi.density.transport import FEATURES, LARGEST_LOG_SCALE, Frame, TransportMap
from ptmpi.policy import POLICY
from ptmpi.space import CIRCLE, Space
from ptmpi.weights import weighted_quantiles

BINS = 5  # of a parent's values, in the screening
SCALE_PRIORITY = 3.0  # no other parent can stand in for one that sets a scale
CONDITIONED = 2  # leading parameters whose effects are removed before the rest are ordered
MOST_PARENTS = 6
SIGNIFICANT = 12.0  # the chi-squared that a term or a parent must reach
TIGHT = 0.25  # the scale, in widths, under which the choice of coordinate matters
MOST_TERMS = 14
PASSES = 4
DOF = 8.0  # of the likelihood, so that a few far points do not decide the fit


@dataclass(frozen=True)
class Conditional:
    """One parameter given its parents. Coefficients begin with the intercept."""

    location: Floats
    log_scale: Floats
    residuals: Floats  # (n,)
    log_fit: float  # the mean log density
    least_scale: float


def _frame(sample: WeightedSample, space: Space) -> Frame:
    turns = sample.weights @ np.exp(2j * np.pi * sample.latent / CIRCLE)
    origin = np.where(space.periodic, np.angle(turns) * CIRCLE / (2 * np.pi), 0)
    levels = np.array([0.1, 0.5, 0.9])
    low, middle, high = weighted_quantiles(
        space.wrap(sample.latent - origin), sample.weights, levels
    ).T
    return Frame(np.where(space.periodic, origin, middle), (high - low) / 2.56 + 1e-15)


def _normal_scores(values: Floats, weights: Floats) -> Floats:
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


def _dependence(scores: Floats, responses: Floats, weights: Floats, count: float) -> Floats:
    """Chi-squared statistics, less their expectations, for column i setting column j, (i, j)."""
    bins = (ndtr(scores) * BINS).astype(np.int64)
    explained = np.zeros((scores.shape[1], responses.shape[1]))
    for label in range(BINS):
        members = ((bins == label) * weights[:, None]).T
        explained += np.square(members @ responses) / (members.sum(axis=1)[:, None] + 1e-300)
    shares = np.minimum(explained / (weights @ responses**2 + 1e-300), 0.99)
    location, scale = np.split(-count * np.log1p(-shares) - (BINS - 1), 2, axis=1)
    return np.asarray((location + SCALE_PRIORITY * scale) * (1 - np.eye(len(location))))


def _order(scores: Floats, values: Floats, weights: Floats, count: float) -> tuple[Ints, Floats]:
    """First the parameters that explain the others much, and that the others explain little.

    Returns each one's dependence on the earlier ones too, in that order.
    """
    # A scale shows best in what a regression on all the other columns leaves.
    residuals = np.abs(values @ np.linalg.inv(_covariance(values, weights, count)))
    responses = np.hstack([scores, _normal_scores(residuals, weights)])
    left, order, rows = np.ones(scores.shape[1], dtype=bool), list[int](), []
    while left.any():
        if len(order) <= CONDITIONED:
            gains = _dependence(scores, responses, weights, count)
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


def _regress(design: Floats, response: Floats, precision: Floats, first: Ints) -> Floats:
    """Weighted least squares on the rows `first` of `design`, and on those that forward selection adds."""
    stacked = np.vstack([design, response]) * np.sqrt(precision)
    gram = stacked @ stacked.T
    left, sizes, chosen = gram.copy(), gram.diagonal()[:-1], list[int]()
    while len(chosen) < MOST_TERMS:
        usable = left.diagonal()[:-1] > 1e-11 * sizes
        gains = left[-1, :-1] ** 2 / np.where(usable, left.diagonal()[:-1], np.inf)
        # A curve must beat a straight line clearly, as it is less safe beyond the draws.
        merit = np.where(np.arange(len(gains)) % FEATURES == 1, gains + SIGNIFICANT / 3, gains)
        merit[first] += np.inf
        term = int(np.where(usable, merit, 0).argmax())
        if not (usable[term] and merit[term] > SIGNIFICANT):
            break
        chosen.append(term)
        left -= np.outer(left[term], left[term] / left[term, term])
    coefficients = np.zeros(len(design))
    coefficients[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    return coefficients


def _conditional(
    values: Floats, design: Floats, sample: WeightedSample, first: Ints
) -> Conditional:
    weights, count = sample.weights, sample.count
    pull, spread = np.ones(len(values)), np.full(len(values), np.log(values.std() + 1e-15))
    for turn in range(PASSES if len(design) > 1 else 1):
        location = _regress(design, values, count * weights * pull * np.exp(-2 * spread), first)
        errors = values - location @ design
        if turn < 2:  # in logarithms, which bridges any range of scales in one step
            sizes = np.abs(errors) * np.exp(-spread)
            working, precision = spread + np.log(sizes + 0.05 * np.median(sizes) + 1e-15) + 0.5, 1.2
        else:
            squares = np.square(errors * np.exp(-spread))
            precision = 2 * DOF / (DOF + 3)
            working = spread + ((DOF + 1) * squares / (DOF + squares) - 1) / precision
        log_scale = _regress(design, working, count * weights * precision, first)
        spread = np.clip(log_scale @ design, -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)
        residuals = errors * np.exp(-spread)
        pull = (DOF + 1) / (DOF + residuals**2)
    terms = np.count_nonzero(location) + np.count_nonzero(log_scale)
    log_fit = weights @ ((DOF + 1) / 2 * np.log(pull) - spread) - 3 * terms / count
    return Conditional(location, log_scale, residuals, float(log_fit), float(np.exp(spread.min())))


def _candidates(gains: Floats) -> Ints:
    best = np.argsort(-gains)[:MOST_PARENTS]
    return best[gains[best] > SIGNIFICANT]


def fit_transport(sample: WeightedSample, space: Space, bounded: Bools) -> TransportMap:
    """`bounded` marks the parameters that may be described by their prior quantiles."""
    sample, dim = sample.with_total(1), space.dim
    weights, count, frame = sample.weights, sample.count, _frame(sample, space)
    offsets = space.wrap(sample.latent - frame.centre)
    values = offsets / frame.width
    scores, centred = _normal_scores(values, weights), np.clip(values - weights @ values, -30, 30)
    # More weight where a parent is extreme leaves its children's laws as they are.
    emphasis = (2 * ndtr(-np.abs(scores))) ** -POLICY.tail_emphasis
    order, gains = _order(scores, centred, weights, count)
    partial = _partial_dependence(centred[:, order], weights, count)
    # A parameter that sets many others, each too faintly to show, is a parent of them all.
    totals = np.minimum(gains, 4 * SIGNIFICANT).sum(axis=1) - 4 * SIGNIFICANT
    hubs = _candidates(totals - SIGNIFICANT * np.sqrt(dim - np.arange(dim)))[:2]
    bounded = bounded & (np.abs(frame.centre) < 5)

    coefficients, intercepts = np.zeros((dim, FEATURES, 2, dim)), np.zeros((2, dim))
    residuals, depth = np.empty_like(values), np.zeros(dim, dtype=np.int64)
    in_quantiles, features = np.zeros(dim, dtype=bool), dict[int, Floats]()
    for place, column in enumerate(order):
        screened = _candidates(np.maximum(gains[:, place], 0) + partial[:, place])
        above = hubs[hubs < place]
        parents = order[
            np.append(
                above, [each for each in dict.fromkeys(screened) if each not in above]
            ).astype(int)[:MOST_PARENTS]
        ]
        for parent in set(parents) - set(features):
            features[parent] = frame[parent[None]].features(offsets[:, [parent]])[:, 0].T.copy()
        design = np.vstack([np.ones(len(values)), *(features[each] for each in parents)])
        first = np.append(0, 1 + FEATURES * np.arange(len(above)))
        tilted = replace(
            sample, weights=weights * emphasis[:, parents[:2]].max(axis=1, initial=1)
        ).with_total(1)
        fit = _conditional(values[:, column], design, tilted, first)
        if bounded[column] and fit.least_scale < TIGHT:
            own, offset = frame[column[None]], offsets[:, column]
            other = _conditional(own.quantile(offset), design, tilted, first)
            log_slope = tilted.weights @ own.log_quantile_slope(offset) + np.log(own.width[0])
            if other.log_fit + log_slope > fit.log_fit:
                fit, in_quantiles[column] = other, True
        both = np.column_stack([fit.location, fit.log_scale])
        intercepts[:, column], residuals[:, column] = both[0], fit.residuals
        coefficients[parents, :, :, column] = both[1:].reshape(len(parents), FEATURES, 2)
        depth[column] = 1 + depth[coefficients[..., column].any(axis=(1, 2))].max(initial=-1)

    children = coefficients.any(axis=(1, 2)).sum(axis=1)
    parents = np.flatnonzero(children)
    return TransportMap(
        frame,
        in_quantiles,
        depth,
        parents,
        coefficients[parents].reshape(-1, 2 * dim),
        intercepts.ravel(),
        fit_knots(residuals, weights, count),
        (1 + children) / (1 + children).sum(),
    )
