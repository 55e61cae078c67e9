"""Group a mixture's components into separate peaks, so that a curved ridge is one mode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.density import Mixture
from ptmpi.mixture.fitting import Sample, responsibilities
from ptmpi.space import Space

Height = Callable[[Floats], Floats]

SHALLOW_DIP, DEEP_DIP = 1.0, 4.0  # nats below the lower peak
PROBES = np.array([0, 0.04, 0.12, 0.23, 0.35, 0.44, 0.53, 0.62, 0.76, 0.87, 0.96, 1])
SHARED_POINTS = 0.04  # of the lighter component; two equal Gaussians four widths apart share 0.035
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


def _profiles(mixture: Mixture, pairs: Ints, space: Space, height: Height) -> Floats:
    """Heights along the line between each pair's means, (probes, pairs)."""
    start, end = mixture.means[pairs.T]
    lines = space.wrap(start + PROBES[:, None, None] * space.wrap(end - start))
    return height(lines.reshape(-1, space.dim)).reshape(len(PROBES), -1)


def _joined(group: Ints, pairs: Ints, profiles: Floats, tolerances: Floats) -> Ints:
    """Join groups wherever the way between them dips too little below the lower one's peak."""
    group, peaks = group.copy(), np.full(len(group), -np.inf)
    np.maximum.at(peaks, pairs.T, profiles[[0, -1]])
    saddles = profiles.min(axis=0)
    # Highest saddles first, or a broad low component would join every peak that stands on it.
    for index in np.argsort(-saddles):
        first, second = (group == group[k] for k in pairs[index])
        if saddles[index] > min(peaks[first].max(), peaks[second].max()) - tolerances[index]:
            group[second] = group[first][0]
    return group


def chart(mixture: Mixture, sample: Sample, space: Space, log_likelihood: Height) -> Atlas:
    """Join components that no deep valley separates, in the mixture or else in the posterior."""
    shares = responsibilities(mixture, mixture.squared_radii(sample.latent, space))
    counts = shares @ sample.weights + 1e-9
    overlap = (shares * sample.weights) @ shares.T / np.minimum.outer(counts, counts)
    pairs = _neighbours(mixture, space)
    # Along a curved ridge the straight line dips, but neighbours there share many points.
    sharing = overlap[pairs[:, 0], pairs[:, 1]] > SHARED_POINTS
    profiles = _profiles(mixture, pairs, space, lambda rows: mixture.log_density(rows, space))
    group = _joined(
        np.arange(mixture.size), pairs, profiles, np.where(sharing, DEEP_DIP, SHALLOW_DIP)
    )

    # A gap in the mixture may be none in the posterior: try the nearest link between groups.
    links = np.sort(group[pairs], axis=1)
    tried = np.sort(np.unique(links, axis=0, return_index=True)[1])
    pairs = pairs[tried[links[tried, 0] != links[tried, 1]][: 2 * len(np.unique(group))]]
    if len(pairs):
        profiles = _profiles(
            mixture, pairs, space, lambda rows: log_likelihood(rows) + space.log_prior(rows)
        )
        group = _joined(group, pairs, profiles, np.full(len(pairs), SHALLOW_DIP))
    return Atlas(mixture, np.unique(group, return_inverse=True)[1])
