"""Estimates with their errors: effective sizes, the modes' weights and the evidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from ptmpi.arrays import Floats
from ptmpi.estimate.bridge import bridge_estimate
from ptmpi.estimate.coverage import doubt
from ptmpi.estimate.statistics import Batch, ChainStatistics, total
from ptmpi.policy import POLICY

LEAST_VARIANCE = 0.01  # of an indicator; a rarer or a commoner set gives too noisy a size
SETTLED_AFTER = 0.65  # of the kept draws, from which MBAR uses the hot rungs
MOST_UNDERRATED = 0.08  # past this share the proposal is rough everywhere, and not thin in places
FEWEST_VISITS = 20  # effective ones; a mode with fewer is weighed by importance sampling


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float


def standard_error(by_walker: Floats) -> Floats:
    return np.asarray(by_walker.std(axis=0, ddof=1) / np.sqrt(len(by_walker)))


def stated_error(by_walker: Floats) -> Floats:
    """Widened by Student's t, so that three errors are as rare as if their size were known."""
    return np.asarray(standard_error(by_walker) * stdtrit(len(by_walker) - 1, ndtr(3)) / 3)


def _effective_size(shares: Floats, draws: int) -> Floats:
    """From each walker's share of draws in some sets, (walkers, features, sets), by feature."""
    mean = shares.mean(axis=0)
    variance = mean * (1 - mean)
    varying = variance > LEAST_VARIANCE
    errors = varying * standard_error(shares) ** 2 / np.maximum(variance, LEAST_VARIANCE)
    error = errors.sum(axis=-1) / np.maximum(varying.sum(axis=-1), 1)
    return np.asarray(1 / np.maximum(error, 1 / (draws * len(shares))))


def effective_sizes(batch: Batch) -> Floats:
    """For each parameter, the log-likelihood, and last the choice of mode."""
    sets = (batch.below, batch.visits[:, None])
    return np.concatenate([_effective_size(each / batch.draws, batch.draws) for each in sets])


def stated_sizes(batch: Batch, of_pushes: float) -> Floats:
    """With an allowance for what every walker lacks, which their scatter cannot show.

    That is likely only where the proposal is thin, as it is if it underrates their own states,
    or where the pushes leave doubt.
    """
    worst, share = max(doubt(0, batch.underrated_share), of_pushes), 1 / POLICY.overstated_ess
    return effective_sizes(batch) * np.interp(worst, [0, 1], [1, share])


def unseen_mass(batch: Batch, of_pushes: float) -> float:
    """The same allowance, in the evidence's error."""
    (of_root, of_share), share = POLICY.unseen_mass, batch.underrated_share
    by_chains = of_root * np.sqrt(share) + of_share * min(share, MOST_UNDERRATED)
    return float(max(by_chains, POLICY.unpushed_mass * of_pushes))


def mode_weights(batch: Batch) -> tuple[Floats, Floats]:
    """Their values, which sum to one, and their errors."""
    shares = batch.visits / batch.draws
    if batch.mode_weights.any():
        light = shares.mean(axis=0) * effective_sizes(batch).min() < FEWEST_VISITS
        weighed = batch.mode_weights / batch.mode_weights.sum(axis=1).mean()
        shares = np.where(light, weighed, shares)
    shares = shares / shares.sum(axis=1).mean()
    return shares.mean(axis=0), stated_error(shares)


def bridge_evidence(statistics: ChainStatistics) -> Estimate | None:
    if not statistics.whole.bridge.any(axis=1).all():
        return None
    value, influence = bridge_estimate(statistics.whole.bridge, statistics.log_constant)
    return Estimate(value, float(stated_error(influence)))


def ladder_evidence(statistics: ChainStatistics) -> Estimate | None:
    """By MBAR, from the latest draws, since the hot rungs settle last."""
    later = total(statistics.batches[statistics.batches_holding(SETTLED_AFTER) :])
    snapshots, summed, unbridged = later.ladder
    # The rung at beta = 0 covers only the part of the prior where the likelihood is not zero.
    drawn, found = statistics.whole.prior_draws
    if not (snapshots and found):
        return None
    variance = stated_error(later.ladder_influence / snapshots) ** 2 + 1 / found - 1 / drawn
    variance += (unbridged / snapshots) ** 2 / 3
    return Estimate(float(summed / snapshots + np.log(found / drawn)), float(np.sqrt(variance)))
