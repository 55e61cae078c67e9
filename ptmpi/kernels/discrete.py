"""A random walk on the values of discrete parameters.

Steps in the latent space mostly stay within a value's own cell, and seldom reach a value that its
prior makes rare. This one always changes the values, of a few parameters at once.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, reshare
from ptmpi.model.cells import Cells
from ptmpi.rng import TileRandom
from ptmpi.space import Space

MOVED = np.array([1, 2, 3])  # parameters; a constraint between some may need them to move together


class DiscreteWalk(Kernel):
    name = "discrete"
    least_weight = 0.05

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    def options(self, dim: int) -> int:
        return len(MOVED)

    def init(self, dim: int) -> Parameters:
        return {"share": np.ones(len(MOVED))}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        cells, space, size = self.cells, context.space, len(self.cells.edges)
        option = random.choice(context.parameters["share"][..., None])
        moving = random.uniform(size).argsort(axis=-1) < MOVED[option][..., None]
        # Log-uniform distances, either way round a circle of the values, which is symmetric.
        distance = (cells.counts ** random.uniform(size)).astype(np.int64)
        old, columns = cells.holding(context.latent), np.arange(size)
        new = (old + moving * distance * (2 * random.integers(2, size) - 1)) % cells.counts
        latent, fresh = context.latent.copy(), cells.within(new, random.uniform(size))
        latent[..., cells.discrete] = np.where(moving, fresh, latent[..., cells.discrete])
        log_ratio = np.log(cells.widths[columns, new] / cells.widths[columns, old]).sum(axis=-1)
        log_ratio += space.log_prior(context.latent) - space.log_prior(latent)
        return Proposal(latent, log_ratio, option)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"share": reshare(old["share"], score)}
