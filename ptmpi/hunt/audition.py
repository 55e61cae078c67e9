"""Choose among the thousands of peaks of a rugged parameter.

A scan's ranking depends on its base: the wrong phase turns the best peak into a dip, and a base
tuned to one alias favours that alias's relatives. But the right value stands out, one way or the
other, from most bases, so each candidate is tried from several.
"""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.scanning import Line, scan, summits
from ptmpi.hunt.terrain import Terrain

STRETCHES = 12  # of the prior; each sends its own best, lest one feature supply them all
PEAKS, DIPS = 6, 4  # from each stretch of each line
BEST_OVERALL = 8
APPLICANTS, JUDGES = 300, 16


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
        at = summits(values)
        found.append(
            line.quantiles[
                at[_best_in_each_stretch(line.quantiles[at], values[at], count, share=0.025)]
            ]
        )
    return np.concatenate(found)


def _impartial(terrain: Terrain, column: int, states: Floats, rng: np.random.Generator) -> Floats:
    """States that fit best with the parameter redrawn: right in all else, and tied to no peak."""
    states = states[rng.permutation(len(states))[:APPLICANTS]]
    trials = np.array([Line(state, column).points(terrain, rng.random(3)) for state in states])
    values = terrain.log_likelihood(terrain.tidy(trials.reshape(-1, terrain.space.dim)))
    return states[np.argsort(-np.median(values.reshape(-1, 3), axis=1))[:JUDGES]]


def audition(terrain: Terrain, line: Line, states: Floats, rng: np.random.Generator) -> Floats:
    """Starts for scouts: good values of the line's parameter, each on the state that it suits."""
    bases = rng.permutation(_impartial(terrain, line.column, states, rng))
    lines = [line, *scan(terrain, bases[:2], np.array([line.column]), rng)]
    quantiles = np.concatenate([_candidates(line) for line in lines])
    trials = np.array([Line(base, lines[0].column).points(terrain, quantiles) for base in bases])
    values = terrain.log_likelihood(terrain.tidy(trials.reshape(-1, terrain.space.dim)))
    values = values.reshape(len(bases), -1)
    standing = np.zeros_like(values)
    for row, possible in enumerate(np.isfinite(values)):
        if possible.any():
            offsets = values[row, possible] - np.median(values[row, possible])
            standing[row, possible] = offsets / (np.abs(offsets).mean() + 1e-100)
    scores = (np.square(standing) * np.where(standing > 0, 2, 1)).sum(axis=0)
    chosen = np.union1d(
        _best_in_each_stretch(quantiles, scores, 2), np.argsort(-scores)[:BEST_OVERALL]
    )
    return terrain.tidy(trials[standing[:, chosen].argmax(axis=0), chosen])
