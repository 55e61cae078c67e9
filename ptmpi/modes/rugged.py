"""Starts for a rugged posterior, where a parameter such as a period has thousands of peaks.

A scan's ranking depends on its base: the wrong phase turns the best peak into a dip, and a base
tuned to one alias favours that alias's relatives. So two bases are chosen to differ, as a sine
and a cosine do, and their scans share one grid. The sum of their whitened squares is then a
periodogram (Lomb 1976) that needs no knowledge of the model. Its peaks are tried from more bases.

An alias may also differ from every known mode in two parameters at once, so that no scan through
them meets it. A scan through a minor maximum in between does, as in basin hopping.
"""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.modes.bfgs import SMALL_GAIN, Climbs, climb, parameter_axes
from ptmpi.modes.line_scan import Line, even_quantiles, local_maxima
from ptmpi.modes.objective import Objective
from ptmpi.space import CIRCLE
from ptmpi.walkers import concatenate

STRETCHES = 12  # of the prior; each sends its own best, lest one feature supply them all
PEAKS = 6  # from each stretch of each line
SHARE_KEPT = 0.025  # of the power's other peaks, so that a crowded stretch gives more
STRIDE = 2  # through the first line's grid, as the power varies more slowly than one line does
TYPICAL = 3.0  # spreads; values are clipped here so that the peaks do not set the covariance
NOISE = 0.05  # added to the lines' variances, lest two alike amplify their difference
BEST_OVERALL = 12
FIRST_STEPS, STARTS = 6, 10  # of each climb, and the climbs that go on after those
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


def _neutral_bases(
    objective: Objective, column: int, states: Floats, rng: np.random.Generator
) -> Floats:
    """States that fit best with the parameter redrawn: right in all else, and tied to no peak."""
    states = states[rng.permutation(len(states))[:STATES_TRIED]]
    trials = np.array([Line(state, column).points(objective, rng.random(3)) for state in states])
    values = objective.at(trials)
    return states[np.argsort(-np.median(values, axis=1))[:BASES]]


def _standardised(values: Floats, usual: Floats) -> Floats:
    """Each row by the median and spread of its `usual` values. Zero likelihood tells nothing."""
    possible = np.ma.masked_invalid(usual)
    centre = np.ma.median(possible, axis=1, keepdims=True)
    spread = np.abs(possible - centre).mean(axis=1, keepdims=True) + 1e-100
    return np.asarray(((np.ma.masked_invalid(values) - centre) / spread).filled(0))


def _covariance(lines: Floats) -> Floats:
    typical = np.clip(lines, -TYPICAL, TYPICAL)
    return np.asarray(typical @ typical.T / lines.shape[1] + NOISE * np.eye(len(lines)))


def _spanning_pair(lines: Floats) -> Ints:
    """The two that explain most of all of them by regression, as a sine and a cosine would."""
    covariance, pairs = _covariance(lines), np.column_stack(np.triu_indices(len(lines), 1))
    within, across = covariance[pairs[..., None], pairs[:, None]], covariance[pairs]
    explained = (across * np.linalg.solve(within, across)).sum(axis=(1, 2))
    return np.asarray(pairs[explained.argmax()])


def _peaks(quantiles: Floats, values: Floats, share: float = 0) -> Floats:
    at = local_maxima(values, 0)
    return quantiles[at[_best_in_each_stretch(quantiles[at], values[at], PEAKS, share)]]


def _points(objective: Objective, bases: Floats, column: int, quantiles: Floats) -> Floats:
    return np.array([Line(base, column).points(objective, quantiles) for base in bases])


def _candidates(objective: Objective, line: Line, bases: Floats, usual: Floats) -> Floats:
    """The peaks of the periodogram, and those of single scans, in case it has no phase."""
    pair, grid = _spanning_pair(_standardised(usual, usual)), line.quantiles[::STRIDE]
    lines = [objective.at(_points(objective, bases[[row]], line.column, grid)[0]) for row in pair]
    scans = _standardised(np.array(lines), usual[pair])
    power = (scans * np.linalg.solve(_covariance(scans), scans)).sum(axis=0)
    found = [_peaks(grid, power, SHARE_KEPT), _peaks(line.quantiles, line.values)]
    return np.unique(np.concatenate([*found, *(_peaks(grid, each) for each in scans)]))


def _raised(objective: Objective, latent: Floats, count: int = STARTS) -> Floats:
    """The highest of some starts, after a few steps uphill.

    At the foot of a narrow peak, a start may pass for a point of a broad known component.
    """
    values = objective(latent)
    latent, values = latent[np.isfinite(values)], values[np.isfinite(values)]
    axes = parameter_axes(objective, latent, values)
    climbs = climb(objective, latent, np.isfinite(values), axes, most_steps=FIRST_STEPS)
    order = np.argsort(-climbs.value)
    latent = objective.canonical(climbs.latent[order])
    # Those in known modes cost no further step, so they take no place from the others.
    is_new = ~objective.is_proposed(latent, climbs.value[order])
    return np.asarray(latent[~is_new | (np.cumsum(is_new) <= count)])


def outstanding_values(
    objective: Objective, line: Line, states: Floats, rng: np.random.Generator
) -> Floats:
    """Good values of the line's parameter, each on the state that it suits."""
    column = line.column
    bases = rng.permutation(_neutral_bases(objective, column, states, rng))
    usual = objective.at(_points(objective, bases, column, rng.choice(line.quantiles, USUAL)))
    quantiles = _candidates(objective, line, bases, usual)
    trials = _points(objective, bases, column, quantiles)
    standing, left = np.zeros(trials.shape[:2]), np.arange(len(quantiles))
    # Successive halving: each few bases drop the values that have stood out least so far.
    for rows in np.array_split(np.arange(len(bases)), HALVINGS):
        at = np.ix_(rows, left)
        standing[at] = _standardised(objective.at(trials[at]), usual[rows])
        # A peak counts twice as much as a dip.
        scores = (np.square(standing) * np.where(standing > 0, 2, 1)).sum(axis=0)
        left = left[_best_in_each_stretch(quantiles[left], scores[left], PEAKS, SHARE_LEFT)]
    chosen = np.union1d(
        _best_in_each_stretch(quantiles, scores, 2), np.argsort(-scores)[:BEST_OVERALL]
    )
    suited = objective.canonical(trials[standing[:, chosen].argmax(axis=0), chosen])
    return _raised(objective, suited)


def _neighbours(
    objective: Objective, maximum: Floats, column: int, rng: np.random.Generator
) -> Floats:
    """Other peaks along one axis, which is scanned finely close by and coarsely far away."""
    known, line = objective.known, Line(maximum, column, objective.ripple)
    width = known.widths[known.nearest(maximum[None], objective.space)[0], column]
    near = maximum[column] + OFFSETS * width
    near = (near / CIRCLE + 0.5) % 1 if objective.space.periodic[column] else ndtr(near)
    quantiles = np.append(near, even_quantiles(rng))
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
        latent = _raised(objective, latent, 2 * STARTS)
        more = climb(objective, latent, np.zeros(len(latent), dtype=bool))
        climbs = concatenate([climbs, more])
    return climbs
