"""Predict new modes from the known ones, at one likelihood call for each prediction.

Where the modes are combinations of separate choices, one mode plus the difference of two others is
often a mode too, and has the first one's shape.
"""

from dataclasses import replace

import numpy as np

from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.policy import POLICY
from ptmpi.target import Target
from ptmpi.weights import normalised

MOST_PREDICTIONS, MOST_PEAKS = 6000, 256


def recombine(
    mixture: Mixture, coverage: Coverage, target: Target, rng: np.random.Generator
) -> Mixture | None:
    """Components for the predictions that the proposal underrates, weighted by their rough mass."""
    space, odds = target.model.space, np.sqrt(mixture.weights)
    count = min(MOST_PREDICTIONS, 4 * mixture.size**3)
    triples = np.unique(rng.choice(mixture.size, (count, 3), p=odds / odds.sum()), axis=0)
    base, plus, minus = triples[(triples[:, 2:] != triples[:, :2]).all(axis=1)].T
    predicted = space.wrap(mixture.means[base] + mixture.means[plus] - mixture.means[minus])
    values = target(predicted).log_likelihood
    log_masses = coverage.log_density(predicted, values, space) + mixture.log_volumes[base]
    log_masses += space.dim * np.log(2 * np.pi) / 2
    new = log_masses > np.log(POLICY.negligible_mass / 10)
    new[new] = coverage.excess(predicted[new], values[new], space) > coverage.threshold
    peaks, chosen = replace(mixture.select(base), means=predicted), list[int]()
    while new.any() and len(chosen) < MOST_PEAKS:
        chosen.append(int(np.where(new, values, -np.inf).argmax()))
        radii = peaks.select(np.array(chosen[-1:])).squared_radii(predicted, space)[0]
        new &= radii > 9 + 2 * space.dim
    rows = np.array(chosen)
    return replace(peaks.select(rows), weights=normalised(log_masses[rows])) if chosen else None
