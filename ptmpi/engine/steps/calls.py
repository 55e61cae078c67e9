"""Likelihood calls as the engine makes them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.state.grid import Grid
from ptmpi.model import Evaluation, Model
from ptmpi.record import BestFit

Evaluate = Callable[[Floats], Evaluation]
HOPELESS = -1e100  # stand-ins for zero likelihood, such as -1e300, would overflow when squared
LARGEST_BATCH = 100_000


@dataclass
class Meter:
    """Evaluates latent points, and counts."""

    evaluate: Evaluate
    calls: int = 0
    nans: int = 0

    def __call__(self, latent: Floats) -> Grid:
        """States for (n, dim) points."""
        points, values = np.empty_like(latent), np.empty(len(latent))
        for start in range(0, len(latent), LARGEST_BATCH):
            rows = slice(start, start + LARGEST_BATCH)
            found = self.evaluate(latent[rows])
            points[rows], values[rows] = found.points, found.log_likelihood
            self.calls, self.nans = self.calls + found.calls, self.nans + found.nans
        values[values < HOPELESS] = -np.inf
        return Grid(latent, points, values, np.zeros(len(latent)))


def better_fit(
    best: BestFit | None, model: Model, points: Floats, tempered: Floats
) -> BestFit | None:
    """The best of `best` and (n, dim) points, given the term that the engine tempers."""
    possible = np.isfinite(tempered)
    if not possible.any():
        return best
    points = points[possible]
    log_likelihood = tempered[possible] - model.log_correction(points)
    log_posterior = log_likelihood + model.log_prior(points)
    top = int(np.argmax(np.where(np.isfinite(log_posterior), log_posterior, -np.inf)))
    if best is not None and not log_posterior[top] > best.log_posterior:
        return best
    return BestFit(points[top].copy(), float(log_likelihood[top]), float(log_posterior[top]))
