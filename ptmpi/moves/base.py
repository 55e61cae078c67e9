"""What a move is given and what it returns. A move proposes; it never accepts or evaluates."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.density import Mixture
from ptmpi.noise import Noise
from ptmpi.space import Space


@dataclass(frozen=True)
class Cells:
    """The walkers of the rungs that make one move at this step, with those rungs' tuning.

    Tuning has a leading axis of one where the rungs share it, as the T=1 copies do.
    """

    space: Space
    step: int
    latent: Floats  # (rungs, walkers, dim)
    points: Floats  # the same, in the user's parameters
    betas: Floats  # (rungs,)
    knobs: Floats  # (rungs or 1, knobs): this move's own settings
    mixture: Mixture  # a stack
    all_dof: Floats  # the mixtures' degrees of freedom, for these rungs on every rank
    archive: Floats  # (rungs or 1, n, dim): past points, frozen for the round
    own: slice  # the walkers that count; the rest only fill this rank's tiles

    def from_archive(self, index: Ints) -> Floats:
        """One archived point for each cell."""
        return np.asarray(self.archive[np.arange(len(self.archive))[:, None], index])

    def distinct_from_archive(self, noise: Noise, count: int) -> list[Floats]:
        """`count` different archived points for each cell, in an order that favours none."""
        size = self.archive.shape[1]
        chosen: list[Ints] = []
        for taken in range(count):
            index = noise.integers(size - taken)
            for earlier in np.sort(chosen, axis=0):
                index += index >= earlier
            chosen.append(index)
        return [self.from_archive(index) for index in chosen]


@dataclass(frozen=True)
class Proposal:
    latent: Floats  # (rungs, walkers, dim), with angles wrapped
    # log q(old | new) - log q(new | old); -inf refuses the proposal without a likelihood call
    log_ratio: Floats | float = 0.0
    option: Ints | int = 0  # which of the move's variants each cell took, for `adapt`
    # For independent draws only, the log proposal density of the old and the new points
    log_densities: tuple[Floats, Floats] | None = None


@dataclass(frozen=True)
class Score:
    """How one move fared on one rung since it was last adapted. Each array is (options,)."""

    tries: Floats
    accepted: Floats
    travel: Floats  # summed squared jumps, in widths of the posterior, averaged over parameters


class Move:
    """A proposal. It holds no state: what it learns lives in its knobs, one row for each rung."""

    name: str
    least_share: ClassVar[float] = 0.03  # of the steps, when shares are learned

    is_local: ClassVar[bool] = True  # it starts from the walker, so it can leave what is known
    is_for_cold_only: ClassVar[bool] = False

    def options(self, dim: int) -> int:
        return 1

    def first_knobs(self, dim: int) -> Floats:
        return np.ones(1)

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        raise NotImplementedError

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        """New knobs for one rung, between rounds. `archive` is (n, dim)."""
        return knobs


def rescale(scale: Floats, tries: Floats, accepted: Floats, target: float, most: float) -> Floats:
    """Move jump sizes towards a target acceptance rate, by less when there were few tries."""
    rate = (accepted + 10 * target) / (tries + 10)
    factor = np.clip(np.sqrt(rate / target * (1 - target) / (1 - rate)), 0.25, 3)
    return np.asarray(np.clip(scale * factor, 1e-15, most))
