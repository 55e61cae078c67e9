"""Fit a transport map: order the parameters, screen their parents, and regress on those.

Each parameter's location and log scale maximise a Student-t likelihood by Fisher scoring, with
terms added by forward selection.
"""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.marginals import fit_knots
from ptmpi.density.transport import FEATURES, LARGEST_LOG_SCALE, Frame, TransportMap
from ptmpi.space import CIRCLE, Space
from ptmpi.weights import weighted_quantiles

BINS = 5  # of a parent's values, in the screening
CANDIDATES = 4  # parents that each of the two screenings may put forward
SIGNIFICANT = 12.0  # the chi-squared that a term or a parent must reach
MOST_TERMS = 14
PASSES = 5
DOF = 8.0  # of the likelihood, so that a few far points do not decide the fit


@dataclass(frozen=True)
class Conditional:
    """One parameter given its parents. Coefficients begin with the intercept."""

    location: Floats
    log_scale: Floats
    residuals: Floats  # (n,)
    log_fit: float  # the mean log density


def _frame(sample: WeightedSample, space: Space) -> Frame:
    turns = sample.weights @ np.exp(2j * np.pi * sample.latent / CIRCLE)
    origin = np.where(space.periodic, np.angle(turns) * CIRCLE / (2 * np.pi), 0)
    levels = np.array([0.1, 0.5, 0.9])
    low, middle, high = weighted_quantiles(
        space.wrap(sample.latent - origin), sample.weights, levels
    ).T
    return Frame(np.where(space.periodic, origin, middle), (high - low) / 2.56 + 1e-15)


def _dependence(values: Floats, weights: Floats, count: float) -> Floats:
    """Twice the log-likelihood ratio for column j's mean and variance varying with column i,
    less its expectation under independence, (i, j)."""
    edges = weighted_quantiles(values, weights, np.arange(1, BINS) / BINS)
    bins = (values[..., None] > edges).sum(axis=-1)
    values = np.arcsinh(values)
    logs = np.zeros((values.shape[1],) * 2)
    overall = weights @ values**2 - (weights @ values) ** 2 + 1e-12
    for label in range(BINS):
        members = ((bins == label) * weights[:, None]).T
        mass = members.sum(axis=1, keepdims=True) + 1e-300
        variance = members @ values**2 / mass - (members @ values / mass) ** 2
        logs -= mass * np.log(np.maximum(variance / overall, 1e-3))
    gains: Floats = count * logs - 2 * (BINS - 1)
    np.fill_diagonal(gains, 0)
    return gains


def _order(gains: Floats) -> Ints:
    """First the parameters that explain the others much, and that the others explain little."""
    net, left, order = gains - gains.T / 2, np.ones(len(gains), dtype=bool), []
    while left.any():
        order.append(np.flatnonzero(left)[(net[left] @ left).argmax()])
        left[order[-1]] = False
    return np.array(order)


def _partial_dependence(values: Floats, weights: Floats, count: float) -> Floats:
    """Squared t statistics of each column's linear regression on the earlier ones, (i, j)."""
    centred = np.clip(values - weights @ values, -8, 8)
    covariance = (centred.T * weights) @ centred
    covariance += (1e-10 + (len(covariance) / count) ** 4) * np.eye(len(covariance))
    squares = np.square(np.linalg.inv(np.linalg.cholesky(covariance)))
    earlier = np.cumsum(squares, axis=0) - squares
    return np.asarray(count * (np.tril(squares, -1) / (earlier + 1e-300)).T)


def _regress(design: Floats, response: Floats, precision: Floats, first: Ints) -> Floats:
    """Weighted least squares on the columns `first`, and on those that forward selection adds."""
    stacked = np.column_stack([design, response])
    gram = (stacked.T * precision) @ stacked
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
    coefficients = np.zeros(design.shape[1])
    coefficients[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    return coefficients


def _conditional(
    values: Floats, design: Floats, weights: Floats, count: float, first: Ints
) -> Conditional:
    pull, spread = np.ones(len(values)), np.full(len(values), np.log(values.std() + 1e-15))
    for turn in range(PASSES if design.shape[1] > 1 else 1):
        location = _regress(design, values, count * weights * pull * np.exp(-2 * spread), first)
        errors = values - design @ location
        if turn < 2:  # in logarithms, which bridges any range of scales in one step
            sizes = np.abs(errors) * np.exp(-spread)
            working, precision = spread + np.log(sizes + 0.05 * np.median(sizes) + 1e-15) + 0.5, 1.2
        else:
            squares = np.square(errors * np.exp(-spread))
            precision = 2 * DOF / (DOF + 3)
            working = spread + ((DOF + 1) * squares / (DOF + squares) - 1) / precision
        log_scale = _regress(design, working, count * weights * precision, first)
        spread = np.clip(design @ log_scale, -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)
        residuals = errors * np.exp(-spread)
        pull = (DOF + 1) / (DOF + residuals**2)
    terms = np.count_nonzero(location) + np.count_nonzero(log_scale)
    log_fit = weights @ ((DOF + 1) / 2 * np.log(pull) - spread) - 3 * terms / count
    return Conditional(location, log_scale, residuals, float(log_fit))


def _candidates(gains: Floats) -> Ints:
    best = np.argsort(-gains)[:CANDIDATES]
    return best[gains[best] > SIGNIFICANT]


def fit_transport(sample: WeightedSample, space: Space, bounded: Bools) -> TransportMap:
    """`bounded` marks the parameters that may be described by their prior quantiles."""
    sample, dim = sample.with_total(1), space.dim
    weights, count, frame = sample.weights, sample.count, _frame(sample, space)
    offsets = space.wrap(sample.latent - frame.centre)
    values, gains = offsets / frame.width, _dependence(offsets / frame.width, weights, count)
    order = _order(gains)
    partial = _partial_dependence(values[:, order], weights, count)
    gains = np.triu(gains[np.ix_(order, order)], 1)
    # A parameter that sets many others, each too faintly to show, is a parent of them all.
    totals = np.minimum(gains, 4 * SIGNIFICANT).sum(axis=1) - 4 * SIGNIFICANT
    hubs = _candidates(totals - SIGNIFICANT * np.sqrt(dim - np.arange(dim)))[:2]
    bounded = bounded & ~space.periodic & (np.abs(frame.centre) < 5)

    coefficients, intercepts = np.zeros((dim, FEATURES, 2, dim)), np.zeros((2, dim))
    residuals, depth = np.empty_like(values), np.zeros(dim, dtype=np.int64)
    in_quantiles, features = np.zeros(dim, dtype=bool), dict[int, Floats]()
    for place, column in enumerate(order):
        screened = np.append(_candidates(gains[:, place]), _candidates(partial[:, place]))
        above = hubs[hubs < place]
        parents = order[np.append(above, np.setdiff1d(screened, above))]
        for parent in set(parents) - set(features):
            features[parent] = frame[parent[None]].features(offsets[:, [parent]])[:, 0]
        design = np.hstack([np.ones((len(values), 1)), *(features[each] for each in parents)])
        first = np.append(0, 1 + FEATURES * np.arange(len(above)))
        fit = _conditional(values[:, column], design, weights, count, first)
        if len(parents) and bounded[column]:
            own, offset = frame[column[None]], offsets[:, column]
            other = _conditional(own.quantile(offset), design, weights, count, first)
            log_slope = weights @ own.log_quantile_slope(offset) + np.log(own.width[0])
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
