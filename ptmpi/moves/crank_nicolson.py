"""A local step that leaves the rung's mixture invariant, so its size does not fall with `dim`."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.mixture.density import log_sum_exp
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.noise import Noise
from ptmpi.space import Space

HOP_RATE = 0.15  # of landing in a component drawn afresh


class CrankNicolson(Move):
    name = "mixture-local"

    def options(self, dim: int) -> int:
        return 2  # staying and hopping

    def first_knobs(self, dim: int) -> Floats:
        return np.array([0.5])

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        mixture, space = cells.mixture, cells.space
        whitened = mixture.whiten(cells.latent, space)
        radii = np.einsum("...i,...i->...", whitened, whitened)
        terms = mixture.log_terms(radii)
        old = log_sum_exp(terms, axis=1)
        home = noise.choice(np.exp(terms - old[:, None]))
        cell = np.arange(len(home))[:, None], home, np.arange(home.shape[1])

        # A Student-t is a Gaussian of random variance, drawn here given the current point.
        variance = (mixture.dof[:, None] + radii[cell]) / noise.chi_squared(
            cells.all_dof + space.dim
        )
        size = np.minimum(cells.knobs * np.exp(0.5 * noise.normal()), 0.95)
        moved = np.sqrt(1 - size**2)[..., None] * whitened[cell]
        moved += (size * np.sqrt(variance))[..., None] * noise.normal(space.dim)

        hops = noise.uniform() < HOP_RATE
        landing = np.where(hops, noise.choice(mixture.weights[..., None]), home)
        latent, inside = mixture.place(moved, landing, space)
        log_ratio = np.where(inside, old - mixture.log_density(latent, space), -np.inf)
        return Proposal(latent, log_ratio, hops.astype(np.int64))

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        return rescale(knobs, score.tries[:1], score.accepted[:1], target=0.35, most=0.7)
