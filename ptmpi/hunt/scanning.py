"""Scan each parameter across its whole prior, as finely as its own ruggedness demands.

A smooth parameter costs a few dozen calls. A period or a thickness shows a peak at every few
points, and is refined until its peaks are resolved: a periodogram that needs no knowledge of
the model.
"""

import numpy as np
from scipy.special import ndtri

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.terrain import Terrain
from ptmpi.space import CIRCLE

RESOLUTIONS = (32, 128, 512, 2048, 8192, 32768, 65536)
POINTS_PER_PEAK = 12
RIPPLE = 0.02  # nats; smaller bumps are the likelihood's numerical noise
KEPT = 8  # peaks of each parameter


def _lines(terrain: Terrain, base: Floats, columns: Ints, quantiles: Floats) -> Floats:
    """Copies of `base` with one parameter moved to a prior quantile, (columns, quantiles, dim)."""
    space = terrain.space
    values = space.from_noise(ndtri(quantiles)[:, None], quantiles[:, None])
    return np.where((np.arange(space.dim) == columns[:, None])[:, None], values, base)


def _summits(values: Floats) -> Ints:
    left, middle, right = values[:-2], values[1:-1], values[2:]
    above = (middle > left) & (middle >= right) & (middle - RIPPLE > np.minimum(left, right))
    return np.flatnonzero(above) + 1


def _other_peaks(line: Floats, values: Floats, own: int) -> Floats:
    """The highest peaks that a valley separates from the point at index `own`."""
    basin = np.searchsorted(_summits(-np.maximum(values, -1e200)), np.arange(len(values)))
    peaks = _summits(np.concatenate([[-np.inf], values, [-np.inf]])) - 1
    peaks = peaks[basin[peaks] != basin[own]]
    return line[peaks[np.argsort(-values[peaks])[:KEPT]]]


def _turned_dips(terrain: Terrain, line: Floats, values: Floats) -> Floats:
    """The deepest dips with each angle reversed: a signal at the wrong phase shows as a dip."""
    space = terrain.space
    dips = _summits(-np.where(np.isfinite(values), values, values.max()))
    deepest = line[dips[np.argsort(values[dips])[:KEPT]]]
    turned = deepest[:, None] + CIRCLE / 2 * np.eye(space.dim)[space.angles]
    return turned.reshape(-1, space.dim)


def scan(terrain: Terrain, base: Floats, rng: np.random.Generator) -> tuple[Floats, bool]:
    """Promising points on the axes through `base`, and whether any axis is rugged."""
    dim = terrain.space.dim
    columns, found, rugged = np.arange(dim), [np.empty((0, dim))], False
    for count in RESOLUTIONS:
        quantiles = (np.arange(count) + rng.uniform(0.05, 0.95)) / count
        rough = []
        for group in np.array_split(columns, min(len(columns), 1 + len(columns) * count // 4096)):
            lines = _lines(terrain, base, group, quantiles)
            heights = terrain.log_likelihood(terrain.tidy(lines.reshape(-1, dim)))
            for column, line, values in zip(group, lines, heights.reshape(-1, count), strict=True):
                peaks = len(_summits(values))
                if peaks > count / POINTS_PER_PEAK and count < RESOLUTIONS[-1]:
                    rough.append(column)
                    continue
                own = int(np.abs(line[:, column] - base[column]).argmin())
                found.append(_other_peaks(line, values, own))
                if peaks > KEPT:
                    found.append(_turned_dips(terrain, line, values))
                    rugged = True
        if not rough:
            break
        columns = np.array(rough)
    return terrain.tidy(np.vstack(found)), rugged
