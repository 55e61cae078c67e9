"""A move across scales: shift one parameter, and widen or narrow those whose spread it sets.

Noise levels, amplitudes and hierarchical scales all make funnels. This move slides along one, and
so leads walkers into a neck that no fitted density has seen yet.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.noise import Noise
from ptmpi.space import Space

DRIVERS = 3


class Dilation(Move):
    """Knobs: for each driving parameter its share, jump size, index and width; then the centre;
    then for each driver the growth of every parameter's log spread with it."""

    name = "dilation"
    least_share = 0.015

    def options(self, dim: int) -> int:
        return DRIVERS

    def first_knobs(self, dim: int) -> Floats:
        drivers = np.outer([1, 1, 0, 1], np.ones(DRIVERS))
        return np.concatenate([drivers.ravel(), np.zeros((1 + DRIVERS) * dim)])

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space, rung = cells.space, np.arange(len(cells.knobs))[:, None]
        shares, sizes, drivers, widths = np.split(cells.knobs[:, : 4 * DRIVERS], 4, axis=1)
        shapes = cells.knobs[:, 4 * DRIVERS :].reshape(len(rung), -1, space.dim)
        centre, slopes = shapes[:, :1], shapes[:, 1:]
        chosen = noise.choice(shares[..., None])
        shift = ((sizes * widths)[rung, chosen] * noise.normal())[..., None]
        growth = np.clip(shift * slopes[rung, chosen], -30, 30)
        driving = np.arange(space.dim) == drivers[rung, chosen, None]
        latent = cells.latent + (cells.latent - centre) * np.expm1(growth) + shift * driving
        return Proposal(space.wrap(latent), growth.sum(axis=-1), chosen)

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        archive = archive[:1500]
        centre = np.median(archive, axis=0)
        offsets = np.abs(archive - centre)
        spreads = np.log(offsets + 0.02 * np.median(offsets, axis=0) + 1e-100)
        spreads -= spreads.mean(axis=0)
        widths = archive.std(axis=0) + 1e-100
        slopes = ((archive - archive.mean(axis=0)) / widths).T @ spreads / len(archive)
        noise = spreads.var(axis=0) / len(archive)
        # A true driver shows in many parameters at once, so its faint slopes are kept as well.
        np.fill_diagonal(slopes, 0)
        bar = np.where((slopes**2 / (noise + 1e-300)).mean(axis=1, keepdims=True) > 6, 1, 16)
        slopes[slopes**2 < bar * noise] = 0
        slopes[:, space.periodic] = 0  # a circle cannot be scaled
        strength = np.square(slopes).sum(axis=1)
        drivers = np.resize(np.argsort(-strength), DRIVERS)
        sizes = rescale(knobs[DRIVERS : 2 * DRIVERS], score.tries, score.accepted, 0.4, most=3)
        slopes = slopes[drivers] / widths[drivers, None]
        shares = strength[drivers] + 1e-3
        return np.concatenate([shares, sizes, drivers, widths[drivers], centre, slopes.ravel()])
