"""Differential evolution in the priors' quantiles.

Where only a sum of uniform parameters is measured, the ridge is straight in their quantiles but
bends towards each bound in latent space. This move runs along it, however thin it is.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.moves.base import Cells, Move, Proposal
from ptmpi.noise import Noise

EDGE = 1e-7  # nearer than this to 0 or 1, quantiles are too coarse to retrace a jump


class QuantileDifference(Move):
    name = "quantile"
    least_share = 0.015

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space, (first, second) = cells.space, cells.distinct_from_archive(noise, 2)
        size = np.exp(-3 * noise.uniform(1) ** 2)
        old = ndtr(cells.latent)
        new = old + size * (ndtr(first) - ndtr(second))
        usable = np.maximum(np.abs(old - 0.5), np.abs(new - 0.5)) < 0.5 - EDGE
        turned = space.wrap(cells.latent + size * space.wrap(first - second))
        latent = np.where(space.periodic, turned, ndtri(np.where(usable, new, 0.5)))
        log_ratio = space.log_prior(cells.latent) - space.log_prior(latent)
        return Proposal(
            latent, np.where((usable | space.periodic).all(axis=-1), log_ratio, -np.inf)
        )
