"""Scan parameters across their whole priors, as finely as their own ruggedness demands.

A smooth parameter costs a few dozen calls. A period or a thickness shows a peak at every few
points, and is refined there until its peaks are resolved: a periodogram that needs no knowledge
of the model.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from ptmpi.arrays import Floats, Ints
from ptmpi.modes.objective import Objective
from ptmpi.space import CIRCLE

FIRST_POINTS, SURVEY_POINTS, MOST_POINTS = 32, 256, 65_536
WINDOW = 24  # points, over which peaks are counted
CROWDED = 5  # peaks in a window; pure noise shows eight
RUGGED = 8  # peaks
PEAKS_KEPT = 6


def local_maxima(values: Floats, ripple: float) -> Ints:
    left, middle, right = values[:-2], values[1:-1], values[2:]
    above = (middle > left) & (middle >= right) & (middle - ripple > np.minimum(left, right))
    return np.flatnonzero(above) + 1


def even_quantiles(rng: np.random.Generator) -> Floats:
    return np.asarray((np.arange(FIRST_POINTS) + rng.uniform(0.05, 0.95)) / FIRST_POINTS)


@dataclass
class Line:
    """The log-likelihood along one parameter, at sorted quantiles of its prior."""

    base: Floats
    column: int
    ripple: float = 0.0  # as in `Objective`
    quantiles: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))

    def points(self, objective: Objective, quantiles: Floats) -> Floats:
        latent = np.tile(self.base, (len(quantiles), 1))
        turns = objective.space.periodic[self.column]
        latent[:, self.column] = (quantiles - 0.5) * CIRCLE if turns else ndtri(quantiles)
        return np.asarray(latent)

    def _crowded_gaps(self, most: int) -> Ints:
        """Those between its points, around which peaks are too many to have been resolved."""
        peaks, gaps = local_maxima(self.values, self.ripple), np.arange(len(self.values) - 1)
        if len(self.values) < SURVEY_POINTS and len(peaks) > 2:
            return gaps
        before, after = np.searchsorted(peaks, [gaps - WINDOW // 2, gaps + WINDOW // 2])
        crowded = np.flatnonzero(after - before >= CROWDED)
        enough = len(crowded) > len(gaps) / 50 and len(self.values) + len(crowded) <= most
        return crowded if enough else crowded[:0]

    def refinement(self, most: int, rng: np.random.Generator) -> Floats:
        """New quantiles, or none if it is resolved or would have more than so many."""
        if not len(self.values):
            return even_quantiles(rng)
        gaps = self._crowded_gaps(most)
        # Off centre, since on an even grid a fast ripple can pass for a slow one.
        steps = np.diff(self.quantiles)[gaps] * rng.uniform(0.35, 0.65, len(gaps))
        return np.asarray(self.quantiles[gaps] + steps)

    def add(self, quantiles: Floats, values: Floats) -> None:
        order = np.argsort(np.append(self.quantiles, quantiles))
        self.quantiles = np.append(self.quantiles, quantiles)[order]
        self.values = np.append(self.values, values)[order]

    @property
    def rugged(self) -> bool:
        return len(local_maxima(self.values, self.ripple)) > RUGGED

    @property
    def is_resolved(self) -> bool:
        return not len(self._crowded_gaps(MOST_POINTS))

    def other_peaks(self, objective: Objective) -> Floats:
        """The highest peaks that a barrier separates from the base."""
        line, values = self.points(objective, self.quantiles), self.values
        own = np.abs(line[:, self.column] - self.base[self.column]).argmin()
        basin = np.searchsorted(
            local_maxima(-np.maximum(values, -1e200), self.ripple), np.arange(len(values))
        )
        peaks = local_maxima(np.concatenate([[-np.inf], values, [-np.inf]]), self.ripple) - 1
        peaks = peaks[basin[peaks] != basin[own]]
        return np.asarray(line[peaks[np.argsort(-values[peaks])[:PEAKS_KEPT]]])


def best_on_axes(objective: Objective, point: Floats, rng: np.random.Generator) -> Floats:
    """The highest point on coarse scans of every parameter through `point`, (1, dim).

    All the scans' gains are taken at once if that does better.
    """
    quantiles = even_quantiles(rng)
    lines = (Line(point, column) for column in range(objective.space.dim))
    latent = np.vstack([line.points(objective, quantiles) for line in lines])
    values, columns = objective(latent).reshape(len(point), -1), np.arange(len(point))
    best = latent[columns * FIRST_POINTS + values.argmax(axis=1), columns]
    gains = values.max(axis=1) > objective(point[None]) + objective.ripple
    both = np.array([latent[values.argmax()], np.where(gains, best, point)])
    return np.asarray(both[[objective(both).argmax()]])


def survey(objective: Objective, base: Floats, rng: np.random.Generator) -> list[Line]:
    """Every axis through a point, finely enough to tell which need more."""
    lines = [Line(base, column, objective.ripple) for column in range(objective.space.dim)]
    refine(objective, lines, rng, 2 * SURVEY_POINTS)
    return lines


def refine(
    objective: Objective, lines: list[Line], rng: np.random.Generator, most: int = MOST_POINTS
) -> None:
    """Add points until the lines' peaks are resolved, or each has so many."""
    while any(map(len, wanted := [line.refinement(most, rng) for line in lines])):
        latent = np.vstack(
            [line.points(objective, q) for line, q in zip(lines, wanted, strict=True)]
        )
        values = objective.at(latent)
        parts = np.split(values, np.cumsum([len(quantiles) for quantiles in wanted])[:-1])
        for line, quantiles, found in zip(lines, wanted, parts, strict=True):
            line.add(quantiles, found)
