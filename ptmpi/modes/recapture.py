"""Which of the known modes an independent replicate has reached again, as in capture-recapture."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import cluster_sample
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.policy import POLICY
from ptmpi.space import Space

MASS_THAT_MATTERS = 0.02
COUNTED_MODES = 10  # the heaviest. Among hundreds, the light ones are also the hard ones to reach
FAR = 5.0  # standard deviations of a component's chi-squared, past which a point is not in it


@dataclass(frozen=True)
class KnownModes:
    space: Space
    mixture: Mixture
    mode_of: Ints  # (components,)
    masses: Floats  # (modes,)
    heights: Floats  # (modes,): the mean log posterior of their draws

    @staticmethod
    def of(mixture: Mixture, sample: WeightedSample, space: Space) -> KnownModes:
        mode_of, modes, masses = cluster_sample(mixture, sample, 1, space)
        totals = np.bincount(modes, sample.weights * sample.log_posterior(space), len(masses))
        return KnownModes(space, mixture, mode_of, masses, totals / (masses + 1e-300))

    def nearest(self, latent: Floats) -> Ints:
        return self.mode_of[self.mixture.nearest(latent, self.space)]

    def reached(self, coverage: Coverage, latent: Floats, values: Floats) -> Floats:
        """Those of the points that lie in a mode, with log posterior `values` as high as its."""
        is_high = values > self.heights[self.nearest(latent)]
        is_inside = self.mixture.holds(latent, self.space, FAR)
        return latent[is_inside & (is_high | coverage.matches(latent, values, self.space))]

    def recaptured(self, points: Floats) -> tuple[Floats, float, float]:
        """One of the points for each component, and the shares of the modes that those are in: by
        mass, and by count."""
        # A mode may have been dropped for a far heavier one.
        points = points[self.mixture.holds(points, self.space, FAR)]
        components, firsts = np.unique(self.mixture.nearest(points, self.space), return_index=True)
        masses = self.masses
        is_reached = np.isin(np.arange(len(masses)), self.mode_of[components])
        heaviest = np.argsort(-masses)[:COUNTED_MODES]
        heaviest = heaviest[masses[heaviest] > POLICY.negligible_mass]
        # Where every mode is light, any mass that matters is in several, and one would show.
        several = max(1, MASS_THAT_MATTERS / masses.max())
        by_mass, by_count = (
            float(1 - max(0.0, 1 - share) ** several)
            for share in (masses[is_reached].sum(), is_reached[heaviest].mean())
        )
        return points[firsts], by_mass, by_count
