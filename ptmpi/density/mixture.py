"""A mixture of Student-t distributions on the latent space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.rng import TILE, TileRandom, tiled_product
from ptmpi.space import Space
from ptmpi.weights import log_sum_exp

CACHED_VALUES = 1 << 16  # points are whitened in pieces that stay in the processor's cache
FURTHEST_DRAW = 8.0  # prior standard deviations from a mean; further out, models overflow
MANY_COMPONENTS = 4  # from which one large matrix product is quicker than one for each


def log_student(squared_radius: Floats, dof: Floats | float, dim: int) -> Floats:
    """Log density of a standard multivariate Student-t."""
    constant = gammaln((dof + dim) / 2) - gammaln(dof / 2) - dim * np.log(np.pi * dof) / 2
    log_density: Floats = squared_radius + dof  # in place from here, as it may be large
    np.log(log_density, out=log_density)
    log_density *= -(dof + dim) / 2
    log_density += constant + (dof + dim) / 2 * np.log(dof)
    return log_density


@dataclass(frozen=True)
class Mixture:
    """Component k is `means[k] + z @ roots[k]`, for a standard Student-t row z.

    A stack of mixtures has a leading rung axis. Each component cuts the circle of an angle
    opposite its own mean. Draws past the cut are refused, so the density is exact as it stands.
    """

    weights: Floats  # (..., k)
    means: Floats  # (..., k, dim)
    roots: Floats  # (..., k, dim, dim)
    dof: Floats  # (...)

    @property
    def size(self) -> int:
        return int(self.weights.shape[-1])

    @cached_property
    def whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), dtype=np.float64)

    @cached_property
    def log_volumes(self) -> Floats:
        return np.asarray(np.linalg.slogdet(self.roots)[1])

    @cached_property
    def log_heights(self) -> Floats:
        with np.errstate(divide="ignore"):  # stacks are padded with weightless components
            return np.asarray(np.log(self.weights) - self.log_volumes)

    @property
    def widths(self) -> Floats:
        """Each component's scale along each parameter, (..., k, dim)."""
        return np.asarray(np.sqrt(np.square(self.roots).sum(axis=-2)))

    def whiten(self, latent: Floats, space: Space) -> Floats:
        """Points (..., n, dim) as each component sees them, (..., k, n, dim)."""
        offsets = space.wrap(latent[..., None, :, :] - self.means[..., None, :])
        return tiled_product(offsets, self.whiteners)

    def squared_radii(self, latent: Floats, space: Space) -> Floats:
        """Shape (..., k, n)."""
        piece = max(8, CACHED_VALUES // (self.size * space.dim * TILE)) * TILE
        if latent.shape[-2] > piece:
            pieces = np.split(latent, range(piece, latent.shape[-2], piece), axis=-2)
            return np.concatenate([self.squared_radii(part, space) for part in pieces], axis=-1)
        if len(space.angles) or self.size < MANY_COMPONENTS:
            whitened = self.whiten(latent, space)
            return np.asarray(np.einsum("...i,...i->...", whitened, whitened))
        ones = np.ones((*latent.shape[:-1], 1))
        products = tiled_product(np.concatenate([latent, ones], axis=-1), self._affine)
        whitened = products.reshape(*products.shape[:-1], space.dim, self.size)
        return np.asarray(np.einsum("...nik,...nik->...kn", whitened, whitened))

    @cached_property
    def _affine(self) -> Floats:
        """All the components' whitening as one matrix, (..., dim + 1, dim * k)."""
        shifts = -self.means[..., None, :] @ self.whiteners
        maps = np.moveaxis(np.concatenate([self.whiteners, shifts], axis=-2), -3, -1)
        return maps.reshape(*maps.shape[:-2], -1)

    def log_terms(self, squared_radii: Floats) -> Floats:
        """Each component's part of the density, (..., k, n)."""
        dof, dim = self.dof[..., None, None], self.means.shape[-1]
        terms = log_student(squared_radii, dof, dim)
        terms += self.log_heights[..., None]
        return terms

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return log_sum_exp(self.log_terms(self.squared_radii(latent, space)), axis=-2)

    def nearest(self, latent: Floats, space: Space) -> Ints:
        """The component most responsible for each point."""
        return np.asarray(self.log_terms(self.squared_radii(latent, space)).argmax(axis=-2))

    def holds(self, latent: Floats, space: Space, deviations: float) -> Bools:
        """Whether points lie in some component, within so many deviations of its chi-squared."""
        radii = self.squared_radii(latent, space).min(axis=0)
        return np.asarray(radii < space.dim + deviations * np.sqrt(2 * space.dim))

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        """From a stack, with a mixture for each rung or one for all."""
        stretch = np.sqrt(self.dof[:, None] / random.chi_squared(self.dof))
        whitened = random.normal(space.dim) * stretch[..., None]
        return self.place(whitened, random.choice(self.weights[..., None]), space)

    def draw(self, count: int, space: Space, rng: np.random.Generator) -> Floats:
        """From a single mixture, on rank 0: `count` draws, less those past a cut or far out."""
        component = rng.choice(self.size, count, p=self.weights / self.weights.sum())
        whitened = rng.standard_normal((count, space.dim))
        whitened *= np.sqrt(self.dof / rng.chisquare(self.dof, (count, 1)))
        offsets = np.empty_like(whitened)
        for k in np.unique(component):
            offsets[component == k] = whitened[component == k] @ self.roots[k]
        near = np.abs(offsets).max(axis=1) < FURTHEST_DRAW
        latent = space.wrap(self.means[component] + offsets)
        return np.asarray(latent[space.within_a_turn(offsets) & near])

    def product(self, rows: Floats, matrices: Floats, component: Ints) -> Floats:
        """Each walker's row times its own component's matrix, for a stack."""
        rung, walker = np.ogrid[: len(component), : component.shape[1]]
        if self.size > rows.shape[-1]:  # then copying a matrix for each costs less than trying all
            return np.asarray(
                (rows[..., None, :] @ matrices[rung % len(matrices), component])[..., 0, :]
            )
        return np.asarray(tiled_product(rows[:, None], matrices)[rung, component, walker])

    def _means_of(self, component: Ints) -> Floats:
        return np.asarray(self.means[np.arange(len(self.means))[:, None], component])

    def whiten_by(self, latent: Floats, component: Ints, space: Space) -> Floats:
        """Points (rungs, walkers, dim), each as one component of a stack sees it."""
        offsets = space.wrap(latent - self._means_of(component))
        return self.product(offsets, self.whiteners, component)

    def place(self, whitened: Floats, component: Ints, space: Space) -> tuple[Floats, Bools]:
        """The inverse of `whiten_by`, and which points stay within their component's cuts."""
        offsets = self.product(whitened, self.roots, component)
        return space.wrap(self._means_of(component) + offsets), space.within_a_turn(offsets)

    def select(self, components: Ints | Bools) -> Mixture:
        """Some components of a single mixture, with their weights as they were."""
        return Mixture(
            self.weights[components], self.means[components], self.roots[components], self.dof
        )

    def of_rungs(self, rungs: Ints) -> Mixture:
        """Some mixtures of a stack. A stack of one serves every rung."""
        if len(self.dof) == 1:
            return self
        part = Mixture(self.weights[rungs], self.means[rungs], self.roots[rungs], self.dof[rungs])
        vars(part).update(whiteners=self.whiteners[rungs], log_heights=self.log_heights[rungs])
        return part

    def with_total(self, total: float) -> Mixture:
        return replace(self, weights=self.weights * (total / self.weights.sum()))

    def evened(self, share: float) -> Mixture:
        """With `share` of the weight spread evenly, so that light components are drawn too."""
        return replace(self, weights=(1 - share) * self.weights + share / self.size)

    def responsibilities(self, squared_radii: Floats) -> Floats:
        """Each component's share of each point, (k, n)."""
        shares = self.log_terms(squared_radii)
        shares -= shares.max(axis=0)
        np.exp(np.maximum(shares, -100, out=shares), out=shares)
        shares /= shares.sum(axis=0)
        return shares

    def responsibilities_at(self, latent: Floats, space: Space) -> Floats:
        return self.responsibilities(self.squared_radii(latent, space))


def single(mean: Floats, root: Floats, dof: float) -> Mixture:
    return Mixture(np.ones(1), mean[None], root[None], np.array(dof))


def combine(parts: Sequence[Mixture]) -> Mixture:
    """All the parts' components, with the first part's tails and weights that sum to one."""
    return Mixture(
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.roots for part in parts]),
        parts[0].dof,
    ).with_total(1)


def stack(mixtures: Sequence[Mixture]) -> Mixture:
    size = max(mixture.size for mixture in mixtures)
    padded = [mixture.select(np.arange(size) % mixture.size) for mixture in mixtures]
    return Mixture(
        np.array([np.pad(mixture.weights, (0, size - mixture.size)) for mixture in mixtures]),
        np.array([mixture.means for mixture in padded]),
        np.array([mixture.roots for mixture in padded]),
        np.array([mixture.dof for mixture in mixtures]),
    )
