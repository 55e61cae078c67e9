"""A Metropolis-adjusted Langevin step, preconditioned by a component of the rung's mixture.

The noise is that of the Crank-Nicolson form (Cotter et al. 2013): any size of step is accepted on
a Gaussian of the component's shape, whatever its mean, and the largest is an independent draw.
The drift is truncated (Roberts and Tweedie 1996), lest a steep slope throw the walker too far.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

BEST_RATE = 0.57  # of acceptance, in many dimensions (Roberts and Rosenthal 1998)
LONGEST_DRIFT = 3.0  # times the usual length of the noise
SIZE_SCATTER = 0.5  # in its log, so that some steps suit the narrow parts of the posterior


class Langevin(Kernel):
    name = "langevin"

    def init(self, dim: int) -> Parameters:
        return {"size": np.array([0.7])}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        mixture, space = context.mixture, context.space

        def log_shares(latent: Floats) -> Floats:
            terms = mixture.log_terms(mixture.squared_radii(latent, space))
            return terms - log_sum_exp(terms, axis=1)[:, None]

        old_shares = log_shares(context.latent)
        home = random.choice(np.exp(old_shares))
        size = context.parameters["size"] * np.exp(SIZE_SCATTER * random.normal())
        angle = np.minimum(size, np.pi / 2)[..., None]

        def drift(latent: Floats, gradient: Floats) -> Floats:
            """In units of the noise."""
            slope = context.betas[:, None, None] * gradient + space.prior_gradient(latent)
            whole = np.tan(angle / 2) * mixture.product(slope, mixture.roots.mT, home)
            length = np.sqrt(np.square(whole).mean(axis=-1, keepdims=True))
            return np.asarray(whole / np.maximum(length / LONGEST_DRIFT, 1))

        noise = random.normal(space.dim)
        velocity = noise + drift(context.latent, context.gradient)
        jump = mixture.product(np.sin(angle) * velocity, mixture.roots, home)
        latent = space.wrap(context.latent + jump)
        odds = np.take_along_axis(log_shares(latent), home[:, None], axis=1)
        odds -= np.take_along_axis(old_shares, home[:, None], axis=1)
        log_ratio = odds[:, 0] + np.square(noise).sum(axis=-1) / 2

        def log_reverse(gradient: Floats) -> Floats:
            return np.asarray(-np.square(velocity + drift(latent, gradient)).sum(axis=-1) / 2)

        inside = space.within_a_turn(jump)
        return Proposal(latent, np.where(inside, log_ratio, -np.inf), log_reverse=log_reverse)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"size": rescale(old["size"], score, BEST_RATE, most=2)}
