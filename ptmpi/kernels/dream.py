"""DREAM(ZS): a difference of archived points, applied to a random subspace (Vrugt et al. 2009)."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale, reshare
from ptmpi.rng import TileRandom
from ptmpi.space import Space

CROSSOVER = np.array([0, 1 / 3, 2 / 3, 1])  # each parameter's chance to move; one always does
RATES = len(CROSSOVER)
BEST_SCALE = 2.38  # over sqrt(2 dim), times a difference, is the best step on a Gaussian
LEAP_RATE = 0.1  # of taking the whole difference, which carries a walker from mode to mode


class Dream(Kernel):
    name = "dream"
    least_weight = 0.02

    def options(self, dim: int) -> int:
        return RATES + 1  # the last is the leap

    def init(self, dim: int) -> Parameters:
        return {"share": np.ones(RATES), "size": np.ones(RATES)}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space = context.space
        rate = random.choice(context.parameters["share"][..., None])
        lots = random.uniform(space.dim)
        moving = lots <= np.maximum(CROSSOVER[rate], lots.min(axis=-1))[..., None]
        size = context.chosen("size", rate) * BEST_SCALE / np.sqrt(2 * moving.sum(axis=-1))
        leaps = random.uniform() < LEAP_RATE
        # Random sizes keep the chain off a lattice, and reach across scales.
        size = np.where(leaps, 1, size * np.exp(0.5 * random.normal()))
        first, second = context.from_archive(random, 2)
        jump = size[..., None] * moving * space.wrap(first - second)
        return Proposal(space.wrap(context.latent + jump), option=np.where(leaps, RATES, rate))

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        size = rescale(old["size"], score, target=0.25, most=2)
        return {"share": reshare(old["share"], score), "size": size}
