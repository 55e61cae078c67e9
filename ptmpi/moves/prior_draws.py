"""Fresh values from the prior, which owe nothing to where the walkers have been."""

import numpy as np

from ptmpi.arrays import Bools
from ptmpi.moves.base import Cells, Move, Proposal
from ptmpi.noise import Noise


def _redraw(cells: Cells, noise: Noise, moving: Bools | bool) -> Proposal:
    space = cells.space
    fresh = space.from_noise(noise.normal(space.dim), noise.uniform(space.dim))
    latent = np.where(moving, fresh, cells.latent)
    return Proposal(latent, space.log_prior(cells.latent) - space.log_prior(latent))


class RedrawOne(Move):
    """One parameter anew: the way to another alias of a period or a thickness."""

    name = "redraw"
    least_share = 0.015

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        dim = cells.space.dim
        return _redraw(cells, noise, np.arange(dim) == noise.integers(dim, 1))


class RedrawAll(Move):
    """Exact draws for the rung at beta = 0."""

    name = "prior"
    least_share = 0.0

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        return _redraw(cells, noise, True)
