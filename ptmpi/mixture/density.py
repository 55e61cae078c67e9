"""A mixture of Student-t distributions on the latent space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.noise import tiled_product
from ptmpi.space import Space

CACHED_VALUES = 1 << 16  # points are whitened in pieces that stay in the processor's cache


def log_sum_exp(terms: Floats, axis: int) -> Floats:
    """As SciPy's, for terms with a finite largest value, at a tenth of its fixed cost."""
    top = terms.max(axis=axis, keepdims=True)
    total: Floats = np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)
    return total


def log_student(squared_radius: Floats, dof: Floats | float, dim: int) -> Floats:
    """Log density of a standard multivariate Student-t."""
    constant = gammaln((dof + dim) / 2) - gammaln(dof / 2) - dim * np.log(np.pi * dof) / 2
    log_density: Floats = constant - (dof + dim) / 2 * np.log1p(squared_radius / dof)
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
        piece = max(256, CACHED_VALUES // (self.size * space.dim))
        if latent.ndim == 2 and len(latent) > piece:
            pieces = np.split(latent, range(piece, len(latent), piece))
            return np.hstack([self.squared_radii(part, space) for part in pieces])
        whitened = self.whiten(latent, space)
        return np.asarray(np.einsum("...i,...i->...", whitened, whitened))

    def log_terms(self, squared_radii: Floats) -> Floats:
        """Each component's part of the density, (..., k, n)."""
        dof, dim = self.dof[..., None, None], self.means.shape[-1]
        return self.log_heights[..., None] + log_student(squared_radii, dof, dim)

    def log_density(self, latent: Floats, space: Space) -> Floats:
        return log_sum_exp(self.log_terms(self.squared_radii(latent, space)), axis=-2)

    def nearest(self, latent: Floats, space: Space) -> Ints:
        """The component most responsible for each point."""
        return np.asarray(self.log_terms(self.squared_radii(latent, space)).argmax(axis=-2))

    def place(self, whitened: Floats, component: Ints, space: Space) -> tuple[Floats, Bools]:
        """Undo a stack's `whiten` for one component a cell, and say which stay within its cuts."""
        rungs, walkers = component.shape
        rung = np.arange(rungs)[:, None]
        offsets = tiled_product(whitened[:, None], self.roots)[rung, component, np.arange(walkers)]
        inside = space.within_a_turn(offsets)
        return space.wrap(self.means[rung % len(self.means), component] + offsets), inside

    def select(self, components: Ints | Bools) -> "Mixture":
        """Some components of a single mixture, with their weights as they were."""
        return Mixture(
            self.weights[components], self.means[components], self.roots[components], self.dof
        )

    def of_rungs(self, rungs: Ints) -> "Mixture":
        """Some mixtures of a stack. A stack of one serves every rung."""
        if len(self.dof) == 1:
            return self
        part = Mixture(self.weights[rungs], self.means[rungs], self.roots[rungs], self.dof[rungs])
        vars(part).update(whiteners=self.whiteners[rungs], log_heights=self.log_heights[rungs])
        return part

    def weighing(self, total: float) -> "Mixture":
        return replace(self, weights=self.weights * (total / self.weights.sum()))


def single(mean: Floats, root: Floats, dof: float) -> Mixture:
    return Mixture(np.ones(1), mean[None], root[None], np.array(dof))


def combine(parts: Sequence[Mixture]) -> Mixture:
    """All the parts' components, with the first part's tails and weights that sum to one."""
    return Mixture(
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.roots for part in parts]),
        parts[0].dof,
    ).weighing(1)


def stack(mixtures: Sequence[Mixture]) -> Mixture:
    size = max(mixture.size for mixture in mixtures)
    padded = [mixture.select(np.arange(size) % mixture.size) for mixture in mixtures]
    return Mixture(
        np.array([np.pad(mixture.weights, (0, size - mixture.size)) for mixture in mixtures]),
        np.array([mixture.means for mixture in padded]),
        np.array([mixture.roots for mixture in padded]),
        np.array([mixture.dof for mixture in mixtures]),
    )
