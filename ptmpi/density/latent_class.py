"""A latent class model (Lazarsfeld 1950), for posteriors with discrete parameters.

Each value of a discrete parameter owns an interval of the latent line, whose edges no Student-t can
follow. So within each of a mixture's components, the values get probabilities of their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, log_student, stack
from ptmpi.model import Model
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

GRID = 4096  # prior quantiles, among which the values' edges are found
MOST_INTERVALS = 64  # of one parameter; more values than this share them
MOST_CLASSES, PASSES = 32, 6


def _edges(model: Model) -> Floats:
    """The prior quantiles between the values, (discrete columns, intervals + 1), padded with 1."""
    quantiles = (np.arange(GRID) + 0.5) / GRID
    points = model.to_points(ndtri(quantiles)[:, None] * model.discrete)[:, model.discrete]
    steps = [np.flatnonzero(np.diff(column)) + 1 for column in points.T]
    found = [each[:: 1 + len(each) // MOST_INTERVALS] / GRID for each in steps]
    size = max(map(len, found))
    return np.array([np.concatenate([[0], each, np.ones(1 + size - len(each))]) for each in found])


@dataclass(frozen=True)
class LatentClasses:
    discrete: Bools  # (dim,)
    mixture: Mixture  # in which the discrete columns are independent, and stand at zero
    edges: Floats
    probabilities: Floats  # (classes, discrete columns, intervals)

    @staticmethod
    def fit(mixture: Mixture, sample: WeightedSample, model: Model) -> "LatentClasses":
        """By EM from a mixture's heaviest components, whose continuous parts stay as they are."""
        mixture = mixture.select(np.argsort(-mixture.weights)[:MOST_CLASSES])
        shares = mixture.responsibilities_at(sample.latent, model.space)
        discrete, edges = model.discrete, _edges(model)
        rows = [mixture.roots * ~discrete, np.tile(np.diag(1.0 * discrete), (mixture.size, 1, 1))]
        marginal = replace(
            mixture, means=mixture.means * ~discrete, roots=np.linalg.qr(np.hstack(rows))[1]
        )
        classes, prior = LatentClasses(discrete, marginal, edges, np.empty(0)), np.diff(edges)
        members = classes._intervals(sample.latent)[..., None] == np.arange(prior.shape[1])
        for _ in range(PASSES):
            weighted, counts = shares * sample.weights, sample.counts(shares)[:, None, None]
            masses = weighted.sum(axis=1) + 1e-300
            seen = np.tensordot(weighted / masses[:, None], members, 1)
            marginal = replace(marginal, weights=masses / masses.sum())
            classes = LatentClasses(
                discrete, marginal, edges, (counts * seen + prior) / (counts + 1)
            )
            terms = classes._log_terms(sample.latent, model.space)
            shares = np.exp(terms - log_sum_exp(terms))
        return replace(classes, mixture=marginal.evened(0.1))

    def evened(self, share: float) -> "LatentClasses":
        """`share` of the draws take one value from its prior, so that rare values are weighed."""
        share /= len(self.edges)
        return replace(
            self, probabilities=(1 - share) * self.probabilities + share * np.diff(self.edges)
        )

    @cached_property
    def _stack(self) -> Mixture:
        return stack([self.mixture])

    def _intervals(self, latent: Floats) -> Ints:
        quantiles = np.minimum(ndtr(latent[..., self.discrete]), 1 - 1e-16)
        return np.asarray((quantiles[..., None] >= self.edges[:, 1:-1]).sum(axis=-1))

    def _log_terms(self, latent: Floats, space: Space) -> Floats:
        """Each class's part of the density, (..., classes, n)."""
        mixture, intervals = self.mixture, self._intervals(latent)
        radii = mixture.squared_radii(latent * ~self.discrete, space)
        continuous = int((~self.discrete).sum())
        terms = mixture.log_heights[:, None] + log_student(radii, mixture.dof, continuous)
        ratios = np.log((self.probabilities + 1e-300) / (np.diff(self.edges) + 1e-300))
        own = np.moveaxis(ratios[:, np.arange(len(self.edges)), intervals].sum(axis=-1), 0, -2)
        log_prior = -(np.square(latent[..., self.discrete]) + np.log(2 * np.pi)).sum(axis=-1) / 2
        return np.asarray(terms + own + log_prior[..., None, :])

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return log_sum_exp(self._log_terms(latent, space), axis=-2)

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        mixture, columns = self._stack, np.arange(len(self.edges))
        chosen = random.choice(mixture.weights[..., None])
        stretch = np.sqrt(mixture.dof[:, None] / random.chi_squared(mixture.dof))
        latent, inside = mixture.place(random.normal(space.dim) * stretch[..., None], chosen, space)
        totals = np.cumsum(self.probabilities, axis=-1)[chosen]
        levels = random.uniform(len(columns), 1) * totals[..., -1:]
        interval = (levels > totals[..., :-1]).sum(axis=-1)
        low, high = self.edges[columns, interval], self.edges[columns, interval + 1]
        quantiles = low + (high - low) * random.uniform(len(columns))
        latent[..., self.discrete] = ndtri(np.clip(quantiles, 1e-300, 1 - 1e-16))
        return latent, inside
