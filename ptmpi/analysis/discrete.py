"""The probability of each value of a discrete parameter, free or derived."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats

MOST_LEVELS = 24  # a quantity with no more values is discrete, whatever they are
MOST_WHOLE_NUMBERS = 200  # past this, an interval says more than a list


@dataclass(frozen=True)
class Probability:
    value: float
    probability: float
    error: float  # from the scatter of the walkers


def probabilities(chains: Floats) -> list[Probability]:
    """The most probable first, from (walkers, n) draws. Empty for a continuous quantity."""
    values = np.unique(chains[np.isfinite(chains)])
    if len(values) > (MOST_LEVELS if (values % 1).any() else MOST_WHOLE_NUMBERS):
        return []
    found = []
    for value in values.tolist():
        shares = (chains == value).mean(axis=1)
        error = shares.std(ddof=1) / np.sqrt(len(shares)) if len(shares) > 1 else np.nan
        found.append(Probability(value, float(shares.mean()), float(error)))
    return sorted(found, key=lambda each: -each.probability)
