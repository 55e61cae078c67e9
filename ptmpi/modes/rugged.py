"""Starts for a rugged posterior, where a parameter such as a period has thousands of peaks.

A scan's ranking depends on its base: the wrong phase turns the best peak into a dip, and a base
tuned to one alias favours that alias's relatives. But the right value stands out, one way or the
other, from most bases, so each candidate is tried from several.

An alias may also differ from every known mode in two parameters at once, so that no scan through
them meets it. A scan through a minor maximum in between does, as in basin hopping.
"""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.modes.bfgs import SMALL_GAIN, Climbs, climb
from ptmpi.modes.line_scan import FIRST_POINTS, Line, local_maxima, scan
from ptmpi.modes.objective import Objective
from ptmpi.space import CIRCLE
from ptmpi.walkers import concatenate

STRETCHES = 12  # of the prior; each sends its own best, lest one feature supply them all
PEAKS, DIPS = 6, 4  # from each stretch of each line
SHARE_KEPT = 0.025  # of its other peaks and dips, so that a crowded stretch gives more
BEST_OVERALL = 8
STATES_TRIED, BASES = 300, 16
HALVINGS, SHARE_LEFT, USUAL = 4, 0.25, 100
GENERATIONS, MAXIMA, NEIGHBOURS = 2, 6, 4  # of the hops
NEAR_THE_TOP = 12.0  # nats
OFFSETS = np.sinh(np.linspace(-6.2, 6.2, 240))  # in widths of the nearest known component


def _best_in_each_stretch(quantiles: Floats, scores: Floats, count: int, share: float = 0) -> Ints:
    """Indices of `count` from each, and of `share` of its members besides."""
    stretch = (quantiles * STRETCHES).astype(np.int64)
    order = np.lexsort([-scores, stretch])
    place = np.arange(len(order)) - np.searchsorted(stretch[order], stretch[order])
    return np.asarray(order[place < count + share * np.bincount(stretch)[stretch[order]]])


def _candidates(line: Line) -> Floats:
    finite = np.where(np.isfinite(line.values), line.values, line.values.max())
    found = []
    for values, count in ((line.values, PEAKS), (-finite, DIPS)):
        at = local_maxima(values, line.ripple)
        best = _best_in_each_stretch(line.quantiles[at], values[at], count, SHARE_KEPT)
        found.append(line.quantiles[at[best]])
    return np.concatenate(found)


def _neutral_bases(
    objective: Objective, column: int, states: Floats, rng: np.random.Generator
) -> Floats:
    """States that fit best with the parameter redrawn: right in all else, and tied to no peak."""
    states = states[rng.permutation(len(states))[:STATES_TRIED]]
    trials = np.array([Line(state, column).points(objective, rng.random(3)) for state in states])
    values = objective.at(trials)
    return states[np.argsort(-np.median(values, axis=1))[:BASES]]


def _standardised(values: Floats, usual: Bools) -> Floats:
    """By the median and the spread of the `usual` ones. Zero likelihood tells nothing."""
    possible = np.isfinite(values)
    if not (possible & usual).any():
        return np.zeros(len(values))
    offsets = np.where(possible, values - np.median(values[possible & usual]), 0)
    return np.asarray(offsets / (np.abs(offsets[possible & usual]).mean() + 1e-100))


def outstanding_values(
    objective: Objective, line: Line, states: Floats, rng: np.random.Generator
) -> Floats:
    """Good values of the line's parameter, each on the state that it suits."""
    bases = rng.permutation(_neutral_bases(objective, line.column, states, rng))
    lines = [line, *scan(objective, bases[:2], np.array([line.column]), rng)]
    quantiles = np.concatenate([_candidates(line) for line in lines])
    trials = np.array([Line(base, line.column).points(objective, quantiles) for base in bases])
    standing, left = np.zeros(trials.shape[:2]), np.arange(len(quantiles))
    usual = rng.permutation(len(quantiles))[:USUAL]
    # Successive halving: each few bases drop the values that have stood out least so far.
    for rows in np.array_split(np.arange(len(bases)), HALVINGS):
        tried = np.union1d(left, usual)
        for row, values in zip(rows, objective.at(trials[rows][:, tried]), strict=True):
            standing[row, tried] = _standardised(values, np.isin(tried, usual))
        # A peak counts twice as much as a dip.
        scores = (np.square(standing) * np.where(standing > 0, 2, 1)).sum(axis=0)
        left = left[_best_in_each_stretch(quantiles[left], scores[left], PEAKS, SHARE_LEFT)]
    chosen = np.union1d(
        _best_in_each_stretch(quantiles, scores, 2), np.argsort(-scores)[:BEST_OVERALL]
    )
    return objective.canonical(trials[standing[:, chosen].argmax(axis=0), chosen])


def _neighbours(
    objective: Objective, maximum: Floats, column: int, rng: np.random.Generator
) -> Floats:
    """Other peaks along one axis, which is scanned finely close by and coarsely far away."""
    known, line = objective.known, Line(maximum, column, objective.ripple)
    width = known.widths[known.nearest(maximum[None], objective.space)[0], column]
    near = maximum[column] + OFFSETS * width
    near = (near / CIRCLE + 0.5) % 1 if objective.space.periodic[column] else ndtr(near)
    quantiles = np.append(near, (np.arange(FIRST_POINTS) + rng.random()) / FIRST_POINTS)
    quantiles = np.unique(quantiles[(quantiles > 1e-6) & (quantiles < 1 - 1e-6)])
    line.add(quantiles, objective.at(line.points(objective, quantiles)))
    return line.other_peaks(objective)[:NEIGHBOURS]


def hop(objective: Objective, climbs: Climbs, columns: Ints, rng: np.random.Generator) -> Climbs:
    """`climbs`, joined by those sent along `columns` from the highest maxima."""
    scanned: list[float] = []  # values, which tell one maximum from another
    for _ in range(GENERATIONS):
        high = np.flatnonzero(~climbs.known & (climbs.value > climbs.value.max() - NEAR_THE_TOP))
        starts: list[Floats] = []
        # Gumbel noise varies the order, so that a later search scans other maxima.
        for index in high[np.argsort(-climbs.value[high] - 2 * rng.gumbel(size=len(high)))]:
            is_new = not np.isclose(scanned, climbs.value[index], rtol=0, atol=SMALL_GAIN).any()
            if is_new and len(starts) < MAXIMA * len(columns):
                scanned.append(climbs.value[index])
                starts += [_neighbours(objective, climbs.latent[index], c, rng) for c in columns]
        latent = objective.canonical(np.vstack([climbs.latent[:0], *starts]))
        if not len(latent):
            break
        latent = latent[np.argsort(-objective(latent))[: MAXIMA * NEIGHBOURS * 2]]
        more = climb(objective, latent, np.zeros(len(latent), dtype=bool))
        climbs = concatenate([climbs, more])
    return climbs
