"""Metropolis: a normal jump in one parameter, whose size that parameter tunes for itself."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space

BEST_RATE = 0.44  # of acceptance, in one dimension


class Metropolis(Kernel):
    name = "metropolis"

    def options(self, dim: int) -> int:
        return dim

    def init(self, dim: int) -> Parameters:
        return {"size": np.ones(dim), "width": np.ones(dim)}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space = context.space
        sizes = context.parameters["size"] * context.parameters["width"]
        chosen = random.integers(space.dim)
        moving = np.arange(space.dim) == chosen[..., None]
        jump = moving * sizes[:, None] * random.normal(1)
        return Proposal(space.wrap(context.latent + jump), option=chosen)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        spread, size = draws.std(axis=0), rescale(old["size"], score, BEST_RATE, most=100)
        return {"size": size, "width": np.where(spread > 0, spread, old["width"])}
