"""Fit a transport map to positions, by regressing each parameter on its possible parents.

Each parameter's location and log scale maximise a Student-t likelihood by Fisher scoring, with
terms added by forward selection.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.marginals import fit_knots
from ptmpi.density.structure import SIGNIFICANT, Structure, normal_scores, structures
from ptmpi.density.transport import FEATURES, LARGEST_LOG_SCALE, Frame, TransportMap
from ptmpi.density.transport_linear import linear_map
from ptmpi.policy import POLICY
from ptmpi.space import Space

TIGHT = 0.25  # the scale, in widths, under which the choice of coordinate matters
TAME = 12.0  # the largest value of a curved term, unless it is of the first parent
MOST_TERMS = 14
PASSES, LOG_PASSES = 6, 4
TERM_PENALTY = 1.5  # nats, in the choice between maps
DOF = 8.0  # of the likelihood, so that a few far points do not decide the fit


@dataclass(frozen=True)
class Conditional:
    """One parameter given its parents. Coefficients begin with the intercept."""

    location: Floats
    log_scale: Floats
    residuals: Floats  # (n,)
    log_fit: float  # the mean log density
    least_scale: float


def _regress(design: Floats, response: Floats, precision: Floats, first: Ints) -> Floats:
    """Weighted least squares on the `first` rows of `design`, and those that selection adds."""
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


def _conditional(values: Floats, design: Floats, information: Floats, first: Ints) -> Conditional:
    """`information` is the number of independent draws that each point counts as."""
    weights, count = information / information.sum(), information.sum()
    # A steep function of a heavy-tailed parent would be wild, and more so its exponential.
    rows = np.arange(len(design))
    tame = (np.abs(design).max(axis=1) < TAME) | (rows <= FEATURES)
    for_scale = design * tame[:, None]
    design = design * (tame | np.isin(rows % FEATURES, (1, 2)))[:, None]
    pull, spread = (DOF + 1) / (DOF + values**2), np.zeros(len(values))
    turn = 0 if len(design) > 1 else PASSES - 1
    while turn < PASSES:
        location = _regress(design, values, information * pull * np.exp(-2 * spread), first)
        errors = values - location @ design
        if turn < LOG_PASSES:  # in logarithms, which bridges any range of scales in one step
            # The 0.5 and 1.2 are near minus the mean, and the precision, of a unit error's log.
            sizes = np.abs(errors) * np.exp(-spread)
            working, precision = spread + np.log(sizes + 0.05 * np.median(sizes) + 1e-15) + 0.5, 1.2
        else:
            squares = np.square(errors * np.exp(-spread))
            precision = 2 * DOF / (DOF + 3)
            working = spread + ((DOF + 1) * squares / (DOF + squares) - 1) / precision
        log_scale = _regress(for_scale, working, information * precision, first)
        before, spread = spread, np.clip(log_scale @ design, -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)
        residuals = errors * np.exp(-spread)
        pull = (DOF + 1) / (DOF + residuals**2)
        steady = weights @ np.square(spread - before - weights @ (spread - before)) < 0.01
        turn = max(turn + 1, (LOG_PASSES if turn < LOG_PASSES else PASSES) * int(steady))
    terms = np.count_nonzero(location) + np.count_nonzero(log_scale)
    log_fit = weights @ ((DOF + 1) / 2 * np.log(pull) - spread) - 3 * terms / count
    return Conditional(location, log_scale, residuals, float(log_fit), float(np.exp(spread.min())))


def _fit(
    sample: WeightedSample,
    frame: Frame,
    offsets: Floats,
    tail_weights: Floats,
    structure: Structure,
    bounded: Bools,
) -> TransportMap:
    values, dim, plain = offsets / frame.width, len(frame.width), sample.count * sample.weights
    terms, intercepts, residuals = [], np.zeros((2, dim)), np.empty_like(values)
    in_quantiles, features = np.zeros(dim, dtype=bool), dict[int, Floats]()
    for column, parents in zip(structure.order, structure.parents, strict=True):
        for parent in set(parents) - set(features):
            features[parent] = frame[parent[None]].features(offsets[:, [parent]])[:, 0].T.copy()
        design = np.vstack([np.ones(len(values)), *(features[each] for each in parents)])
        first = np.append(0, 1 + FEATURES * np.flatnonzero(np.isin(parents, structure.hubs)))
        raised = plain * tail_weights[:, parents[:2]].max(axis=1, initial=1)
        information = np.maximum(plain, np.minimum(raised, sample.independence))
        fit = _conditional(values[:, column], design, information, first)
        if bounded[column] and fit.least_scale < TIGHT:
            own, offset = frame[column[None]], offsets[:, column]
            other = _conditional(own.quantile(offset), design, information, first)
            log_slope = np.average(own.log_quantile_slope(offset), weights=information)
            log_slope += np.log(own.width[0])
            if other.log_fit + log_slope > fit.log_fit:
                fit, in_quantiles[column] = other, True
        both = np.column_stack([fit.location, fit.log_scale])
        intercepts[:, column], residuals[:, column] = both[0], fit.residuals
        row, is_scale = np.nonzero(both[1:])
        feature = parents[row // FEATURES] * FEATURES + row % FEATURES
        terms.append((feature, column + dim * is_scale, both[1 + row, is_scale]))
    feature, slot, coefficient = map(np.concatenate, zip(*terms, strict=True))
    knots = fit_knots(residuals, sample.weights, sample.count)
    return TransportMap(
        frame, in_quantiles, structure.order, feature, slot, coefficient, intercepts.ravel(), knots
    )


def fit_transport(sample: WeightedSample, space: Space, bounded: Bools) -> TransportMap:
    """`bounded` marks the parameters that may be described by their prior quantiles."""
    sample, frame = sample.with_total(1), Frame.of(sample, space)
    offsets = space.wrap(sample.latent - frame.centre)
    bounded = bounded & frame.has_quantiles
    scores = normal_scores(offsets, sample.weights)
    # More weight where a parent is extreme leaves its children's laws as they are.
    tail_weights = (2 * ndtr(-np.abs(scores))) ** -POLICY.tail_emphasis
    candidates = structures(offsets / frame.width, scores, sample.weights, sample.count)
    maps = [_fit(sample, frame, offsets, tail_weights, each, bounded) for each in candidates]
    maps.append(linear_map(sample, space, bounded, candidates[0].order))

    def merit(transport: TransportMap) -> float:
        terms = len(transport.coefficients)
        return float(
            sample.weights @ transport.log_density(sample.latent, space)
            - TERM_PENALTY * terms / sample.count
        )

    return max(maps, key=merit)
