"""Predict new modes from the known ones, at one likelihood call for each prediction.

Where the modes are combinations of separate choices, one mode plus the difference of two others is
often a mode too, and has the first one's shape.
"""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.policy import POLICY
from ptmpi.target import Target
from ptmpi.weights import normalised

MOST_PREDICTIONS, PREDICTIONS_PER_COMPONENT = 6000, 60  # which bound the calls
MOST_PEAKS = 256


def recombine(
    mixture: Mixture, coverage: Coverage, target: Target, starts: int, rng: np.random.Generator
) -> tuple[Mixture | None, Floats]:
    """Components for the predictions that the proposal underrates, weighted by their rough mass.

    The best `starts` of the others that lie in no known component may have just missed a mode.
    """
    space, odds = target.model.space, np.sqrt(mixture.weights)
    count = min(MOST_PREDICTIONS, 4 * mixture.size**3, PREDICTIONS_PER_COMPONENT * mixture.size)
    triples = np.unique(rng.choice(mixture.size, (count, 3), p=odds / odds.sum()), axis=0)
    base, plus, minus = triples[(triples[:, 2:] != triples[:, :2]).all(axis=1)].T
    predicted = space.wrap(mixture.means[base] + mixture.means[plus] - mixture.means[minus])
    apart = 9 + 2 * space.dim  # the squared radius beyond which a point is outside a component
    unknown = mixture.squared_radii(predicted, space).min(axis=0) > apart
    base, predicted = base[unknown], predicted[unknown]
    values = target(predicted).log_likelihood
    log_masses = coverage.log_density(predicted, values, space) + mixture.log_volumes[base]
    log_masses += space.dim * np.log(2 * np.pi) / 2
    new = log_masses > np.log(POLICY.negligible_mass / 10)
    new[new] = coverage.excess(predicted[new], values[new], space) > coverage.threshold
    peaks = replace(mixture.select(base), means=predicted)
    ranked = values + space.log_prior(predicted)
    left, chosen, near = np.isfinite(values), list[int](), list[int]()
    while left.any() and len(chosen) < MOST_PEAKS:
        best = int(np.where(left, ranked, -np.inf).argmax())
        (chosen if new[best] else near).append(best)
        left &= peaks.select(np.array([best])).squared_radii(predicted, space)[0] > apart
        left &= new | (len(near) < starts)
    rows = np.array(chosen)
    found = replace(peaks.select(rows), weights=normalised(log_masses[rows])) if chosen else None
    return found, predicted[near]
