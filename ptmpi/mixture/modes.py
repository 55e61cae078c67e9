"""Group a mixture's components into separate peaks, so that a curved ridge is one mode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.density import Mixture
from ptmpi.mixture.fitting import Sample, responsibilities
from ptmpi.space import Space

Height = Callable[[Floats], Floats]

SHALLOW_DIP = 1.0  # nats below the lower peak
PROBES = np.array([0.05, 0.17, 0.35, 0.47, 0.6, 0.81, 0.95])
CLAIM, SHARED_POINTS = 0.2, 4  # a border is this many points, of which both have this share
NEIGHBOURS = 6


@dataclass(frozen=True)
class Atlas:
    mixture: Mixture
    mode_of: Ints  # (k,)

    @property
    def modes(self) -> int:
        return int(self.mode_of.max()) + 1

    @property
    def weights(self) -> Floats:
        return np.asarray(np.bincount(self.mode_of, self.mixture.weights), dtype=np.float64)

    def label(self, latent: Floats, space: Space) -> Ints:
        """The mode of each of (n, dim) points."""
        if self.modes == 1:
            return np.zeros(len(latent), dtype=np.int64)
        return self.mode_of[self.mixture.nearest(latent, space)]


def _neighbours(mixture: Mixture, space: Space) -> Ints:
    """Pairs of near components, the nearest first."""
    apart = mixture.squared_radii(mixture.means, space)
    apart = apart * apart.T
    near = np.argsort(apart, axis=1)[:, : NEIGHBOURS + 1]
    pairs = np.column_stack([np.repeat(np.arange(mixture.size), near.shape[1]), near.ravel()])
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    return np.asarray(pairs[np.argsort(apart[pairs[:, 0], pairs[:, 1]])])


def _borders(mixture: Mixture, sample: Sample, space: Space) -> tuple[Floats, Ints, Floats]:
    """Each component's mean height, the pairs that share points, and their borders' heights.

    Draws lie equally far below a ridge on its borders and between them, so their heights show a
    valley's true depth, however the ridge curves.
    """
    shares = responsibilities(mixture, mixture.squared_radii(sample.latent, space))
    heights = sample.log_likelihood + space.log_prior(sample.latent)
    weighted = shares * sample.weights
    own = weighted @ heights / (weighted.sum(axis=1) + 1e-300)
    # A broad component has a little share of every point, but that makes no border.
    claims = (shares > CLAIM).astype(float)
    shared, summed = (
        (claims * sample.weights) @ claims.T,
        (claims * sample.weights * heights) @ claims.T,
    )
    first, second = np.nonzero(np.triu(claims @ claims.T >= SHARED_POINTS, 1))
    border = summed[first, second] / shared[first, second]
    return own, np.column_stack([first, second]), border


def _probed(
    mixture: Mixture, pairs: Ints, space: Space, log_likelihood: Height
) -> tuple[Floats, Ints, Floats]:
    """The height at each mean, the pairs, and the lowest height on the better way between them."""
    ways = space.ways(mixture.means[pairs[:, 0]], mixture.means[pairs[:, 1]], PROBES)
    latent = np.vstack([mixture.means, ways.reshape(-1, space.dim)])
    peaks, between = np.split(log_likelihood(latent) + space.log_prior(latent), [mixture.size])
    saddles = between.reshape(ways.shape[:-1]).min(axis=1).max(axis=0)
    return peaks, pairs, np.minimum(saddles, peaks[pairs].min(axis=1))


def _joined(group: Ints, peaks: Floats, pairs: Ints, saddles: Floats) -> Ints:
    """Join groups wherever the way between them dips too little below the lower one's peak."""
    group = group.copy()
    # Highest saddles first, or a broad low component would join every peak that stands on it.
    for index in np.argsort(-saddles):
        first, second = (group == group[k] for k in pairs[index])
        if saddles[index] > min(peaks[first].max(), peaks[second].max()) - SHALLOW_DIP:
            group[second] = group[first][0]
    return group


def chart(mixture: Mixture, sample: Sample, space: Space, log_likelihood: Height) -> Atlas:
    """Join components that no valley separates, as the draws show it or, failing that, probes."""
    group = _joined(np.arange(mixture.size), *_borders(mixture, sample, space))
    pairs = _neighbours(mixture, space)
    links = np.sort(group[pairs], axis=1)
    nearest = np.sort(np.unique(links, axis=0, return_index=True)[1])
    pairs = pairs[nearest[links[nearest, 0] != links[nearest, 1]][: 2 * len(np.unique(group))]]
    if len(pairs):
        group = _joined(group, *_probed(mixture, pairs, space, log_likelihood))
    return Atlas(mixture, np.unique(group, return_inverse=True)[1])
