"""The mass of a prior that constraints have cut, or that a density has reweighted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri

from ptmpi.arrays import Floats
from ptmpi.space import Space

REPLICATES = 8
FIRST_BATCH = 2**10
LARGEST_BATCH = 2**15
MOST_POINTS = 2**17  # in each replicate
TARGET_ERROR = 0.002
USABLE_ERROR = 0.1


@dataclass(frozen=True)
class Normalisation:
    offset: float | None  # to add to the log evidence; None if there is no evidence
    error: float = 0.0
    note: str = ""


def renormalise(log_weight: Callable[[Floats], Floats], space: Space) -> Normalisation:
    """Integrate a weight over the latent prior, with the same points on every call and rank."""
    from scipy.stats import qmc

    sequences = [qmc.Sobol(space.dim, seed=seed) for seed in range(REPLICATES)]
    log_sums, count, error = np.full(REPLICATES, -np.inf), 0, np.inf
    while error > TARGET_ERROR and count < MOST_POINTS:
        batch = min(max(count, FIRST_BATCH), LARGEST_BATCH)
        for index, sequence in enumerate(sequences):
            cube = sequence.random(batch) + 2.0**-31  # the middle of each cell, so never zero
            terms = log_weight(space.from_noise(ndtri(cube), cube))
            log_sums[index] = np.logaddexp(log_sums[index], logsumexp(terms))
        count += batch
        if np.isfinite(log_sums).all():
            sums = np.exp(log_sums - log_sums.max())
            error = float(sums.std(ddof=1) / sums.mean() / np.sqrt(REPLICATES))
    if error > USABLE_ERROR:
        return Normalisation(
            None,
            note="The constraints or log_prior keep too little of the priors to be normalised, "
            "so there is no evidence. Narrow the priors to get one.",
        )
    offset = float(np.log(count * REPLICATES) - logsumexp(log_sums))
    return Normalisation(
        offset,
        error,
        f"The prior is renormalised after its constraints and log_prior, which adds {offset:.3f} "
        f"+/- {error:.3f} to the log evidence.",
    )
