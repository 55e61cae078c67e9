"""Importance weights: normalising, counting and resampling."""

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints


def log_sum_exp(terms: Floats, axis: int = 0) -> Floats:
    """As SciPy's, for terms with a finite largest value, at a tenth of its fixed cost."""
    top = terms.max(axis=axis, keepdims=True)
    total: Floats = np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)
    return total


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return np.asarray(weights / weights.sum())


def effective_count(weights: Floats) -> float:
    """Kish's effective number of points."""
    return float(weights.sum() ** 2 / (np.square(weights).sum() + 1e-300))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling, in random order."""
    totals = np.cumsum(weights)
    levels = (rng.random() + np.arange(count)) / max(count, 1) * totals[-1]
    return rng.permutation(np.minimum(np.searchsorted(totals, levels), len(weights) - 1))


def weighted_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """For each column of (n, columns) values, shape (columns, levels)."""
    order = np.argsort(values.T, axis=1)
    totals = np.cumsum(weights[order], axis=1)
    rows = np.array([np.searchsorted(total, levels * total[-1]) for total in totals])
    return np.take_along_axis(values.T, np.take_along_axis(order, rows, axis=1), axis=1)


def in_tails(values: Floats, low: Floats, high: Floats) -> Bools:
    """For (n, columns) values, whether they are under each `low`, and then over each `high`."""
    return np.hstack([values < low, values > high])


def evenly_spaced(size: int, count: int) -> Ints:
    """At most `count` indices, evenly spread over `size` and ending at the last."""
    count = min(size, count)
    return np.asarray(size - 1 - np.arange(count)[::-1] * size // max(1, count))
