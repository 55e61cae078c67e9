"""Tuning, which is frozen for a round so that the round is an exact Markov chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.blend import Blend
from ptmpi.density.mixture import Mixture, stack
from ptmpi.kernels.base import Parameters
from ptmpi.policy import POLICY
from ptmpi.symmetry import Symmetry

LEAST_REACH = 8.0  # prior standard deviations, beyond which lies 1e-15 of the prior
INDEPENDENT_JUMP = 1.5  # the mean squared jump between independent draws, once it is capped
LEAST_EFFICIENCY = 1e-3
GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Rung:
    """The tuning of one temperature."""

    beta: float
    mixture: Mixture
    archive: Floats  # (n, dim)
    scales: Floats  # (dim + 1,): the widths of the parameters and of the log-likelihood
    weights: Floats  # (kernels,): their shares of the steps
    squared_jumps: Floats  # (kernels, dim + 1): the mean for each try, in `scales`
    parameters: tuple[Parameters, ...]  # for each kernel
    blend: Blend | None = None  # at T=1

    @property
    def efficiency(self) -> float:
        """Roughly the share of an independent draw that one step is worth."""
        by_parameter = self.weights @ self.squared_jumps / INDEPENDENT_JUMP + LEAST_EFFICIENCY
        return float(1 / np.mean(1 / by_parameter))

    @cached_property
    def proposal(self) -> Blend:
        """The density of the independent draws."""
        mixture = stack([self.mixture.evened(POLICY.even_share)])
        return replace(self.blend, mixture=mixture) if self.blend else Blend.of(mixture)


@dataclass(frozen=True)
class Tier:
    """Rungs that step together: the cold copies, whose tuning has one row, or the hot rungs."""

    betas: Floats  # (rungs,)
    mixture: Mixture
    blend: Blend | None
    archive: Floats
    scales: Floats
    thresholds: Floats  # cumulative weights of the kernels
    parameters: tuple[Parameters, ...]

    @staticmethod
    def of(rungs: Sequence[Rung], copies: int) -> Tier:
        totals = np.cumsum([rung.weights for rung in rungs], axis=1)
        by_kernel = zip(*(rung.parameters for rung in rungs), strict=True)
        return Tier(
            np.repeat([rung.beta for rung in rungs], copies),
            stack([rung.mixture.evened(POLICY.even_share) for rung in rungs]),
            rungs[0].blend and rungs[0].proposal,
            np.array([rung.archive for rung in rungs]),
            np.array([rung.scales for rung in rungs]),
            totals / totals[:, -1:],
            tuple(
                {name: np.array([p[name] for p in rows]) for name in rows[0]} for rows in by_kernel
            ),
        )

    def kernels_at(self, turn: int) -> Ints:
        """Each rung's kernel. Evenly spread rather than random, so short rounds get the mix too."""
        level = (turn * GOLDEN + (np.arange(len(self.betas)) + 0.5) / len(self.betas)) % 1
        return np.asarray((self.thresholds[:, :-1] <= level[:, None]).sum(axis=1))


@dataclass(frozen=True)
class Tuning:
    cold: Rung  # at T=1, once the SMC is over
    copies: int  # of the cold rung
    steps: int  # in the round
    hot: tuple[Rung, ...] = ()
    hot_every: int = 1  # cold steps for each step of the hot rungs
    swap_every: int = 1
    log_boost: Floats | None = None  # (walkers,), added to the cold log acceptance ratio
    symmetry: Symmetry | None = None
    reach: float = np.inf  # proposals with a latent value beyond this are refused

    def reaching_past(self, latent: Floats) -> Tuning:
        """With a `reach` well beyond these points. Much further out, honest models overflow."""
        return replace(self, reach=max(LEAST_REACH, 1.5 * float(np.abs(latent).max()) + 1))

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
        return Tier.of([self.cold], self.copies)

    @cached_property
    def hot_tier(self) -> Tier:
        return Tier.of(self.hot, 1)

    def hot_steps(self, first_step: int, steps: int) -> int:
        """How many of these steps move the hot rungs too."""
        first = first_step + -first_step % self.hot_every
        return len(range(first, first_step + steps, self.hot_every)) if self.hot else 0
