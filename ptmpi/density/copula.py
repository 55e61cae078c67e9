"""Every parameter's own marginal, joined by a Gaussian copula.

Skew, cusps, plateaus and bounds in several parameters at once would take a mixture exponentially
many components. Here each costs one table of quantiles.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.em import denoised_root
from ptmpi.density.marginals import fit_knots, to_scores, to_values, with_heavy_tails
from ptmpi.rng import TileRandom, tiled_product
from ptmpi.space import Space


@dataclass(frozen=True)
class Copula:
    knots: Floats  # (dim, knots)
    root: Floats  # (dim, dim), of the normal scores' covariance

    @staticmethod
    def fit(sample: WeightedSample) -> Copula:
        count, weights = sample.count, sample.weights / sample.weights.sum()
        knots = with_heavy_tails(fit_knots(sample.latent, weights, count))
        scores = np.clip(to_scores(sample.latent, knots)[0], -4, 4)
        covariance = (scores.T * weights) @ scores + 1e-12 * np.eye(len(knots))
        return Copula(knots, denoised_root(covariance, count))

    @cached_property
    def _whitener(self) -> Floats:
        return np.asarray(np.linalg.inv(self.root), dtype=np.float64)

    @cached_property
    def _log_constant(self) -> float:
        return float(np.linalg.slogdet(self.root)[1] + len(self.root) * np.log(2 * np.pi) / 2)

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        latent = to_values(tiled_product(random.normal(space.dim), self.root), self.knots)
        return space.wrap(latent), space.within_a_turn(latent)

    def log_density(self, latent: Floats, space: Space) -> Floats:
        scores, log_slopes = to_scores(latent, self.knots)
        terms = np.square(tiled_product(scores, self._whitener)) / 2 + log_slopes
        return np.asarray(-np.einsum("...d->...", terms) - self._log_constant)
