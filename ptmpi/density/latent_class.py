"""A latent class model (Lazarsfeld 1950), for posteriors with discrete parameters.

Each value of a discrete parameter owns an interval of the latent line, whose edges no Student-t can
follow. So within each of a mixture's components, the values get probabilities of their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, log_student, stack
from ptmpi.model import Model
from ptmpi.model.cells import Cells
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

MOST_CLASSES, PASSES = 32, 6


@dataclass(frozen=True)
class LatentClasses:
    cells: Cells
    mixture: Mixture  # in which the discrete columns are independent, and stand at zero
    probabilities: Floats  # (classes, discrete columns, cells)

    @staticmethod
    def fit(mixture: Mixture, sample: WeightedSample, model: Model) -> LatentClasses:
        """By EM from a mixture's heaviest components, whose continuous parts stay as they are."""
        mixture = mixture.select(np.argsort(-mixture.weights)[:MOST_CLASSES])
        shares = mixture.responsibilities_at(sample.latent, model.space)
        discrete, cells = model.discrete, model.cells
        assert cells
        rows = [mixture.roots * ~discrete, np.tile(np.diag(1.0 * discrete), (mixture.size, 1, 1))]
        marginal = replace(
            mixture, means=mixture.means * ~discrete, roots=np.linalg.qr(np.hstack(rows))[1]
        )
        members = 1.0 * (cells.holding(sample.latent)[..., None] == np.arange(cells.counts.max()))
        for _ in range(PASSES):
            weighted, counts = shares * sample.weights, sample.counts(shares)[:, None, None]
            masses = weighted.sum(axis=1) + 1e-300
            seen = np.tensordot(weighted / masses[:, None], members, 1)
            marginal = replace(marginal, weights=masses / masses.sum())
            classes = LatentClasses(cells, marginal, (counts * seen + cells.widths) / (counts + 1))
            terms = classes._log_terms(sample.latent, model.space)
            shares = np.exp(terms - log_sum_exp(terms))
        return replace(classes, mixture=marginal.evened(0.1))

    def evened(self, share: float) -> LatentClasses:
        """`share` of the draws take one value from its prior, so that rare values are weighed."""
        share /= len(self.cells.edges)
        return replace(
            self, probabilities=(1 - share) * self.probabilities + share * self.cells.widths
        )

    @cached_property
    def _stack(self) -> Mixture:
        return stack([self.mixture])

    def _log_terms(self, latent: Floats, space: Space) -> Floats:
        """Each class's part of the density, (..., classes, n)."""
        mixture, cells, discrete = self.mixture, self.cells, self.cells.discrete
        radii, held = mixture.squared_radii(latent * ~discrete, space), cells.holding(latent)
        continuous = int((~discrete).sum())
        terms = mixture.log_heights[:, None] + log_student(radii, mixture.dof, continuous)
        ratios = np.log((self.probabilities + 1e-300) / (cells.widths + 1e-300))
        own = np.moveaxis(ratios[:, np.arange(len(cells.edges)), held].sum(axis=-1), 0, -2)
        log_prior = -(np.square(latent[..., discrete]) + np.log(2 * np.pi)).sum(axis=-1) / 2
        return np.asarray(terms + own + log_prior[..., None, :])

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return log_sum_exp(self._log_terms(latent, space), axis=-2)

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        mixture, cells, size = self._stack, self.cells, len(self.cells.edges)
        chosen = random.choice(mixture.weights[..., None])
        stretch = np.sqrt(mixture.dof[:, None] / random.chi_squared(mixture.dof))
        latent, inside = mixture.place(random.normal(space.dim) * stretch[..., None], chosen, space)
        totals = np.cumsum(self.probabilities, axis=-1)[chosen]
        levels = random.uniform(size, 1) * totals[..., -1:]
        cell = (levels > totals[..., :-1]).sum(axis=-1)
        latent[..., cells.discrete] = cells.within(cell, random.uniform(size))
        return latent, inside
