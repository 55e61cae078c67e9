"""Differential evolution (ter Braak 2006): add a difference of two archived points."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.kernels.dream import BEST_SCALE, LEAP_RATE
from ptmpi.rng import TileRandom
from ptmpi.space import Space

BLUR = 1e-3  # of each part of a jump, so that the chain can leave the archive's span


class Differential(Kernel):
    """Moves one group of columns at a time, or all columns."""

    def __init__(self, groups: tuple[Ints, ...] = ()) -> None:
        self.groups = groups
        self.name = "groups" if groups else "de"
        self.count = len(groups) or 1

    def options(self, dim: int) -> int:
        return self.count + 1  # the last is the leap

    def init(self, dim: int) -> Parameters:
        return {"size": np.ones(self.count)}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space = context.space
        members = np.full((self.count, space.dim), not self.groups)
        for row, columns in zip(members, self.groups, strict=False):
            row[columns] = True
        group, leaps = random.integers(self.count), random.uniform() < LEAP_RATE
        size = context.chosen("size", group) * BEST_SCALE / np.sqrt(2 * members.sum(axis=1))[group]
        size *= np.exp(0.25 * random.normal())
        size = np.where(leaps, 1, size)[..., None] * (1 + BLUR * random.normal(space.dim))
        first, second = context.from_archive(random, 2)
        jump = size * members[group] * space.wrap(first - second)
        return Proposal(
            space.wrap(context.latent + jump), option=np.where(leaps, self.count, group)
        )

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"size": rescale(old["size"], score, target=0.25, most=2)}
