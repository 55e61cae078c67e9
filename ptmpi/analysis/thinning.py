"""One pass over the stored rounds, in bounded memory, that keeps what a summary needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats, Ints
from ptmpi.record import Draws, ModeWeight, Record

MOST_VALUES = 2_000_000  # in the thinned sample; the modes' own samples share as many again
FEWEST_DRAWS = 20_000  # overrides that, so that quantiles stay precise with many parameters


@dataclass(frozen=True)
class Sample:
    """Every `stride`-th draw of each chain, in draw order with the walker running fastest."""

    values: Floats  # (n, parameters + derived)
    log_likelihood: Floats  # (n,)
    mode: Ints  # (n,), each draw's mode number
    stride: int


@dataclass(frozen=True)
class Thinned:
    """A run's draws, cut down. Modes are indexed by number, and 0 is for draws in none."""

    walkers: int
    sample: Sample
    by_mode: list[Sample]  # each thinned on its own, so that a light mode keeps its draws
    counts: Ints  # (modes + 1,), the draws before thinning
    best: Floats  # (modes + 1, dim + 1), the draw of highest density, then its log-likelihood
    highest_log_likelihood: float

    @property
    def draws(self) -> int:
        return int(self.counts.sum())

    def as_chains(self, column: NDArray[Any]) -> NDArray[Any]:
        """A column of `sample`, shaped (walkers, n)."""
        return column.reshape(-1, self.walkers).T


class Thinner:
    """Keeps groups of draws, and doubles a group's stride whenever it passes its limit."""

    def __init__(self, columns: int, limits: Sequence[int]) -> None:
        self.limits = np.array(limits)
        self.strides = np.ones_like(self.limits)
        self.held = 0
        # Columns: the values, then log-likelihood, mode number, group and position in the chain.
        self.blocks = [np.empty((0, columns + 4))]

    def add(self, draws: Draws, numbers: Ints, groups: Ints, start: int) -> None:
        """Take a round whose first draw has position `start` in each chain."""
        self.limits = np.maximum(self.limits, len(groups))  # no stride drops the first position
        positions = start + np.arange(groups.shape[1])
        step, walker = np.nonzero((positions % self.strides[groups]).T == 0)
        fields = (draws.points, draws.derived, draws.log_likelihood, numbers, groups)
        self.blocks.append(np.column_stack([*(f[walker, step] for f in fields), start + step]))
        self.held += len(step)
        if self.held > 1.5 * self.limits.sum():  # the slack keeps the copying rare
            self.blocks = [self.within_limits()]
            self.held = len(self.blocks[0])

    def within_limits(self) -> Floats:
        rows = np.concatenate(self.blocks)
        groups, positions = rows[:, -2:].T.astype(np.int64)
        while True:
            kept = positions % self.strides[groups] == 0
            full = np.bincount(groups[kept], minlength=len(self.limits)) > self.limits
            if not full.any():
                return rows[np.flatnonzero(kept)]
            self.strides[full] *= 2

    def samples(self) -> list[Sample]:
        rows = self.within_limits()
        rows = rows[np.argsort(rows[:, -2], kind="stable")]
        parts = np.split(rows, np.searchsorted(rows[:, -2], range(1, len(self.limits))))
        return [
            Sample(part[:, :-4], part[:, -4], part[:, -3].astype(np.int64), stride)
            for part, stride in zip(parts, self.strides.tolist(), strict=True)
        ]


def number_modes(labels: NDArray[Any], modes: Sequence[ModeWeight]) -> Ints:
    """Turn the labels of `Draws.mode` into numbers by weight, from 1; 0 for an unlisted label."""
    numbers = {mode.label: number for number, mode in enumerate(modes, start=1)}
    distinct = np.unique(labels)
    table = np.array([numbers.get(label, 0) for label in distinct.tolist()], np.int64)
    return table[np.searchsorted(distinct, labels)]


def thin(record: Record) -> Thinned:
    job, modes = record.job, record.outcome.modes
    columns = len(job.parameters) + len(job.derived)
    limit = max(MOST_VALUES // (columns + 4), FEWEST_DRAWS)
    # A mode's floor falls past the tenth, so that hundreds of modes still fit in memory.
    shares = [max(limit // len(modes), FEWEST_DRAWS // (1 + n // 10)) for n in range(len(modes))]
    whole, parts = Thinner(columns, [limit]), Thinner(columns, [0, *shares])
    counts, highest = np.zeros(len(modes) + 1, np.int64), np.full(len(modes) + 1, -np.inf)
    best = np.empty((len(modes) + 1, len(job.parameters) + 1))
    walkers, length, peak = 0, 0, -np.inf
    for draws in record.read_draws():
        if not draws.mode.size:
            continue
        numbers = number_modes(draws.mode, modes)
        whole.add(draws, numbers, np.zeros_like(numbers), length)
        parts.add(draws, numbers, numbers, length)
        counts += np.bincount(numbers.ravel(), minlength=len(counts))
        log_posterior = draws.log_likelihood + draws.log_prior
        np.maximum.at(highest, numbers.ravel(), log_posterior.ravel())
        top = log_posterior == highest[numbers]
        best[numbers[top]] = np.column_stack([draws.points[top], draws.log_likelihood[top]])
        peak = max(peak, float(draws.log_likelihood.max()))
        walkers, length = len(numbers), length + numbers.shape[1]
    return Thinned(walkers, whole.samples()[0], parts.samples(), counts, best, peak)
