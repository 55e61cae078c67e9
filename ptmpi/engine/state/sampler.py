"""What every rank knows for the whole run: the model, the settings and the sizes they imply."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.engine.state.settings import MOST_PARAMETERS, Settings
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.moves.menu import Menu, build_menu
from ptmpi.space import Space

DEFAULT_WALKERS = 64
ROUND_VALUES = 600_000  # latent values at T=1 in the longest round, which bounds memory
SHORTEST_ROUND = 8
MOST_AUTOMATIC_RUNGS = 128


@dataclass(frozen=True)
class Sampler:
    model: Model
    settings: Settings

    def __post_init__(self) -> None:
        if self.model.dim > MOST_PARAMETERS:
            raise InputError(
                f"the model has {self.model.dim} free parameters; the limit is {MOST_PARAMETERS}"
            )

    @property
    def space(self) -> Space:
        return self.model.space

    @cached_property
    def menu(self) -> Menu:
        return build_menu(self.settings.moves, self.model)

    @cached_property
    def options(self) -> int:
        return max(move.options(self.model.dim) for move in self.menu.moves)

    @property
    def walkers(self) -> int:
        return self.settings.walkers or DEFAULT_WALKERS

    @cached_property
    def population(self) -> Ints:
        """Each walker's population. Populations share their tuning, but never a state."""
        return np.arange(self.walkers) * (4 if self.walkers >= 8 else 2) // self.walkers

    @property
    def half(self) -> Bools:
        return np.asarray(self.population % 2 == 0)

    @property
    def first_copies(self) -> int:
        """Copies of the coldest rung, enough for their walkers to outline a covariance."""
        return -(-int(np.clip(12 * self.model.dim, 256, 4096)) // self.walkers)

    @property
    def archive_size(self) -> int:
        return 512

    @property
    def pool_rows(self) -> int:
        """How many draws of each walker are held for fitting."""
        return max(2, int(np.clip(4 * self.model.dim**2, 16_000, 60_000)) // self.walkers)

    def tidy(self, latent: Floats) -> Floats:
        """Wrap angles and sort interchangeable components, for (n, dim) points."""
        return self.model.relabel(self.space.wrap(latent))

    def longest_round(self, rungs: int) -> int:
        return max(SHORTEST_ROUND, ROUND_VALUES // (rungs * self.walkers * (self.model.dim + 2)))

    def memory_needed(self) -> int:
        """A rough bound, in bytes, for rank 0."""
        dim, rungs = (
            self.model.dim,
            self.settings.rungs or min(MOST_AUTOMATIC_RUNGS, 10 + self.model.dim),
        )
        cells = (rungs + self.first_copies) * self.walkers
        traces = max(ROUND_VALUES, SHORTEST_ROUND * cells * (dim + 2))
        return 8 * (12 * traces + 12 * rungs * dim**2 + 8 * self.pool_rows * self.walkers * dim)
