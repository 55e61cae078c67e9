"""The posterior as the hunt sees it, beside what the walkers already know of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.mixture.density import Mixture
from ptmpi.space import Space

SURPRISING = 3.0  # nats by which the posterior exceeds what the known mixture predicts


@dataclass(frozen=True)
class Terrain:
    space: Space
    log_likelihood: Callable[[Floats], Floats]  # of (n, dim) latent points
    tidy: Callable[[Floats], Floats]  # wraps angles and sorts interchangeable components
    whole: Mixture  # as fitted at T=1
    known: Mixture  # its components that can be trusted to describe their modes
    level: float  # the usual log ratio of the unnormalised posterior to `whole`
    log_evidence: float  # of the known modes

    def height(self, latent: Floats) -> Floats:
        """The unnormalised log posterior of points with any leading shape."""
        rows = self.tidy(latent.reshape(-1, self.space.dim))
        heights = self.log_likelihood(rows) + self.space.log_prior(rows)
        return heights.reshape(latent.shape[:-1])

    @cached_property
    def component_heights(self) -> Floats:
        """At the known means. One that lies off a curved ridge counts as high as the ridge."""
        at_means = self.known.log_density(self.known.means, self.space) + self.level
        return np.maximum(self.height(self.known.means), at_means - self.space.dim / 2)

    def excess(self, latent: Floats, height: Floats) -> Floats:
        """Nats by which the posterior stands above the whole mixture."""
        return height - self.whole.log_density(self.tidy(latent), self.space) - self.level

    def is_surprising(self, latent: Floats, height: Floats) -> Bools:
        predicted = self.known.log_density(self.tidy(latent), self.space) + self.level
        return height > predicted + SURPRISING

    def is_home(self, latent: Floats) -> Bools:
        """Whether points lie in the bulk of a known component."""
        dim = self.space.dim
        radii = self.known.squared_radii(self.tidy(latent), self.space).min(axis=0)
        return np.asarray(radii < dim + 3 * np.sqrt(2 * dim))
