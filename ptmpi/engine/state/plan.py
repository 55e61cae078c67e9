"""Tuning, which is frozen for a round so that the round is an exact Markov chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.density import Mixture, stack

GOLDEN = (np.sqrt(5) - 1) / 2
EVEN_SHARE = 0.2  # of proposals, spread evenly so that light components are visited too


@dataclass(frozen=True)
class Rung:
    """What one temperature has learned."""

    beta: float
    mixture: Mixture
    archive: Floats  # (n, dim)
    scales: Floats  # (dim + 1,): the widths of the parameters and of the log-likelihood
    shares: Floats  # (moves,)
    gains: Floats  # (moves, dim + 1): mean squared jump for each try, in `scales`
    knobs: tuple[Floats, ...]  # for each move

    @property
    def pace(self) -> float:
        """Roughly the share of an independent draw that one step is worth."""
        return float(1 / np.mean(1 / (self.shares @ self.gains / 1.5 + 1e-3)))


@dataclass(frozen=True)
class Tier:
    """Rungs that step together: the cold copies, whose tuning has one row, or the hot rungs."""

    betas: Floats  # (rungs,)
    mixture: Mixture
    archive: Floats
    scales: Floats
    thresholds: Floats  # cumulative shares of the moves
    knobs: tuple[Floats, ...]

    def moves_at(self, turn: int) -> Ints:
        """Each rung's move. Evenly spread rather than random, so short rounds get the mix too."""
        level = (turn * GOLDEN + (np.arange(len(self.betas)) + 0.5) / len(self.betas)) % 1
        return np.asarray((self.thresholds[:, :-1] <= level[:, None]).sum(axis=1))


def _tier(rungs: Sequence[Rung], copies: int) -> Tier:
    evened = [
        replace(m, weights=(1 - EVEN_SHARE) * m.weights + EVEN_SHARE / m.size)
        for m in (rung.mixture for rung in rungs)
    ]
    totals = np.cumsum([rung.shares for rung in rungs], axis=1)
    return Tier(
        np.repeat([rung.beta for rung in rungs], copies),
        stack(evened),
        np.array([rung.archive for rung in rungs]),
        np.array([rung.scales for rung in rungs]),
        totals / totals[:, -1:],
        tuple(np.array(knobs) for knobs in zip(*(rung.knobs for rung in rungs), strict=True)),
    )


@dataclass(frozen=True)
class Plan:
    cold: Rung  # at T=1, once the anneal is over
    copies: int
    hot: tuple[Rung, ...] = ()
    hot_every: int = 1  # cold steps for each step of the hot rungs
    swap_every: int = 1
    log_boost: Floats | None = None  # (walkers,), added to the cold log acceptance ratio

    @property
    def rungs(self) -> int:
        return self.copies + len(self.hot)

    @property
    def betas(self) -> Floats:
        """The distinct ones."""
        return np.array([rung.beta for rung in (self.cold, *self.hot)])

    @property
    def rung_costs(self) -> Floats:
        return np.repeat([1, 1 / self.hot_every], [self.copies, len(self.hot)])

    @cached_property
    def cold_tier(self) -> Tier:
        return _tier([self.cold], self.copies)

    @cached_property
    def hot_tier(self) -> Tier:
        return _tier(self.hot, 1)

    def hot_steps(self, first_step: int, steps: int) -> int:
        """How many of these steps move the hot rungs too."""
        every = self.hot_every
        return len(range(first_step + -first_step % every, first_step + steps, every)) * bool(
            self.hot
        )
