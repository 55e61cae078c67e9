"""Differential evolution in the priors' quantiles.

Where only a sum of uniform parameters is measured, the ridge is straight in their quantiles but
bends towards each bound in latent space. This move runs along it, however thin it is.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.rng import TileRandom

EDGE = 1e-7  # nearer than this to 0 or 1, quantiles are too coarse to retrace a jump


class QuantileDifference(Kernel):
    name = "quantile"
    least_weight = 0.015

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space, (first, second) = context.space, context.from_archive(random, 2)
        size = np.exp(-3 * random.uniform(1) ** 2)  # from 0.05 to 1, and mostly near 1
        old = ndtr(context.latent)
        new = old + size * (ndtr(first) - ndtr(second))
        usable = np.maximum(np.abs(old - 0.5), np.abs(new - 0.5)) < 0.5 - EDGE
        turned = space.wrap(context.latent + size * space.wrap(first - second))
        latent = np.where(space.periodic, turned, ndtri(np.where(usable, new, 0.5)))
        log_ratio = space.log_prior(context.latent) - space.log_prior(latent)
        return Proposal(
            latent, np.where((usable | space.periodic).all(axis=-1), log_ratio, -np.inf)
        )
