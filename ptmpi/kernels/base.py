"""What a kernel is given and what it returns. A kernel proposes; it never evaluates or accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.blend import Blend
from ptmpi.density.mixture import Mixture
from ptmpi.rng import TileRandom
from ptmpi.space import Space

Parameters = dict[str, Floats]  # what a kernel has learnt on one rung, by name
PRIOR_TRIES = 10  # at the target rate, which damp the response to a few real ones
SIZE_CHANGE = (0.25, 3)  # the least and greatest factor in one round


@dataclass(frozen=True)
class Context:
    """The walkers of the rungs that take one kernel at this step, with those rungs' tuning.

    Tuning has a leading axis of rungs, or of one where they share it, as the T=1 copies do.
    """

    space: Space
    step: int
    latent: Floats  # (rungs, walkers, dim)
    points: Floats  # the same, in the user's parameters
    gradient: Floats  # of the log-likelihood at `latent`; (rungs, walkers, 0) if the model has none
    betas: Floats  # (rungs,)
    parameters: Parameters
    mixture: Mixture
    blend: Blend | None  # all the fitted densities, which only T=1 has
    archive: Floats  # (rungs or 1, n, dim): past points, frozen for the round
    own: slice  # this rank's walkers; the rest only fill its tiles

    def chosen(self, name: str, index: Ints) -> Floats:
        """Each walker's entry, by its `index`, of the parameter `name`."""
        table = self.parameters[name]
        return np.asarray(table[np.arange(len(table))[:, None], index])

    def from_archive(self, random: TileRandom, count: int) -> list[Floats]:
        """`count` different archived points for each walker, in an order that favours none."""
        rungs, size, _ = self.archive.shape
        chosen: list[Ints] = []
        for taken in range(count):
            index = random.integers(size - taken)
            for earlier in np.sort(chosen, axis=0):
                index += index >= earlier
            chosen.append(index)
        return [self.archive[np.arange(rungs)[:, None], index] for index in chosen]


@dataclass(frozen=True)
class Proposal:
    latent: Floats  # (rungs, walkers, dim), with angles wrapped
    # log q(old | new) - log q(new | old); -inf refuses the proposal without a likelihood call
    log_ratio: Floats | float = 0.0
    option: Ints | int = 0  # which of the kernel's variants each walker took, for `adapt`
    # For independent draws only, the log proposal density of the old and the new points
    log_densities: Floats | None = None
    # The rest of `log_ratio`, from the gradient at the new points, once they have been evaluated
    log_reverse: Callable[[Floats], Floats] | None = None


@dataclass(frozen=True)
class Score:
    """How one kernel fared on one rung in a round. Each array is (options,)."""

    tries: Floats
    accepted: Floats
    squared_jumps: Floats  # summed, in widths of the posterior, and averaged over parameters


class Kernel:
    """A proposal. It holds no state: what it learns is in its `Parameters`, one set for each rung.

    Only `propose` is required. docs/moves.md says how to add one.
    """

    name: str = "kernel"  # in results
    least_weight: ClassVar[float] = 0.03  # its share of the steps, when the shares are learnt
    is_local: ClassVar[bool] = True  # false for independent draws, which give `log_densities`

    def options(self, dim: int) -> int:
        """The number of its variants, which are scored apart."""
        return 1

    def init(self, dim: int) -> Parameters:
        """Its parameters on one rung, before anything is learnt."""
        return {}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        """A point for every walker of the context, with all its randomness from `random`."""
        raise NotImplementedError

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        """New parameters for one rung, between rounds. `draws` is its archive, (n, dim)."""
        return old


def reshare(share: Floats, score: Score) -> Floats:
    """Move the first options' shares halfway to their relative gains. A floor keeps each in use."""
    gain = (score.squared_jumps / np.maximum(score.tries, 1))[: len(share)]
    return np.asarray((share + 0.4 + 0.6 * gain / gain.mean()) / 2) if gain.any() else share


def rescale(size: Floats, score: Score, target: float, most: float) -> Floats:
    """Move the first options' step sizes towards an acceptance rate, by less after few tries."""
    tries, accepted = score.tries[: len(size)], score.accepted[: len(size)]
    rate = (accepted + PRIOR_TRIES * target) / (tries + PRIOR_TRIES)
    factor = np.clip(np.sqrt(rate / target * (1 - target) / (1 - rate)), *SIZE_CHANGE)
    return np.asarray(np.clip(size * factor, 1e-15, most))
