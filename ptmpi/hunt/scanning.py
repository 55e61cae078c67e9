"""Scan parameters across their whole priors, as finely as their own ruggedness demands.

A smooth parameter costs a few dozen calls. A period or a thickness shows a peak at every few
points, and is refined there until its peaks are resolved: a periodogram that needs no knowledge
of the model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt.terrain import Terrain
from ptmpi.space import CIRCLE

FIRST_POINTS, SURVEY_POINTS, MOST_POINTS = 32, 256, 65_536
WINDOW = 24  # points, over which peaks are counted
CROWDED = 5  # peaks in a window; pure noise shows eight
RIPPLE = 0.02  # nats; smaller bumps are the likelihood's numerical noise
RUGGED = 8  # peaks
PEAKS_KEPT, DIPS_KEPT = 6, 3


def _summits(values: Floats) -> Ints:
    left, middle, right = values[:-2], values[1:-1], values[2:]
    above = (middle > left) & (middle >= right) & (middle - RIPPLE > np.minimum(left, right))
    return np.flatnonzero(above) + 1


@dataclass
class Line:
    """The log-likelihood along one parameter, at sorted quantiles of its prior."""

    base: Floats
    column: int
    quantiles: Floats
    values: Floats

    def points(self, terrain: Terrain, quantiles: Floats) -> Floats:
        latent = np.tile(self.base, (len(quantiles), 1))
        turns = terrain.space.periodic[self.column]
        latent[:, self.column] = (quantiles - 0.5) * CIRCLE if turns else ndtri(quantiles)
        return latent

    def refinement(self) -> Floats:
        """Midpoints, wherever peaks are too crowded to have been resolved."""
        peaks, middles = _summits(self.values), (self.quantiles[1:] + self.quantiles[:-1]) / 2
        if len(self.values) < SURVEY_POINTS and len(peaks) > 2:
            return middles
        centres = np.arange(len(middles))
        near = np.diff(
            np.searchsorted(peaks, [centres - WINDOW // 2, centres + WINDOW // 2]), axis=0
        )
        crowded = middles[near[0] >= CROWDED]
        enough = len(crowded) > len(middles) / 50 and len(self.values) + len(crowded) <= MOST_POINTS
        return crowded if enough else crowded[:0]

    def add(self, quantiles: Floats, values: Floats) -> None:
        order = np.argsort(np.append(self.quantiles, quantiles))
        self.quantiles = np.append(self.quantiles, quantiles)[order]
        self.values = np.append(self.values, values)[order]

    @property
    def rugged(self) -> bool:
        return len(_summits(self.values)) > RUGGED

    def other_peaks(self, terrain: Terrain) -> Floats:
        """The highest peaks that a valley separates from the base."""
        line, values = self.points(terrain, self.quantiles), self.values
        own = np.abs(line[:, self.column] - self.base[self.column]).argmin()
        basin = np.searchsorted(_summits(-np.maximum(values, -1e200)), np.arange(len(values)))
        peaks = _summits(np.concatenate([[-np.inf], values, [-np.inf]])) - 1
        peaks = peaks[basin[peaks] != basin[own]]
        return line[peaks[np.argsort(-values[peaks])[:PEAKS_KEPT]]]

    def turned_dips(self, terrain: Terrain) -> Floats:
        """The deepest dips, with an angle reversed: a signal at the wrong phase shows as a dip."""
        space, values = terrain.space, self.values
        dips = _summits(-np.where(np.isfinite(values), values, values.max()))
        deepest = self.points(terrain, self.quantiles[dips[np.argsort(values[dips])[:DIPS_KEPT]]])
        turned = deepest[:, None] + CIRCLE / 2 * np.eye(space.dim)[space.angles]
        turned = turned.reshape(-1, space.dim)
        return turned[np.argsort(-terrain.height(turned))[:DIPS_KEPT]]


def scan(
    terrain: Terrain, bases: Floats, columns: Ints, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Promising points on the given axes through each base, and the columns that are rugged."""
    lines = [Line(base, int(c), np.empty(0), np.empty(0)) for base in bases for c in columns]
    wanted = [(np.arange(FIRST_POINTS) + rng.uniform(0.05, 0.95)) / FIRST_POINTS for _ in lines]
    while any(map(len, wanted)):
        latent = np.vstack([line.points(terrain, q) for line, q in zip(lines, wanted, strict=True)])
        values = np.split(
            terrain.log_likelihood(terrain.tidy(latent)), np.cumsum([*map(len, wanted)])
        )
        for line, quantiles, found in zip(lines, wanted, values, strict=False):
            line.add(quantiles, found)
        wanted = [line.refinement() for line in lines]
    rugged = [line for line in lines if line.rugged]
    starts = [line.other_peaks(terrain) for line in lines] + [
        line.turned_dips(terrain) for line in rugged
    ]
    found_columns = np.unique([line.column for line in rugged]).astype(np.int64)
    return terrain.tidy(np.vstack([bases[:0], *starts])), found_columns
