"""Sums and products that are measured far better than the parameters in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.analysis.intervals import Interval, interval, unwrap
from ptmpi.arrays import Floats
from ptmpi.record import Parameter

LEAST_GAIN = 10.0  # by which a combination's spread must be less than its parameters'
GAIN_PER_TERM = 2.0  # that repays one more term, or a product in place of a sum
ROUNDING_LOSS = 1.1  # of that spread, for shorter coefficients
MOST_TERMS, MOST_COMBINATIONS = 6, 10
MOST_DRAWS = 4000  # enough to choose the terms, and a bound on the time
LARGEST_LOG = 600.0  # of a product that a float can hold


@dataclass(frozen=True)
class Combination:
    """A sum of parameters times their coefficients, or a product of them to those powers."""

    coefficients: dict[str, float]
    is_product: bool
    expression: str  # such as "a - 2.5 b", or "a * b^0.5"
    interval: Interval  # of exactly that expression
    mode: int | None = None  # the mode's number, if there are several


def combinations(
    values: Floats, parameters: Sequence[Parameter], mode: int | None = None
) -> list[Combination]:
    """From one mode's draws, (n, parameters). The shortest first, each with a new parameter."""
    linear = np.column_stack([unwrap(v, p) for v, p in zip(values.T, parameters, strict=True)])
    positive = (values.min(axis=0) > 0) & ~np.array([each.periodic for each in parameters])
    logarithms = np.log(np.where(positive, values, 1))
    candidates = [
        (len(columns), cost * GAIN_PER_TERM**is_product, is_product, columns)
        for is_product, each in ((False, linear), (True, logarithms))
        for cost, columns in _regressions(each[:: len(each) // MOST_DRAWS + 1])
    ]
    found: list[Combination] = []
    covered: set[int] = set()
    for _, _, is_product, columns in sorted(candidates):
        if covered.issuperset(columns) or len(found) == MOST_COMBINATIONS:
            continue
        terms = (logarithms if is_product else linear)[:, columns]
        total = terms @ (coefficients := _coefficients(terms))
        if is_product and np.abs(total).max() > LARGEST_LOG:
            continue
        covered.update(columns)
        named = {parameters[i].name: float(c) for i, c in zip(columns, coefficients, strict=True)}
        text = _expression(named, is_product)
        spread = interval(
            np.exp(total) if is_product else total,
            Parameter(text, text, "", "", -np.inf, np.inf, False),
        )
        found.append(Combination(named, is_product, text, spread, mode))
    return found


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """And each column's spread. A constant column becomes zero."""
    values = values - values[0]
    ranges = np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), 1)
    values = values / ranges  # first, since squares of 1e200 would overflow
    spreads = np.where(values.any(axis=0), values.std(axis=0), 1)
    return (values - values.mean(axis=0)) / spreads, ranges * spreads


def _regressions(values: Floats) -> Iterator[tuple[float, list[int]]]:
    """Each column with those that predict it well, by forward selection, and the set's cost."""
    scores = _standardised(values)[0]
    correlation = scores.T @ scores / len(scores)
    for target in np.flatnonzero(correlation.diagonal()).tolist():
        columns, factors, options = [target], np.empty((0, len(correlation))), []
        for terms in range(2, min(MOST_TERMS, len(correlation)) + 1):
            # The factors are rows of a Cholesky factor, so these are given the chosen columns.
            variances = correlation.diagonal() - np.square(factors).sum(axis=0)
            covariances = correlation[target] - factors[:, target] @ factors
            gains = np.where(variances > 1e-12, covariances**2 / np.maximum(variances, 1e-12), 0)
            gains[columns] = 0
            if not gains[best := int(gains.argmax())]:
                break
            row = (correlation[best] - factors[:, best] @ factors) / np.sqrt(variances[best])
            columns, factors = [*columns, best], np.vstack([factors, row])
            spread = np.sqrt(max(variances[target] - gains[best], 1e-14))
            if spread * LEAST_GAIN < 1:
                options.append((float(spread * GAIN_PER_TERM**terms), sorted(columns)))
        if options:
            yield from (options[0], min(options))  # the shortest, and the best


def _coefficients(terms: Floats) -> Floats:
    """Of the thinnest direction, with the first equal to one, and as few digits as will do."""
    scores, spreads = _standardised(terms)
    thinnest = np.linalg.svd(scores, full_matrices=False)[2][-1] / spreads
    exact = thinnest / thinnest[0]
    weights = spreads / spreads[0]
    allowed = ROUNDING_LOSS * (scores @ (exact * weights)).std()
    for digits in range(1, 13):
        short = np.array([float(f"{each:.{digits}g}") for each in exact])
        if (scores @ (short * weights)).std() <= allowed:
            break
    return short


def _expression(coefficients: dict[str, float], is_product: bool) -> str:
    (text, _), *rest = coefficients.items()
    for name, value in rest:
        size = "" if abs(value) == 1 else f"{abs(value):.12g}"
        if is_product:
            text += f" {'*' if value > 0 else '/'} {name}{size and '^'}{size}"
        else:
            text += f" {'+' if value > 0 else '-'} {size}{size and ' '}{name}"
    return text
