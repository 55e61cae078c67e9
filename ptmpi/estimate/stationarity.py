"""The one test of stationarity, and the burn-in that follows from it.

It compares each walker's early and late averages by a paired t test, after Geweke (1992).
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from ptmpi.arrays import Floats
from ptmpi.estimate.bridge import bridge_estimate
from ptmpi.estimate.errors import effective_sizes, standard_error
from ptmpi.estimate.statistics import Batch, ChainStatistics, features, total
from ptmpi.policy import POLICY
from ptmpi.tempering.trace import Trace

LEAST_GAIN = 1.05  # in the effective size, for which the first batch is dropped
RISE_FACTOR = 0.1  # on its p-value, which lets a sound run fail that test one time in a hundred


def drift_p_value(early: Floats, late: Floats, draws: int) -> float:
    """From averages (walkers, statistics) of `draws` or more, with Bonferroni's correction."""
    change = late - early
    # Rare sets may be empty early on, which hides their scatter; one draw's worth is the floor.
    size, error = np.abs(change.mean(axis=0)), standard_error(change) + 1 / (len(change) * draws)
    p_values = 2 * stdtr(len(change) - 1, -size / error)
    return float(min(1, len(size) * p_values[size > POLICY.notable_mass].min(initial=1)))


def round_is_stationary(trace: Trace) -> bool:
    values = features(trace.cold)
    below = values <= np.median(values[-1], axis=(0, 1))
    early, late = (half.mean(axis=(0, 1)) for half in np.array_split(below, 2))
    return drift_p_value(early, late, trace.steps) >= POLICY.false_alarm


def _averages(batch: Batch, log_constant: float) -> Floats:
    """By walker: the marginals, the modes' weights and the evidence."""
    evidence = np.full(len(batch.below), np.nan)
    if batch.bridge.all():
        log_evidence, influence = bridge_estimate(batch.bridge, log_constant)
        evidence = log_evidence - log_constant + influence
    shares = np.hstack([batch.below.reshape(len(evidence), -1), batch.visits]) / batch.draws
    return np.column_stack([shares, evidence])


def kept_p_value(statistics: ChainStatistics) -> float:
    """Of the first third of the kept draws against the last half."""
    early = total(statistics.batches[: statistics.batches_holding(1 / 3)])
    late = total(statistics.batches[statistics.batches_holding(1 / 2) :])
    before, after = (_averages(batch, statistics.log_constant) for batch in (early, late))
    # Mass that is still being found raises the evidence, so a rise has a test of its own.
    rise = after[:, -1] - before[:, -1]
    rising = float(stdtr(len(rise) - 1, -rise.mean() / (standard_error(rise) + 1e-12)))
    rising = rising * RISE_FACTOR if rise.mean() > 2 * POLICY.notable_mass else 1
    return min(drift_p_value(before, after, early.draws), rising)


def burned_in(statistics: ChainStatistics, chains: int) -> ChainStatistics:
    """Drop the first batches while they drift, lie within the burn-in, or only add noise."""
    while len(statistics.batches) > 2:
        whole = statistics.whole
        if kept_p_value(statistics) < POLICY.false_alarm:
            # What is left was chosen for passing, so only more draws can test it.
            statistics = statistics.without_first(statistics.batches_holding(1 / 2))
            return replace(statistics, retest_at=whole.draws)
        sizes, later = effective_sizes(whole), effective_sizes(total(statistics.batches[1:]))
        wanted = min(POLICY.burn_in * chains / sizes.min(), 0.5) * whole.draws
        # Rounds that were tuned much worse than the later ones add more noise than draws.
        noisy = later.min() > LEAST_GAIN * sizes.min() and np.log(later / sizes).mean() > 0
        if not (noisy or statistics.discarded < wanted):
            break
        statistics = statistics.without_first(1)
    return statistics
