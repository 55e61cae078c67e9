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
PROBES = np.array([0.04, 0.12, 0.23, 0.35, 0.44, 0.53, 0.62, 0.76, 0.87, 0.96])
SHARED_POINTS = 0.75  # each point adds at most a quarter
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
    apart = np.minimum(apart, apart.T)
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
    shared, summed = weighted @ shares.T, (weighted * heights) @ shares.T
    first, second = np.nonzero(np.triu((shares @ shares.T > SHARED_POINTS) & (shared > 0), 1))
    border = summed[first, second] / shared[first, second]
    return own, np.column_stack([first, second]), border


def _probed(
    mixture: Mixture, pairs: Ints, space: Space, log_likelihood: Height
) -> tuple[Floats, Ints, Floats]:
    """The height at each mean, the pairs, and the lowest height on the line between their means."""
    start, end = mixture.means[pairs.T]
    lines = space.wrap(start + PROBES[:, None, None] * space.wrap(end - start))
    latent = np.vstack([mixture.means, *lines])
    peaks, between = np.split(log_likelihood(latent) + space.log_prior(latent), [mixture.size])
    return peaks, pairs, np.vstack([between.reshape(len(PROBES), -1), peaks[pairs.T]]).min(axis=0)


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
