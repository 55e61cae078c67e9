"""Differential evolution (ter Braak 2006): add a difference of two archived points."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.moves.dream import LEAP_RATE
from ptmpi.noise import Noise
from ptmpi.space import Space

BLUR = 1e-3  # of each part of a jump, so that the chain can leave the archive's span


class Differential(Move):
    """Moves one group of columns at a time, or all columns. Knobs: each group's jump size."""

    def __init__(self, groups: tuple[Ints, ...] = ()) -> None:
        self.groups = groups
        self.name = "groups" if groups else "de"
        self.count = len(groups) or 1

    def options(self, dim: int) -> int:
        return self.count + 1  # the last is the leap

    def first_knobs(self, dim: int) -> Floats:
        return np.ones(self.count)

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space = cells.space
        members = np.full((self.count, space.dim), not self.groups)
        for row, columns in zip(members, self.groups, strict=False):
            row[columns] = True
        sizes = cells.knobs * 2.38 / np.sqrt(2 * members.sum(axis=1))
        group, leaps = noise.integers(self.count), noise.uniform() < LEAP_RATE
        size = sizes[np.arange(len(sizes))[:, None], group] * np.exp(0.25 * noise.normal())
        size = np.where(leaps, 1, size)[..., None] * (1 + BLUR * noise.normal(space.dim))
        first, second = cells.distinct_from_archive(noise, 2)
        jump = size * members[group] * space.wrap(first - second)
        return Proposal(space.wrap(cells.latent + jump), option=np.where(leaps, self.count, group))

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        return rescale(knobs, score.tries[:-1], score.accepted[:-1], target=0.25, most=2)
