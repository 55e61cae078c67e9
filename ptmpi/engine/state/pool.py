"""A bounded, weighted memory of one rung's recent draws, from which it learns."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.engine.state.grid import fieldwise, joined
from ptmpi.mixture.density import Mixture
from ptmpi.mixture.fitting import Sample
from ptmpi.space import Space
from ptmpi.tempering.annealing import effective_count, normalised, resample


def spread_out(size: int, count: int) -> Ints:
    """At most `count` indices, evenly spread over `size` and ending at the last."""
    return np.asarray(
        (size - 1 - np.arange(min(size, count)) * size // max(1, min(size, count)))[::-1]
    )


@dataclass(frozen=True)
class Pool:
    latent: Floats  # (rows, walkers, dim), oldest first
    log_likelihood: Floats  # (rows, walkers)
    weights: Floats  # (rows, walkers); a fresh draw weighs 1

    @staticmethod
    def of(latent: Floats, log_likelihood: Floats) -> "Pool":
        """From (steps, copies, walkers, ...) arrays, or from (rows, walkers, ...) ones."""
        walkers, dim = latent.shape[-2:]
        values = log_likelihood.reshape(-1, walkers)
        return Pool(latent.reshape(-1, walkers, dim), values, np.ones_like(values))

    def __len__(self) -> int:
        return len(self.weights)

    def rows(self, index: Ints | slice) -> "Pool":
        return fieldwise(lambda array: array[index], self)

    def thinned(self, count: int) -> "Pool":
        return self.rows(spread_out(len(self), count))

    def refreshed(self, new: "Pool", new_share: float, most: int) -> "Pool":
        """Add new draws as about `new_share` of the rows; the oldest go first."""
        new = new.thinned(max(1, round(most * new_share)))
        room = min(most - len(new), round(len(new) * (1 - new_share) / new_share))
        recent = self.rows(slice(min(len(self) // 4, max(0, len(self) - room)), None))
        return joined([recent.thinned(room), new])

    def cooled(self, step: float) -> "Pool":
        """Reweighted to a beta that is higher by `step`."""
        weights = normalised(step * self.log_likelihood + np.log(self.weights + 1e-300))
        return Pool(self.latent, self.log_likelihood, weights * effective_count(weights))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Latent points of equal weight, (count, dim)."""
        return self.latent.reshape(-1, self.latent.shape[-1])[
            resample(self.weights.ravel(), count, rng)
        ]

    def sample(self, half: Bools, mixture: Mixture, space: Space) -> Sample:
        """For fitting. Its effective size comes from how the walkers' means scatter."""
        rows, walkers, dim = self.latent.shape
        latent, weights = self.latent.reshape(-1, dim), self.weights / self.weights.sum()
        nearest = mixture.nearest(latent, space)
        offsets = space.wrap(latent - mixture.means[nearest]) / mixture.widths[nearest]
        offsets = np.clip(offsets, -3, 3)
        offsets -= weights.ravel() @ offsets
        by_walker = np.einsum("rw,rwd->wd", weights, offsets.reshape(rows, walkers, dim))
        count = (weights.ravel() @ offsets**2).sum() / (np.square(by_walker).sum() + 1e-300)
        # Short directions, which matter most to the fit, forget sooner than the means do.
        count = np.clip(2 * count, 1, effective_count(weights))
        sample = Sample(
            latent, weights.ravel() * count, np.tile(half, rows), self.log_likelihood.ravel()
        )
        return sample.select(weights.ravel() > 1e-3 / weights.size).distinct()
