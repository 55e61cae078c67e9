"""A preconditioned Crank-Nicolson step (Cotter et al. 2013) within the rung's mixture.

It leaves the mixture invariant, so its size does not fall with the number of parameters.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

HOP_RATE = 0.15  # of landing in a component drawn afresh


class CrankNicolson(Kernel):
    name = "mixture-local"

    def options(self, dim: int) -> int:
        return 2  # staying and hopping

    def init(self, dim: int) -> Parameters:
        return {"size": np.array([0.5])}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        mixture, space = context.mixture, context.space
        radii = mixture.squared_radii(context.latent, space)
        terms = mixture.log_terms(radii)
        old = log_sum_exp(terms, axis=1)
        home = random.choice(np.exp(terms - old[:, None]))
        radius = np.take_along_axis(radii, home[:, None], axis=1)[:, 0]

        # A Student-t is a Gaussian of random variance, drawn here given the current point.
        variance = (mixture.dof[:, None] + radius) / random.chi_squared(mixture.dof + space.dim)
        size = np.minimum(context.parameters["size"] * np.exp(0.5 * random.normal()), 0.95)
        moved = np.sqrt(1 - size**2)[..., None] * mixture.whiten_by(context.latent, home, space)
        moved += (size * np.sqrt(variance))[..., None] * random.normal(space.dim)

        hops = random.uniform() < HOP_RATE
        landing = np.where(hops, random.choice(mixture.weights[..., None]), home)
        latent, inside = mixture.place(moved, landing, space)
        log_ratio = np.where(inside, old - mixture.log_density(latent, space), -np.inf)
        return Proposal(latent, log_ratio, hops.astype(np.int64))

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"size": rescale(old["size"], score, target=0.35, most=0.7)}
