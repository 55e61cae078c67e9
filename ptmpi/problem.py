"""What every rank knows for the whole run: the model, the settings and the sizes they imply."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.errors import InputError
from ptmpi.kernels.selection import KernelSet, choose_kernels
from ptmpi.model import Model
from ptmpi.policy import POLICY
from ptmpi.settings import MOST_PARAMETERS, Settings
from ptmpi.space import Space

ROUND_VALUES = 600_000  # latent values in the longest round, which bounds memory
SHORTEST_ROUND = 4  # steps
MOST_AUTOMATIC_RUNGS = 128
PARTICLES_PER_PARAMETER, MOST_PARTICLES = 12, 768
POOL_SIZES = (16_000, 40_000)  # enough for many components, and a bound on the time of a fit
DENSE_DIM = 110  # past which that fit takes too much memory
ARCHIVE_SIZE = 512  # points of each rung, from which difference kernels take their pairs


@dataclass(frozen=True)
class Problem:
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
    def kernel_set(self) -> KernelSet:
        return choose_kernels(self.settings.moves, self.model)

    @cached_property
    def options(self) -> int:
        """The most variants that any kernel has."""
        return max(kernel.options(self.model.dim) for kernel in self.kernel_set.kernels)

    @property
    def walkers(self) -> int:
        return self.settings.walkers or POLICY.walkers

    def copies_for(self, chains: float) -> int:
        """Copies of the coldest rung that give it at least so many chains."""
        return int(np.ceil(chains / self.walkers))

    @property
    def smc_copies(self) -> int:
        """Enough for the particles to outline a covariance."""
        wanted = PARTICLES_PER_PARAMETER * self.model.dim
        return self.copies_for(np.clip(wanted, POLICY.cold_chains, MOST_PARTICLES))

    @property
    def pool_size(self) -> int:
        """Points that are held for fitting."""
        return int(np.clip(4 * self.model.dim**2, *POOL_SIZES))

    @property
    def dense_points(self) -> int:
        """Those from whose values a dense covariance is fitted, or none if they are too many."""
        dim = self.model.dim
        return int(1.5 * dim * (dim + 10)) * (dim <= DENSE_DIM)

    @property
    def quadratic_points(self) -> int:
        """Those to which a quadratic is fitted: about twice the fewest that could fix it."""
        dim = self.model.dim
        return 2 * (dim + 10) if self.model.has_gradient else self.dense_points * 2 // 3

    def longest_round(self, rungs: int) -> int:
        values = max(self.model.dim, len(self.model.blobs)) + 2
        return max(SHORTEST_ROUND, ROUND_VALUES // (rungs * self.walkers * values))

    def memory_needed(self) -> int:
        """An estimate, in bytes, of what rank 0 needs besides its libraries."""
        dim, walkers = self.model.dim, self.walkers
        rungs = self.settings.rungs or min(MOST_AUTOMATIC_RUNGS, 10 + dim)
        states = 6 * (rungs + self.smc_copies) * walkers * (2 * dim + 2)
        traces = 12 * max(ROUND_VALUES, SHORTEST_ROUND * self.smc_copies * walkers * (dim + 2))
        tuning = rungs * dim * (12 * dim + 2 * ARCHIVE_SIZE) + 8 * self.pool_size * dim
        return 8 * (states + traces + tuning + 4 * rungs**2 * walkers)  # the last is MBAR's
