"""Group a mixture's components into separate peaks, so that a curved ridge is one mode."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.density import Mixture
from ptmpi.mixture.fitting import Sample, responsibilities
from ptmpi.space import Space

SHALLOW_DIP = 1.0  # nats below the lower peak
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


def _saddles(mixture: Mixture, space: Space) -> tuple[Ints, Floats]:
    """Pairs of near components, and the lowest log density on the line between their means."""
    apart = mixture.squared_radii(mixture.means, space)
    near = np.argsort(np.minimum(apart, apart.T), axis=1)[:, : NEIGHBOURS + 1]
    pairs = np.column_stack([np.repeat(np.arange(mixture.size), near.shape[1]), near.ravel()])
    start, end = mixture.means[pairs.T]
    lines = start + np.linspace(0, 1, 17)[:, None, None] * space.wrap(end - start)
    heights = mixture.log_density(lines.reshape(-1, space.dim), space)
    return pairs, heights.reshape(17, -1).min(axis=0)


def chart(mixture: Mixture, sample: Sample, space: Space) -> Atlas:
    """Join components that share points, or that no deep valley separates."""
    shares = responsibilities(mixture, mixture.squared_radii(sample.latent, space))
    counts = shares @ sample.weights + 1e-9
    overlap = (shares * sample.weights) @ shares.T / np.minimum.outer(counts, counts)
    heights = mixture.log_density(mixture.means, space)
    pairs, saddles = _saddles(mixture, space)
    group = np.arange(mixture.size)
    # Highest saddles first, or a broad low component would join every peak that stands on it.
    for index in np.argsort(-saddles):
        first, second = (group == group[k] for k in pairs[index])
        dip = min(heights[first].max(), heights[second].max()) - saddles[index]
        if dip < SHALLOW_DIP or overlap[tuple(pairs[index])] > SHARED_POINTS:
            group[second] = group[first][0]
    return Atlas(mixture, np.unique(group, return_inverse=True)[1])
