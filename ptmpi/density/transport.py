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
from ptmpi.density.base import WeightedSample
from ptmpi.density.marginals import to_scores, to_values, with_heavy_tails
from ptmpi.policy import POLICY
from ptmpi.rng import TileRandom, tiled_product
from ptmpi.space import CIRCLE, Space
from ptmpi.weights import weighted_quantiles

BUMPS = np.array([-1.8, -0.6, 0.6, 1.8])  # centres of the Gaussian basis functions, in widths
FEATURES = 7 + len(BUMPS)
LARGEST_LOG_SCALE = 25.0  # far beyond any posterior, and short of overflow
CLEARANCE = 2.5  # widths between the centre and a bound, from which few draws pass that
WIDE = 2.5  # standard deviations of the one normal score that a defensive draw widens


@dataclass(frozen=True)
class Frame:
    """Two standardised coordinates for each parameter: its latent value and its prior quantile.

    A ridge between uniform parameters is simple in their quantiles, and bent in latent space.
    """

    centre: Floats  # (dim,)
    width: Floats  # (dim,)

    @staticmethod
    def of(sample: WeightedSample, space: Space) -> Frame:
        turns = sample.weights @ np.exp(2j * np.pi * sample.latent / CIRCLE)
        origin = np.where(space.periodic, np.angle(turns) * CIRCLE / (2 * np.pi), 0)
        offsets, levels = space.wrap(sample.latent - origin), np.array([0.1, 0.5, 0.9])
        low, middle, high = weighted_quantiles(offsets, sample.weights, levels).T
        width = (high - low) / 2.56 + 1e-15  # a normal's standard deviation
        return Frame(np.where(space.periodic, origin, middle), width)

    def __getitem__(self, columns: Ints) -> Frame:
        return Frame(self.centre[columns], self.width[columns])

    @cached_property
    def _quantile_width(self) -> Floats:
        return np.asarray(self.width * np.exp(-np.minimum(self.centre**2, 50) / 2) / 2.5)

    @cached_property
    def _below(self) -> Floats:
        return np.asarray(ndtr(self.centre) + 1e-100)

    @property
    def prior_precision(self) -> Floats:
        """Of the standardised quantiles, which are uniform."""
        return 12 * self._quantile_width**2

    @property
    def has_quantiles(self) -> Bools:
        """Further out in the prior's tails they lose their digits."""
        return np.asarray(np.abs(self.centre) < 5)

    @property
    def is_clear_of_bounds(self) -> Bools:
        return self.has_quantiles & (ndtr(-np.abs(self.centre)) > CLEARANCE * self._quantile_width)

    def quantile(self, offsets: Floats) -> Floats:
        return np.asarray((ndtr(self.centre + offsets) - ndtr(self.centre)) / self._quantile_width)

    def coordinates(self, offsets: Floats, in_quantiles: Bools) -> Floats:
        values = offsets / self.width
        return (
            np.where(in_quantiles, self.quantile(offsets), values) if in_quantiles.any() else values
        )

    def from_quantile(self, values: Floats) -> Floats:
        """Offsets, which are not finite outside the prior."""
        return np.asarray(ndtri(ndtr(self.centre) + values * self._quantile_width) - self.centre)

    def log_quantile_slope(self, offsets: Floats) -> Floats:
        log_density = -np.square(self.centre + offsets) / 2 - np.log(2 * np.pi) / 2
        return np.asarray(log_density - np.log(self._quantile_width))

    def features(self, offsets: Floats) -> Floats:
        """The basis functions of each parameter, (..., dim, FEATURES).

        The first two are its coordinates.
        """
        y, u = offsets / self.width, self.quantile(offsets)
        logs = np.log1p(np.maximum(u * self._quantile_width / self._below, -1 + 1e-15)) / self.width
        bumps = (np.exp(-np.square(y - centre)) for centre in BUMPS)
        # Stacked on the first axis, as strided writes would take longer than the functions.
        table = np.array([y, u, logs, u * u, y * y, np.sqrt(1 + y * y), np.tanh(y), *bumps])
        return np.moveaxis(table, 0, -1)


@dataclass(frozen=True)
class Standardised:
    """Points as a map sees them. Each array is (..., n, dim)."""

    scores: Floats  # standard normal, if the map is right
    residuals: Floats
    log_scale: Floats
    log_slopes: Floats  # log |d score / d latent|

    @property
    def log_density(self) -> Floats:
        terms = self.log_slopes - np.square(self.scores) / 2 - np.log(2 * np.pi) / 2
        return np.asarray(np.einsum("...d->...", terms))


