"""A product of small mixtures, for parameters that fall into nearly independent blocks.

Each planet, pulsar or specimen has a few parameters with modes and ridges of their own. One mixture
of them all would need a component for every combination, and a product needs only the sum.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, xlogy

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.copula import Copula
from ptmpi.density.mixture import Mixture, single, stack
from ptmpi.density.split_merge import fit_mixture
from ptmpi.density.structure import BINS, is_clearly_above_chance, normal_scores
from ptmpi.policy import POLICY
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.weights import weighted_quantiles

LARGEST_BLOCK = 6  # parameters; a small mixture describes no more
LEAST_INFORMATION = 0.02  # nats between two parameters, that are worth a block
MOST_LOST = 0.3  # nats between blocks, for each block, past which a product is of no use
GAP_DEPTH, GAP_DRAWS = 4, 25  # the factor by which a density dips, between quantiles so far apart
MOST_PARAMETERS = 400  # past which the table of all pairs takes too much time and memory
BLOCK_POINTS = 4000  # which bounds the time of each fit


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

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        parts, inside = zip(*(each.sample(random, space) for each in self.factors), strict=True)
        order = np.argsort(np.concatenate([each.columns for each in self.factors]))
        return np.concatenate(parts, axis=-1).take(order, axis=-1), np.all(inside, axis=0)

    def log_density(self, latent: Floats, space: Space) -> Floats:
        terms = (f.log_density(latent.take(f.columns, axis=-1), space) for f in self.factors)
        return np.asarray(sum(terms))


def _mutual_information(sample: WeightedSample) -> Floats:
    """Between the quantile bins of each two parameters, or zero where chance could explain it."""
    (count, dim), weights = sample.latent.shape, sample.with_total(1).weights
    bins = (ndtr(normal_scores(sample.latent, weights)) * BINS).astype(np.int64)
    members = (bins[..., None] == np.arange(BINS)).reshape(count, -1) * np.sqrt(weights)[:, None]
    joint = members.T @ members
    ratios = joint / (np.outer(joint.diagonal(), joint.diagonal()) + 1e-300)
    information = xlogy(joint, ratios).reshape(dim, BINS, dim, BINS).sum(axis=(1, 3))
    is_clear = is_clearly_above_chance(2 * sample.count * information, np.array((BINS - 1) ** 2))
    return np.asarray(
        information * is_clear * (information > LEAST_INFORMATION) * ~np.eye(dim, dtype=bool)
    )


def _has_gap(sample: WeightedSample) -> Bools:
    """Whether each marginal dips between two peaks, which a table of quantiles follows poorly."""
    levels = np.linspace(0.005, 0.995, int(np.clip(sample.count / GAP_DRAWS, 4, 40)))
    spacings = np.diff(weighted_quantiles(sample.latent, sample.weights, levels), axis=1)
    left = np.minimum.accumulate(spacings, axis=1)
    right = np.minimum.accumulate(spacings[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((spacings > GAP_DEPTH * np.maximum(left, right)).any(axis=1))


def find_blocks(sample: WeightedSample) -> list[Ints]:
    """By joining the two that share the most information, for as long as the result is small.

    There are none if the blocks would be one, or would depend on each other much.
    """
    between = _mutual_information(sample := sample.thinned(BLOCK_POINTS))
    block_of = np.arange(len(between))
    while True:
        sizes = np.bincount(block_of, minlength=len(between))
        allowed = between * (sizes[:, None] + sizes <= LARGEST_BLOCK)
        if not allowed.any():
            break
        first, second = np.unravel_index(allowed.argmax(), allowed.shape)
        block_of[block_of == second] = first
        between[first] = between[:, first] = between[first] + between[second]
        between[first, first] = between[second] = between[:, second] = 0
    count = np.count_nonzero(sizes)
    if count == 1 or between.sum() / 2 > MOST_LOST * count:
        return []
    needs_mixture = (sizes > 1) | ((sizes == 1) & _has_gap(sample))
    return [np.flatnonzero(block_of == each) for each in np.flatnonzero(needs_mixture)]


def _fit_block(
    columns: Ints, sample: WeightedSample, old: Factors, space: Space, rng: np.random.Generator
) -> Factor:
    sample = replace(sample, latent=sample.latent[:, columns]).thinned(BLOCK_POINTS).with_total(1)
    start = single(sample.latent[0], np.diag(sample.latent.std(axis=0) + 1e-15), dof=10)
    for factor in old.factors:
        if isinstance(known := factor.density, Mixture) and np.array_equal(factor.columns, columns):
            start = Mixture(known.weights[0], known.means[0], known.roots[0], known.dof[0])
    own = Space(space.periodic[columns])
    mixture = fit_mixture(start, sample, None, POLICY.hot_components, own, rng)
    return Factor(columns, stack([mixture.evened(POLICY.block_even_share)]))


def fit_factors(
    sample: WeightedSample, old: object, space: Space, rng: np.random.Generator
) -> Factors | None:
    """From an `old` product's mixtures, if it is one and has some of the same blocks."""
    if space.dim > MOST_PARAMETERS or not (blocks := find_blocks(sample)):
        return None
    old = old if isinstance(old, Factors) else Factors(())
    factors = [_fit_block(columns, sample, old, space, rng) for columns in blocks]
    if len(rest := np.setdiff1d(np.arange(space.dim), np.concatenate(blocks))):
        factors.append(Factor(rest, Copula.fit(replace(sample, latent=sample.latent[:, rest]))))
    return Factors(tuple(factors))
