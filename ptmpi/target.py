"""The posterior as the phases call it: latent points to states, with a count and the best fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model import Evaluation, Model
from ptmpi.record import BestFit
from ptmpi.symmetry import Symmetry
from ptmpi.walkers import Walkers

Evaluate = Callable[[Floats], Evaluation]
LOWEST_LOG_LIKELIHOOD = -1e100  # stand-ins for zero, such as -1e300, would overflow when squared
LARGEST_BATCH = 100_000  # rows, which bounds the memory of a vectorised likelihood


@dataclass
class Target:
    model: Model
    evaluate: Evaluate
    symmetry: Symmetry | None = None  # if given, unsorted points have zero likelihood
    best: BestFit | None = None
    tracks_best: bool = True  # off within a round, whose trace is looked through at its end
    calls: int = 0
    nans: int = 0

    def __call__(self, latent: Floats) -> Walkers:
        """States for (n, dim) points."""
        found = self._evaluated(latent)
        self.calls, self.nans = self.calls + found.calls, self.nans + found.nans
        values, from_prior = found.log_likelihood, np.zeros(len(latent))
        values[values < LOWEST_LOG_LIKELIHOOD] = -np.inf
        states = Walkers(latent, found.points, values, from_prior, found.gradient, found.blobs)
        if self.tracks_best:
            self.see(states)
        return states

    def _evaluated(self, latent: Floats) -> Evaluation:
        if not self.symmetry and 0 < len(latent) <= LARGEST_BATCH:
            return self.evaluate(np.ascontiguousarray(latent))
        found, wanted = self.model.blank(len(latent)), np.arange(len(latent))
        if self.symmetry:
            wanted = wanted[self.symmetry.is_sorted(latent)]
        for start in range(0, len(wanted), LARGEST_BATCH):
            rows = wanted[start : start + LARGEST_BATCH]
            found.fill(rows, self.evaluate(latent[rows]))
        return found

    def log_likelihood(self, latent: Floats) -> Floats:
        return self(latent).log_likelihood

    def gradient(self, latent: Floats) -> Floats:
        """Of the log-likelihood, if the model has one. NaN where the likelihood is zero."""
        states = self(latent)
        return np.where(np.isfinite(states.log_likelihood)[:, None], states.gradient, np.nan)

    def canonical(self, latent: Floats) -> Floats:
        """The same (n, dim) points, with angles wrapped and symmetric components sorted."""
        latent = self.model.relabel(self.model.space.wrap(latent))
        return self.symmetry.sort(latent) if self.symmetry else latent

    def log_posterior(self, states: Walkers) -> Floats:
        """Of (n,) states, in the user's coordinates, whose maximum is not the latent space's."""
        values, possible = states.log_likelihood.copy(), np.isfinite(states.log_likelihood)
        points = states.points[possible]
        values[possible] += self.model.log_prior(points) - self.model.log_correction(points)
        return np.where(np.isfinite(values), values, -np.inf)

    def see(self, states: Walkers) -> None:
        """Take the best of (n,) states as the best fit, if it is better."""
        values = self.log_posterior(states)
        if values.max(initial=-np.inf) > (self.best.log_posterior if self.best else -np.inf):
            top = states[np.array([values.argmax()])]
            log_likelihood = top.log_likelihood - self.model.log_correction(top.points)
            self.best = BestFit(top.points[0], float(log_likelihood[0]), float(values.max()))
