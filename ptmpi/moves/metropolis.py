"""Metropolis: a normal jump in one parameter, whose size that parameter tunes for itself."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.noise import Noise
from ptmpi.space import Space

BEST_RATE = 0.44  # of acceptance, in one dimension


class Metropolis(Move):
    """Knobs: each parameter's jump size, in widths, and then those widths."""

    name = "metropolis"

    def options(self, dim: int) -> int:
        return dim

    def first_knobs(self, dim: int) -> Floats:
        return np.ones(2 * dim)

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space = cells.space
        sizes, widths = np.split(cells.knobs, 2, axis=1)
        chosen = noise.integers(space.dim)
        moving = np.arange(space.dim) == chosen[..., None]
        jump = moving * (sizes * widths)[:, None] * noise.normal(1)
        return Proposal(space.wrap(cells.latent + jump), option=chosen)

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        sizes, widths = np.split(knobs, 2)
        spread = archive.std(axis=0)
        sizes = rescale(sizes, score.tries, score.accepted, BEST_RATE, most=100)
        return np.concatenate([sizes, np.where(spread > 0, spread, widths)])
