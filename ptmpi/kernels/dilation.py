"""A move across scales: shift one parameter, and widen or narrow those whose spread it sets.

Noise levels, amplitudes and hierarchical scales all make funnels. This move slides along one, and
so leads walkers into a neck that no fitted density has seen yet.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space

DRIVERS = 3  # parameters that are shifted: those that set the others' spreads most strongly
LARGEST_GROWTH = 30  # in the log of a spread, which keeps it finite
# Chi-squared: the mean over its slopes that marks a true driver, and what one slope must reach
# under such a driver and under any other.
CLEAR_DRIVER, FAINT_SLOPE, CLEAR_SLOPE = 6, 1, 16


class Dilation(Kernel):
    name = "dilation"
    least_weight = 0.015

    def options(self, dim: int) -> int:
        return DRIVERS

    def init(self, dim: int) -> Parameters:
        of_drivers = dict.fromkeys(("share", "size", "width", "column"), np.ones(DRIVERS))
        # `slopes` is the growth of every parameter's log spread with each driving parameter.
        return {**of_drivers, "centre": np.zeros(dim), "slopes": np.zeros((DRIVERS, dim))}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space, centre = context.space, context.parameters["centre"][:, None]
        chosen = random.choice(context.parameters["share"][..., None])
        size = context.chosen("size", chosen) * context.chosen("width", chosen)
        shift = (size * random.normal())[..., None]
        growth = np.clip(shift * context.chosen("slopes", chosen), -LARGEST_GROWTH, LARGEST_GROWTH)
        driving = np.arange(space.dim) == context.chosen("column", chosen)[..., None]
        latent = context.latent + (context.latent - centre) * np.expm1(growth) + shift * driving
        return Proposal(space.wrap(latent), growth.sum(axis=-1), chosen)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        centre = np.median(draws, axis=0)
        offsets = np.abs(draws - centre)
        spreads = np.log(offsets + 0.02 * np.median(offsets, axis=0) + 1e-100)
        spreads -= spreads.mean(axis=0)
        widths = draws.std(axis=0) + 1e-100
        slopes = ((draws - draws.mean(axis=0)) / widths).T @ spreads / len(draws)
        noise = spreads.var(axis=0) / len(draws)
        # A true driver shows in many parameters at once, so its faint slopes are kept as well.
        np.fill_diagonal(slopes, 0)
        is_clear = (slopes**2 / (noise + 1e-300)).mean(axis=1, keepdims=True) > CLEAR_DRIVER
        slopes[slopes**2 < np.where(is_clear, FAINT_SLOPE, CLEAR_SLOPE) * noise] = 0
        slopes[:, space.periodic] = 0  # a circle cannot be scaled
        strength = np.square(slopes).sum(axis=1)
        drivers = np.resize(np.argsort(-strength), DRIVERS)
        return {
            "share": strength[drivers] + 1e-3,
            "size": rescale(old["size"], score, target=0.4, most=3),
            "width": widths[drivers],
            "column": 1.0 * drivers,
            "centre": centre,
            "slopes": slopes[drivers] / widths[drivers, None],
        }
