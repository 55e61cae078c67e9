"""The independence sampler (Tierney 1994). It crosses between modes, and gives the evidence."""

import numpy as np

from ptmpi.density.base import Density
from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.rng import TileRandom


class Independent(Kernel):
    """Draws from the rung's mixture or, at T=1, from the blend of all the fitted densities."""

    name = "mixture"
    least_weight = 0.15
    is_local = False

    def density(self, context: Context) -> Density:
        return context.blend or context.mixture

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        density, space = self.density(context), context.space
        latent, inside = density.sample(random, space)
        both = density.log_density(np.concatenate([context.latent, latent], axis=1), space)
        old, new = np.split(both, 2, axis=1)
        return Proposal(latent, np.where(inside, old - new, -np.inf), 0, np.array([old, new]))


class IndependentCopula(Independent):
    """Draws from the copula alone, where there is one."""

    name = "copula"

    def density(self, context: Context) -> Density:
        return (context.blend and context.blend.marginals) or context.mixture