@dataclass(frozen=True)
class TransportMap:
    frame: Frame
    in_quantiles: Bools  # (dim,): the coordinate in which each parameter is described
    order: Ints  # (dim,): parents come before their children
    features: Ints  # (terms,): each one's parent times FEATURES, plus its basis function
    slots: Ints  # (terms,): the parameter whose location it adds to, or dim + that for a log scale
    coefficients: Floats  # (terms,)
    intercepts: Floats  # (2 dim,), by slot
    knots: Floats  # (dim, knots): the residuals' marginals
    wins: int = 0  # fits in a row at which a new structure was tried and did worse

    @cached_property
    def _is_linear(self) -> Bools:
        """Location terms that are linear in their parents' own coordinates.

        One matrix holds them all, so that a dense covariance costs no loop over the parameters.
        """
        parent, function = np.divmod(self.features, FEATURES)
        return np.asarray((self.slots < len(self.order)) & (function == self.in_quantiles[parent]))

    @cached_property
    def parents(self) -> Ints:
        """Those of the other terms."""
        return np.unique(self.features[~self._is_linear] // FEATURES)

    @cached_property
    def _decorrelator(self) -> Floats:
        matrix, linear = np.eye(len(self.order)), self._is_linear
        matrix[self.features[linear] // FEATURES, self.slots[linear]] = -self.coefficients[linear]
        return matrix

    @cached_property
    def _correlator(self) -> Floats:
        return np.asarray(np.linalg.inv(self._decorrelator), dtype=np.float64)

    @cached_property
    def _curves(self) -> tuple[Ints, Floats]:
        """The features that those terms use, and their coefficients, (used, 2 dim)."""
        curved = ~self._is_linear
        used, row = np.unique(self.features[curved], return_inverse=True)
        matrix = np.zeros((len(used), len(self.intercepts)))
        matrix[row, self.slots[curved]] = self.coefficients[curved]
        return used, matrix

    @cached_property
    def _links(self) -> Ints:
        """(parent, child): 0 if there is no term, 1 if only a linear one, and otherwise 2."""
        dim = len(self.order)
        links, pairs = np.zeros((dim, dim), int), (self.features // FEATURES, self.slots % dim)
        np.maximum.at(links, pairs, 2 - self._is_linear)
        return links

    @cached_property
    def depth(self) -> Ints:
        """The pass in which `to_latent` finds each parameter."""
        depth = np.zeros(len(self.order), dtype=np.int64)
        for child in self.order:
            links = self._links[:, child]
            depth[child] = (depth + links - 1).max(where=links > 0, initial=0)
        return depth

    @property
    def curved_links(self) -> Floats:
        """For each parameter, the number of its parents and children by more than a line."""
        curved = 1.0 * (self._links == 2)
        return np.asarray(curved.sum(axis=0) + curved.sum(axis=1))

    @cached_property
    def emphasis(self) -> Floats:
        """Each score's chance of being the one that a draw widens, by its children."""
        counts = 1 + (self._links == 2).sum(axis=1)
        return np.asarray(counts / counts.sum())

    @property
    def curved_features(self) -> Ints:
        """Those that the terms which are not linear use, numbered as in `features`."""
        return self._curves[0]

    def _curved(self, features: Floats) -> Floats:
        """Their values, from all the features of the `parents`."""
        parent, function = np.divmod(self.curved_features, FEATURES)
        return np.ascontiguousarray(features[..., np.searchsorted(self.parents, parent), function])

    def _location_and_log_scale(self, curved: Floats) -> tuple[Floats, Floats]:
        sums, dim = tiled_product(curved, self._curves[1]) + self.intercepts, len(self.order)
        return sums[..., :dim], np.clip(sums[..., dim:], -LARGEST_LOG_SCALE, LARGEST_LOG_SCALE)

    def coordinates(self, offsets: Floats) -> tuple[Floats, Floats]:
        """Those in which the parameters are described, and the logs of their slopes."""
        frame = self.frame
        values, log_slopes = frame.coordinates(offsets, self.in_quantiles), -np.log(frame.width)
        if self.in_quantiles.any():
            log_slopes = np.where(self.in_quantiles, frame.log_quantile_slope(offsets), log_slopes)
        return values, log_slopes

    @cached_property
    def _safe_knots(self) -> Floats:
        """Those by which it proposes. A fit to values would bend the rest to make up for them."""
        return with_heavy_tails(self.knots)

    def standardise(
        self, values: Floats, log_slopes: Floats, curved: Floats, knots: Floats
    ) -> Standardised:
        """From the points' `coordinates`, and the values of their `curved_features`."""
        if self._is_linear.any():
            values = tiled_product(values, self._decorrelator)
        location, log_scale = self._location_and_log_scale(curved)
        residuals = (values - location) * np.exp(-log_scale)
        scores, log_stretch = to_scores(np.clip(residuals, -1e100, 1e100), knots)
        return Standardised(scores, residuals, log_scale, log_slopes - log_scale - log_stretch)

    def to_scores(self, latent: Floats, space: Space) -> tuple[Floats, Floats]:
        """The normal scores of points (..., n, dim), and log |d scores / d latent|."""
        offsets = space.wrap(latent - self.frame.centre)
        features = self.frame[self.parents].features(offsets[..., self.parents])
        seen = self.standardise(
            *self.coordinates(offsets), self._curved(features), self._safe_knots
        )
        return seen.scores, np.einsum("...d->...", seen.log_slopes)

    def to_latent(self, scores: Floats, space: Space) -> tuple[Floats, Bools]:
        """The inverse of `to_scores`, and whether each point is inside the space."""
        residuals, offsets = to_values(scores, self._safe_knots), np.zeros_like(scores)
        features = np.zeros((*scores.shape[:-1], len(self.parents), FEATURES))
        inside = np.ones(scores.shape[:-1], dtype=bool)
        for depth in range(self.depth.max() + 1):
            now = np.flatnonzero(self.depth == depth)
            location, log_scale = self._location_and_log_scale(self._curved(features))
            values = location + np.exp(log_scale) * residuals
            if self._is_linear.any():
                values = tiled_product(values * (self.depth <= depth), self._correlator)
            found = values[..., now] * self.frame.width[now]
            if self.in_quantiles[now].any():
                in_quantiles = self.frame[now].from_quantile(values[..., now])
                found = np.where(self.in_quantiles[now], in_quantiles, found)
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
