"""The independent proposal at T=1: a weighted sum of the fitted densities.

A state then holds its walker for long only if every one of the densities underrates it.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import Density, WeightedSample
from ptmpi.density.copula import Copula
from ptmpi.density.factors import Factors
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.mixture import Mixture
from ptmpi.density.transport import TransportMap
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp


class Kind(IntEnum):
    MIXTURE = 0
    MARGINALS = 1
    WHOLE_MAP = 2
    CLUSTER_MAPS = 3
    TAIL_MAP = 4


@dataclass(frozen=True)
class Blend:
    mixture: Mixture  # a stack of one
    marginals: Copula | Factors | LatentClasses | None  # the last for discrete parameters
    maps: tuple[TransportMap, ...]  # of the posterior, its heaviest clusters, or a tail
    weights: Floats  # (2 + maps,), in that order
    map_kinds: tuple[int, ...]  # the `Kind` of each map

    @staticmethod
    def of(mixture: Mixture) -> Blend:
        """A stack of one mixture, alone."""
        return Blend(mixture, None, (), np.eye(2)[0], ())

    @property
    def kinds(self) -> Ints:
        """The `Kind` of each weight."""
        return np.array([Kind.MIXTURE, Kind.MARGINALS, *self.map_kinds])

    def starts_for(self, kind: Kind) -> list[TransportMap]:
        """The maps, from which to fit one of this kind. Wins count only within a kind."""
        pairs = zip(self.maps, self.map_kinds, strict=True)
        return [each if own == kind else replace(each, wins=0) for each, own in pairs]

    def with_map(self, transport: TransportMap, kind: Kind, share: float) -> Blend:
        """With one more map, which gets this share of the draws."""
        weights = np.append((1 - share) * self.weights, share)
        kinds = (*self.map_kinds, int(kind))
        return replace(self, maps=(*self.maps, transport), weights=weights, map_kinds=kinds)

    @property
    def parts(self) -> list[tuple[float, Density]]:
        """The densities in use, with their weights."""
        pairs = zip(self.weights.tolist(), (self.mixture, self.marginals, *self.maps), strict=True)
        return [(weight, density) for weight, density in pairs if weight and density]

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        weights, densities = zip(*self.parts, strict=True)
        if len(densities) == 1:
            return self.parts[0][1].sample(random, space)
        chosen = random.choice(np.array(weights)[None, :, None])
        latent, inside = zip(*(each.sample(random, space) for each in densities), strict=True)
        return np.choose(chosen[..., None], latent), np.choose(chosen, inside)

    def _log_terms(self, latent: Floats, space: Space) -> Floats:
        rows = latent if latent.ndim > 2 else latent[None]
        terms = [np.log(weight) + each.log_density(rows, space) for weight, each in self.parts]
        return np.reshape(terms, (len(terms), *latent.shape[:-1]))

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return log_sum_exp(self._log_terms(latent, space))

    def best_weights(self, sample: WeightedSample, space: Space, least_gain: float = 0) -> Floats:
        """The weights that fit a sample best, by EM. It should be one that no density has seen.

        A density other than the mixture gets none unless it adds `least_gain` nats a point.
        """
        used, sample = np.flatnonzero(self.weights), sample.with_total(1)
        terms = self._log_terms(sample.latent, space) - np.log(self.weights[used, None])
        densities = np.exp(np.maximum(terms - terms.max(axis=0), -30))

        def fitted(weights: Floats) -> tuple[Floats, float]:
            for _ in range(30):
                weights = weights * (densities @ (sample.weights / (weights @ densities)))
            return weights, float(sample.weights @ np.log(weights @ densities))

        weights, fit = fitted(np.ones(len(used)))
        for part in range(len(used) - 1, 0, -1) if least_gain else ():
            fewer, worse = fitted(
                (np.arange(len(used)) == 0) + weights * (np.arange(len(used)) != part)
            )
            weights, fit = (fewer, worse) if worse > fit - least_gain else (weights, fit)
        return np.asarray(np.bincount(used, weights, len(self.weights)), dtype=np.float64)
