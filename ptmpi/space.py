"""The latent space that the sampler works in: standard normal priors, and angles on a circle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints

# An angle's latent value is uniform on [-CIRCLE / 2, CIRCLE / 2), so it has unit variance too.
CIRCLE = float(np.sqrt(12))


@dataclass(frozen=True)
class Space:
    """Geometry and prior of latent points, which have the parameter on their last axis."""

    periodic: Bools  # (dim,)

    @property
    def dim(self) -> int:
        return len(self.periodic)

    @cached_property
    def angles(self) -> Ints:
        return np.flatnonzero(self.periodic)

    def wrap(self, latent: Floats) -> Floats:
        """Bring angles, or differences of angles, back onto the circle."""
        if not len(self.angles):
            return latent
        return np.asarray(latent - self.periodic * CIRCLE * np.floor(latent / CIRCLE + 0.5))

    def within_a_turn(self, offsets: Floats) -> Bools:
        """Whether no angle is more than half a circle from zero, so that wrapping changes none."""
        return np.asarray((np.abs(offsets[..., self.angles]) < CIRCLE / 2).all(axis=-1))

    def log_prior(self, latent: Floats) -> Floats:
        """Normalised log density of the latent prior."""
        turning = len(self.angles)
        constant = (self.dim - turning) * np.log(2 * np.pi) / 2 + turning * np.log(CIRCLE)
        normal = latent * ~self.periodic if turning else latent
        log_density: Floats = -np.einsum("...i,...i->...", normal, normal) / 2 - constant
        return log_density

    def prior_gradient(self, latent: Floats) -> Floats:
        return -latent * ~self.periodic

    def between(self, start: Floats, end: Floats, parts: Floats) -> Floats:
        """Points at `parts` of two paths between (n, dim) points, (2, parts, n, dim).

        The first path is straight in the priors' quantiles, and the second in latent space.
        """
        from scipy.special import ndtr, ndtri

        parts = parts[:, None, None]
        straight = self.wrap(start + parts * self.wrap(end - start))
        quantiles = np.clip(ndtr(start) + parts * (ndtr(end) - ndtr(start)), 1e-15, 1 - 1e-15)
        return np.array([np.where(self.periodic, straight, ndtri(quantiles)), straight])

    def from_noise(self, normal: Floats, uniform: Floats) -> Floats:
        """Prior draws, made from standard normal and unit uniform numbers of one shape."""
        return np.where(self.periodic, (uniform - 0.5) * CIRCLE, normal)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        shape = (count, self.dim)
        return self.from_noise(rng.standard_normal(shape), rng.random(shape))
