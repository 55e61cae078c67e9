"""Differential evolution between modes: add the difference of two components' means.

Where the modes are combinations of separate choices, as with aliases of several periods, the same
difference leads from many modes to many others, known or not.
"""

import numpy as np

from ptmpi.kernels.base import Context, Kernel, Proposal
from ptmpi.rng import TileRandom


class ModeDifference(Kernel):
    name = "mode-difference"
    least_weight = 0.015

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        means, weights = context.mixture.means, context.mixture.weights[..., None]
        rung = np.arange(len(means))[:, None]
        first, second = random.choice(weights), random.choice(weights)
        latent = context.space.wrap(context.latent + means[rung, first] - means[rung, second])
        return Proposal(latent, np.where(first == second, -np.inf, 0))
