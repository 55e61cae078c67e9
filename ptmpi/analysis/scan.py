"""One pass over the stored rounds, in bounded memory, that keeps what a summary needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats, Ints
from ptmpi.record import BestFit, Draws, Record

MOST_VALUES = 2_000_000  # in the thinned sample; the modes' own samples share as many again
FEWEST_DRAWS = 20_000  # overrides that, so that quantiles stay precise with many parameters


@dataclass(frozen=True)
class Sample:
    """Every `stride`-th draw of each chain, in draw order with the walker running fastest."""

    values: Floats  # (n, parameters + derived)
    log_likelihood: Floats  # (n,)
    mode: Ints  # (n,)
    stride: int


@dataclass(frozen=True)
class Scan:
    walkers: int
    draws: int  # stored, before thinning
    sample: Sample
    by_mode: dict[int, Sample]  # each thinned on its own, so that a light mode keeps its draws
    best_by_mode: dict[int, BestFit]

    def as_chains(self, column: NDArray[Any]) -> NDArray[Any]:
        """A column of `sample`, shaped (walkers, n)."""
        return column.reshape(-1, self.walkers).T


class Thinner:
    """Keeps the draws of one mode, or of all, and doubles its stride whenever it is too full."""

    def __init__(self, columns: int, limit: int, label: int | None = None) -> None:
        self.limit, self.label = limit, label
        self.stride, self.count = 1, 0
        # Columns: the values, then log-likelihood, mode and position in the chain.
        self.blocks = [np.empty((0, columns + 3))]

    def add(self, draws: Draws, start: int) -> None:
        """Take a round whose first draw has position `start` in each chain."""
        first = -start % self.stride
        labels = draws.mode[:, first :: self.stride].T
        step, walker = np.nonzero(
            np.full(labels.shape, self.label is None) | (labels == self.label)
        )
        step = first + step * self.stride
        fields = (draws.points, draws.derived, draws.log_likelihood, draws.mode)
        self.blocks.append(
            np.column_stack([*(each[walker, step] for each in fields), start + step])
        )
        self.count += len(step)
        while self.count > max(self.limit, len(draws.mode)):
            self.stride *= 2
            rows = np.concatenate(self.blocks)
            self.blocks = [rows[rows[:, -1].astype(np.int64) % self.stride == 0]]
            self.count = len(self.blocks[0])

    def sample(self) -> Sample:
        rows = np.concatenate(self.blocks)
        return Sample(rows[:, :-3], rows[:, -3], rows[:, -2].astype(np.int64), self.stride)


def scan(record: Record) -> Scan:
    columns = len(record.job.parameters) + len(record.job.derived)
    labels = [mode.label for mode in record.outcome.modes]
    limit = max(MOST_VALUES // (columns + 3), FEWEST_DRAWS)
    share = max(limit // max(len(labels), 1), FEWEST_DRAWS)
    whole = Thinner(columns, limit)
    parts = {label: Thinner(columns, share, label) for label in labels}
    best: dict[int, BestFit] = {}
    walkers = length = 0
    for draws in record.read_draws():
        if not draws.mode.size:
            continue
        for thinner in (whole, *parts.values()):
            thinner.add(draws, length)
        best |= better_points(draws, labels, best)
        walkers, length = len(draws.mode), length + draws.mode.shape[1]
    by_mode = {label: thinner.sample() for label, thinner in parts.items()}
    return Scan(walkers, walkers * length, whole.sample(), by_mode, best)


def better_points(
    draws: Draws, labels: Iterable[int], best: dict[int, BestFit]
) -> dict[int, BestFit]:
    """This round's point of highest density in each mode where it beats the one in `best`."""
    log_posterior = draws.log_likelihood + draws.log_prior
    better = {}
    for label in labels:
        inside = np.where(draws.mode == label, log_posterior, -np.inf)
        at = np.unravel_index(inside.argmax(), inside.shape)
        if inside[at] > (best[label].log_posterior if label in best else -np.inf):
            point = draws.points[at].copy()
            better[label] = BestFit(point, float(draws.log_likelihood[at]), float(inside[at]))
    return better
