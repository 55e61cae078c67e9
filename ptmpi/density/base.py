"""What a density offers, and the weighted points that it is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.model import Model
from ptmpi.rng import TileRandom
from ptmpi.space import Space
from ptmpi.walkers import Walkers, fieldwise
from ptmpi.weights import evenly_spaced, normalised, resample


class Density(Protocol):
    """A draw that falls outside the latent space is refused, so the density is exact as it is."""

    def sample(self, random: TileRandom, space: Space) -> tuple[Floats, Bools]:
        """A draw for each walker, (rungs, walkers, dim), and whether it is inside the space."""

    def log_density(self, latent: Floats, space: Space) -> Floats:
        """Of points (..., n, dim)."""


@dataclass(frozen=True)
class WeightedSample:
    """States of chains and importance-weighted proposals, which together follow one density."""

    latent: Floats  # (n, dim)
    log_likelihood: Floats  # (n,)
    weights: Floats  # (n,), on any scale
    walker: Ints  # (n,): the one that held or proposed the point
    independence: Floats  # (n,): 1 for an independent point, and less for a state of a chain
    gradient: Floats  # (n, dim or 0), as in `Walkers`
    blobs: Floats  # (n, blobs)

    @staticmethod
    def of(states: Walkers, weights: Floats | None = None) -> WeightedSample:
        """From states (..., walkers): of chains, or independent ones with their `weights`."""
        flat, shape = states.reshape(-1), states.log_likelihood.shape
        return WeightedSample(
            flat.latent,
            flat.log_likelihood,
            np.ones(len(flat)) if weights is None else weights.ravel(),
            np.arange(len(flat)) % shape[-1],
            np.full(len(flat), 0.5 if weights is None else 1),
            flat.gradient,
            flat.blobs,
        )

    def __getitem__(self, rows: slice | NDArray[Any]) -> WeightedSample:
        return fieldwise(lambda array: array[rows], self)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def half(self) -> Bools:
        """Two sets of walkers that share no ancestors, for cross-validation."""
        return np.asarray(self.walker % 2 == 0)

    @property
    def count(self) -> float:
        """The number of independent draws that the sample is worth."""
        return float(self.counts(np.ones(len(self))))

    def counts(self, shares: Floats) -> Floats:
        """The same for parts of it, given each point's share in each, (..., n)."""
        weighted = shares * self.weights
        variance = np.square(weighted) @ (1 / self.independence)
        return np.asarray(weighted.sum(axis=-1) ** 2 / (variance + 1e-300))

    def log_posterior(self, space: Space) -> Floats:
        return self.log_likelihood + space.log_prior(self.latent)

    def with_total(self, total: float) -> WeightedSample:
        return replace(self, weights=self.weights * (total / (self.weights.sum() + 1e-300)))

    def dealt_to(self, walkers: int) -> WeightedSample:
        """Points that came in one row, as if so many walkers had made them in turn."""
        return replace(self, walker=self.walker % walkers)

    def tempered(self, step: float) -> WeightedSample:
        """Reweighted to a beta that is higher by `step`."""
        weights = normalised(step * self.log_likelihood + np.log(self.weights))
        return replace(self, weights=weights + 1e-300)

    def thinned(self, most: int) -> WeightedSample:
        """At most so many points, with the same total weight. Chains lose little by it."""
        if len(self) <= most:
            return self
        # Shifted by a step that varies, lest a regular stride meet only some of the walkers.
        shifts = np.arange(most) * np.sqrt(2) % 1 * (len(self) // max(most, 1))
        kept = self[evenly_spaced(len(self), most) - shifts.astype(np.int64)]
        chained = np.minimum(kept.independence * len(self) / max(most, 1), 0.99)
        independence = np.where(kept.independence < 1, chained, 1)
        return replace(kept, independence=independence).with_total(self.weights.sum())

    def heaviest(self, most: int) -> WeightedSample:
        return self[np.sort(np.argsort(-self.weights)[:most])] if len(self) > most else self

    def without_faint(self, share: float) -> WeightedSample:
        """Without the points that have under this share of a typical draw's weight."""
        typical = self.weights @ np.log(self.weights + 1e-300) / self.weights.sum()
        return self[self.weights >= share * np.exp(typical)]

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Latent points of equal weight, (count, dim)."""
        return self.latent[resample(self.weights, count, rng)]

    def states(self, model: Model, count: int, rng: np.random.Generator) -> Walkers:
        """The same as (count,) states."""
        chosen = self[resample(self.weights, count, rng)]
        states = Walkers.plain(chosen.latent, model.to_points(chosen.latent), chosen.log_likelihood)
        return replace(states, gradient=chosen.gradient, blobs=chosen.blobs)

    def distinct(self) -> WeightedSample:
        """With each repeated point once, and its weight truncated (Ionides 2008)."""
        _, first, copy_of = np.unique(
            self.latent.sum(axis=1), return_index=True, return_inverse=True
        )
        weights = np.bincount(copy_of, self.weights)
        return replace(
            self[first],
            weights=np.minimum(weights, weights.sum() * 0.5 / np.sqrt(len(weights))),
            independence=np.minimum(np.bincount(copy_of, self.independence), 1),
        )
