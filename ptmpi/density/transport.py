"""A sparse triangular transport map (Marzouk et al. 2016), which takes a normal to the posterior.

Each parameter is a location plus a scale times a residual with a marginal of its own. The location
and the log scale are short sums of functions of earlier parameters, its parents. That describes
funnels, hierarchies and curved ridges with few numbers, and carries them on beyond the draws.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.marginals import to_scores, to_values
from ptmpi.policy import POLICY
from ptmpi.rng import TileRandom, tiled_product
from ptmpi.space import Space

BUMPS = np.array([-1.8, -0.6, 0.6, 1.8])  # centres of the Gaussian basis functions, in widths
FEATURES = 7 + len(BUMPS)
LARGEST_LOG_SCALE = 25.0  # far beyond any posterior, and short of overflow
WIDE = 2.5  # standard deviations of the one normal score that a defensive draw widens


@dataclass(frozen=True)
class Frame:
    """Two standardised coordinates for each parameter: its latent value and its prior quantile.

    A ridge between uniform parameters is simple in their quantiles, and bent in latent space.
    """

    centre: Floats  # (dim,)
    width: Floats  # (dim,)

    def __getitem__(self, columns: Ints) -> "Frame":
        return Frame(self.centre[columns], self.width[columns])

    @cached_property
    def _quantile_width(self) -> Floats:
        return np.asarray(self.width * np.exp(-np.minimum(self.centre**2, 50) / 2) / 2.5)

    @cached_property
    def _below(self) -> Floats:
        return np.asarray(ndtr(self.centre) + 1e-100)

    def quantile(self, offsets: Floats) -> Floats:
        return np.asarray((ndtr(self.centre + offsets) - ndtr(self.centre)) / self._quantile_width)

    def from_quantile(self, values: Floats) -> Floats:
        """Offsets, which are not finite outside the prior."""
        return np.asarray(ndtri(ndtr(self.centre) + values * self._quantile_width) - self.centre)

    def log_quantile_slope(self, offsets: Floats) -> Floats:
        log_density = -np.square(self.centre + offsets) / 2 - np.log(2 * np.pi) / 2
        return np.asarray(log_density - np.log(self._quantile_width))

    def features(self, offsets: Floats) -> Floats:
        """The basis functions of each parameter, (..., dim, FEATURES). The first is linear."""
        y, u = offsets / self.width, self.quantile(offsets)
        logs = np.log1p(np.maximum(u * self._quantile_width / self._below, -1 + 1e-15)) / self.width
        smooth = np.stack([y, u, logs, u * u, y * y, np.hypot(1, y), np.tanh(y)], axis=-1)
        return np.concatenate([smooth, np.exp(-np.square(y[..., None] - BUMPS))], axis=-1)


@dataclass(frozen=True)
class TransportMap:
    frame: Frame
    in_quantiles: Bools  # (dim,): the coordinate in which each parameter is described
    depth: Ints  # (dim,): greater than that of any of its parents
    parents: Ints  # the parameters on which some other depends
    coefficients: Floats  # (parents * FEATURES, 2 dim): of the locations, then the log scales
    intercepts: Floats  # (2 dim,)
    knots: Floats  # (dim, knots): the residuals' marginals
    emphasis: Floats  # (dim,): each score's chance of being the one that a step singles out

    def _location_and_log_scale(self, features: Floats) -> tuple[Floats, Floats]:
        flat = features.reshape(*features.shape[:-2], len(self.coefficients))
        sums = tiled_product(flat, self.coefficients)
        location, log_scale = np.split(sums + self.intercepts, 2, axis=-1)
        return location, np.clip(log_scale, -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)

    def to_scores(self, latent: Floats, space: Space) -> tuple[Floats, Floats]:
        """The normal scores of points (..., n, dim), and log |d scores / d latent|."""
        frame, offsets = self.frame, space.wrap(latent - self.frame.centre)
        values, log_slopes = offsets / frame.width, -np.log(frame.width)
        if self.in_quantiles.any():
            values = np.where(self.in_quantiles, frame.quantile(offsets), values)
            log_slopes = np.where(self.in_quantiles, frame.log_quantile_slope(offsets), log_slopes)
        features = frame[self.parents].features(offsets[..., self.parents])
        location, log_scale = self._location_and_log_scale(features)
        scores, log_stretch = to_scores((values - location) * np.exp(-log_scale), self.knots)
        return scores, np.einsum("...d->...", log_slopes - log_scale - log_stretch)

    def to_latent(self, scores: Floats, space: Space) -> tuple[Floats, Bools]:
        """The inverse of `to_scores`, and whether each point is inside the space."""
        residuals, offsets = to_values(scores, self.knots), np.zeros_like(scores)
        features = np.zeros((*scores.shape[:-1], len(self.parents), FEATURES))
        inside = np.ones(scores.shape[:-1], dtype=bool)
        for depth in range(self.depth.max() + 1):
            now = np.flatnonzero(self.depth == depth)
            location, log_scale = self._location_and_log_scale(features)
            values = location[..., now] + np.exp(log_scale[..., now]) * residuals[..., now]
            found = values * self.frame.width[now]
            if self.in_quantiles[now].any():
                found = np.where(
                    self.in_quantiles[now], self.frame[now].from_quantile(values), found
                )
            usable = np.abs(found) < 1e6
            inside &= usable.all(axis=-1)
            offsets[..., now] = np.where(usable, found, 0)
            if (known := self.depth[self.parents] == depth).any():
                columns = self.parents[known]
                features[..., known, :] = self.frame[columns].features(offsets[..., columns])
        return space.wrap(self.frame.centre + offsets), inside & space.within_a_turn(offsets)

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        """Some draws widen one score, and so follow one tail outwards (Hesterberg 1995)."""
        widened = np.arange(space.dim) == random.choice(self.emphasis[None, :, None])[..., None]
        widened &= random.uniform(1) < POLICY.defensive_share
        return self.to_latent(random.normal(space.dim) * np.where(widened, WIDE, 1), space)

    def log_density(self, latent: Floats, space: Space) -> Floats:
        scores, log_jacobian = self.to_scores(latent, space)
        squares, share = np.square(scores) / 2, POLICY.defensive_share
        ratios = self.emphasis / WIDE * np.exp(np.minimum(squares * (1 - WIDE**-2), 600))
        defence = np.log(1 - share + share * np.einsum("...d->...", ratios))
        log_normal = -np.einsum("...d->...", squares) - space.dim * np.log(2 * np.pi) / 2
        return np.asarray(log_normal + defence + log_jacobian)
