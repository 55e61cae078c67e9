"""Redraw one block of parameters from its own fitted density: Metropolis within Gibbs.

The errors of many blocks add up in a whole independent draw, and here each counts alone.
"""

import numpy as np

from ptmpi.density.factors import Factors
from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.rng import TileRandom


class RedrawBlock(Kernel):
    name = "block"
    least_weight = 0.01

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        product, latent = context.blend and context.blend.marginals, context.latent.copy()
        if not isinstance(product, Factors):
            return Proposal(latent, -np.inf)
        chosen, log_ratio = random.integers(len(product.factors)), np.zeros(latent.shape[:-1])
        for index, factor in enumerate(product.factors):
            old, moves = latent.take(factor.columns, axis=-1), chosen == index
            new, inside = factor.sample(random, context.space)
            both = factor.log_density(np.concatenate([old, new], axis=1), context.space)
            ratio = np.where(inside, np.subtract(*np.split(both, 2, axis=1)), -np.inf)
            latent[..., factor.columns] = np.where(moves[..., None], new, old)
            log_ratio = np.where(moves, ratio, log_ratio)
        return Proposal(latent, log_ratio)
