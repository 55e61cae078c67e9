"""Proposals from the prior, for one parameter or for all."""

import numpy as np

from ptmpi.arrays import Bools
from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.rng import TileRandom


def _redraw(context: Context, random: TileRandom, moving: Bools | bool) -> Proposal:
    space = context.space
    fresh = space.from_noise(random.normal(space.dim), random.uniform(space.dim))
    latent = np.where(moving, fresh, context.latent)
    return Proposal(latent, space.log_prior(context.latent) - space.log_prior(latent))


class RedrawOne(Kernel):
    """Redraws one parameter, which can reach another alias of a period or a thickness."""

    name = "redraw"
    least_weight = 0.015

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        dim = context.space.dim
        return _redraw(context, random, np.arange(dim) == random.integers(dim, 1))


class RedrawAll(Kernel):
    """Exact draws for the rung at beta = 0."""

    name = "prior"
    least_weight = 0.0

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        return _redraw(context, random, True)
