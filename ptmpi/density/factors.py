"""A product of small mixtures, for parameters that fall into nearly independent blocks.

Each planet, pulsar or specimen has a few parameters with modes and ridges of their own. One mixture
of them all would need a component for every combination, and a product needs only the sum.
"""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.copula import Copula
from ptmpi.density.mixture import Mixture, single, stack
from ptmpi.density.split_merge import fit_mixture
from ptmpi.policy import POLICY
from ptmpi.rng import TileRandom
from ptmpi.space import Space

FIRST_DOF = 10  # of a new block's mixture, until its tails have been fitted


@dataclass(frozen=True)
class Factor:
    """The marginal density of some columns. Its methods take and give those columns alone."""

    columns: Ints
    density: Mixture | Copula  # a stack of one, or the parameters that are in no block

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        return self.density.sample(random, Space(space.periodic[self.columns]))

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return self.density.log_density(latent, Space(space.periodic[self.columns]))


@dataclass(frozen=True)
class Factors:
    factors: tuple[Factor, ...]

    @staticmethod
    def fit(
        blocks: list[Ints],
        sample: WeightedSample,
        old: Factors | None,
        space: Space,
        rng: np.random.Generator,
    ) -> Factors:
        """A block that the `old` product has too starts from its mixture there."""
        known = {tuple(each.columns): each.density for each in old.factors} if old else {}
        factors = [_fit_block(each, sample, known.get(tuple(each)), space, rng) for each in blocks]
        if len(rest := np.setdiff1d(np.arange(space.dim), np.concatenate(blocks))):
            factors.append(Factor(rest, Copula.fit(_marginal(sample, rest))))
        return Factors(tuple(factors))

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        parts, inside = zip(*(each.sample(random, space) for each in self.factors), strict=True)
        order = np.argsort(np.concatenate([each.columns for each in self.factors]))
        return np.concatenate(parts, axis=-1).take(order, axis=-1), np.all(inside, axis=0)

    def log_density(self, latent: Floats, space: Space) -> Floats:
        terms = (f.log_density(latent.take(f.columns, axis=-1), space) for f in self.factors)
        return np.asarray(sum(terms))


def _marginal(sample: WeightedSample, columns: Ints) -> WeightedSample:
    return replace(sample, latent=sample.latent[:, columns]).with_total(1)


def _fit_block(
    columns: Ints,
    sample: WeightedSample,
    old: Mixture | Copula | None,
    space: Space,
    rng: np.random.Generator,
) -> Factor:
    sample, own = _marginal(sample, columns), Space(space.periodic[columns])
    if isinstance(old, Mixture):
        start = Mixture(old.weights[0], old.means[0], old.roots[0], np.array(old.dof[0]))
    else:
        start = single(sample.latent[0], np.diag(sample.latent.std(axis=0) + 1e-15), FIRST_DOF)
    mixture = fit_mixture(start, sample, None, POLICY.hot_components, own, rng)
    return Factor(columns, stack([mixture.evened(POLICY.block_even_share)]))
