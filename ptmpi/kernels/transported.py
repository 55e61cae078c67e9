"""A random walk in a transport map's normal scores (Parno and Marzouk 2018).

A step in one score carries all that parameter's descendants with it, so it runs along a funnel or
a curved ridge. A Crank-Nicolson step in all the scores serves where the map is only roughly right.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space

RETRACE = 1e-3  # in scores and in widths: how closely the map must undo itself


class Transported(Kernel):
    name = "transport"
    least_weight = 0.015
    needs_blend = True

    def options(self, dim: int) -> int:
        return 2  # one score, and all of them

    def init(self, dim: int) -> Parameters:
        return {"size": np.array([1.5, 0.5])}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        if not (context.blend and context.blend.maps):
            return Proposal(context.latent, -np.inf)
        space, transport = context.space, context.blend.maps[0]
        old, old_jacobian = transport.to_scores(context.latent, space)
        option, normal = random.integers(2), random.normal(space.dim)
        size = (context.chosen("size", option) * np.exp(0.5 * random.normal()))[..., None]
        single = np.arange(space.dim) == random.choice(transport.emphasis[None, :, None])[..., None]
        angle = np.minimum(size, 1.5)  # just short of a right angle, which is an independent draw
        new = np.where(
            option[..., None],
            np.cos(angle) * old + np.sin(angle) * normal,
            old + single * size * normal,
        )
        latent, inside = transport.to_latent(new, space)
        again, new_jacobian = transport.to_scores(latent, space)
        # Far out in a prior's tail the quantiles are too coarse to retrace a step.
        back = transport.to_latent(old, space)[0]
        inside &= (np.abs(again - new) < RETRACE).all(axis=-1)
        error = np.abs(space.wrap(back - context.latent))
        inside &= (error < RETRACE * transport.frame.width).all(axis=-1)
        log_ratio = old_jacobian - new_jacobian + option * (new**2 - old**2).sum(axis=-1) / 2
        return Proposal(latent, np.where(inside, log_ratio, -np.inf), option)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"size": rescale(old["size"], score, target=0.35, most=2)}
