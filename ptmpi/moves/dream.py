"""DREAM(ZS): a difference of archived points, applied to a random subspace (Vrugt et al. 2009)."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.noise import Noise
from ptmpi.space import Space

CROSSOVER = np.array([0, 1 / 3, 2 / 3, 1])  # each parameter's chance to move; one always does
RATES = len(CROSSOVER)
LEAP_RATE = 0.1  # of taking the whole difference, which carries a walker from mode to mode


class Dream(Move):
    """Knobs: the share of each crossover rate, then the jump size for each."""

    name = "dream"
    least_share = 0.02

    def options(self, dim: int) -> int:
        return RATES + 1  # the last is the leap

    def first_knobs(self, dim: int) -> Floats:
        return np.ones(2 * RATES)

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space = cells.space
        shares, sizes = np.split(cells.knobs, 2, axis=1)
        rate = noise.choice(shares[..., None])
        lots = noise.uniform(space.dim)
        moving = lots <= np.maximum(CROSSOVER[rate], lots.min(axis=-1))[..., None]
        size = sizes[np.arange(len(sizes))[:, None], rate] * 2.38 / np.sqrt(2 * moving.sum(axis=-1))
        leaps = noise.uniform() < LEAP_RATE
        # Random sizes keep the chain off a lattice, and reach across scales.
        size = np.where(leaps, 1, size * np.exp(0.5 * noise.normal()))
        first, second = cells.distinct_from_archive(noise, 2)
        jump = size[..., None] * moving * space.wrap(first - second)
        return Proposal(space.wrap(cells.latent + jump), option=np.where(leaps, RATES, rate))

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        shares, sizes = np.split(knobs, 2)
        tries, travel = score.tries[:RATES], score.travel[:RATES]
        if travel.any():
            gain = travel / np.maximum(tries, 1)
            shares = (shares + 0.4 + 0.6 * gain / gain.mean()) / 2
        return np.concatenate([shares, rescale(sizes, tries, score.accepted[:RATES], 0.25, most=2)])
