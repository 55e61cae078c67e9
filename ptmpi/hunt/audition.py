"""Choose among the thousands of peaks of a rugged parameter.

A scan's ranking depends on its base: the wrong phase turns the best peak into a dip, and a base
tuned to one alias favours that alias's relatives. But the right value stands out, one way or the
other, from most bases, so each candidate is tried from several.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.hunt.scanning import Line, summits
from ptmpi.hunt.terrain import Terrain

STRETCHES = 12  # of the prior; each sends its own best, lest one feature supply them all
PEAKS, DIPS = 12, 8  # from each stretch of each line
BEST_OVERALL = 6


def _best_in_each_stretch(quantiles: Floats, scores: Floats, count: int) -> Floats:
    """Indices."""
    stretch = (quantiles * STRETCHES).astype(np.int64)
    order = np.lexsort([-scores, stretch])
    place = np.arange(len(order)) - np.searchsorted(stretch[order], stretch[order])
    return order[place < count]


def _candidates(line: Line) -> Floats:
    finite = np.where(np.isfinite(line.values), line.values, line.values.max())
    found = []
    for values, count in ((line.values, PEAKS), (-finite, DIPS)):
        at = summits(values)
        found.append(
            line.quantiles[at[_best_in_each_stretch(line.quantiles[at], values[at], count)]]
        )
    return np.concatenate(found)


def audition(terrain: Terrain, lines: list[Line], bases: Floats) -> Floats:
    """Starts for scouts, from scans of one parameter: each a good value on the base it suits."""
    quantiles = np.concatenate([_candidates(line) for line in lines])
    trials = np.array([Line(base, lines[0].column).points(terrain, quantiles) for base in bases])
    values = terrain.log_likelihood(terrain.tidy(trials.reshape(-1, terrain.space.dim)))
    values = values.reshape(len(bases), -1)
    standing = np.zeros_like(values)
    for row, possible in enumerate(np.isfinite(values)):
        if possible.any():
            offsets = values[row, possible] - np.median(values[row, possible])
            standing[row, possible] = offsets / (np.abs(offsets).mean() + 1e-100)
    scores = np.square(standing).sum(axis=0) + np.square(np.maximum(standing, 0)).sum(axis=0)
    chosen = np.union1d(
        _best_in_each_stretch(quantiles, scores, 1), np.argsort(-scores)[:BEST_OVERALL]
    )
    return terrain.tidy(trials[standing[:, chosen].argmax(axis=0), chosen])
