"""Effective sizes, errors and tests of agreement, from the ledger's sums."""

import numpy as np
from scipy.special import fdtrc, stdtr

from ptmpi.arrays import Floats, Ints
from ptmpi.engine.judging.ledger import Epoch, Ledger, total
from ptmpi.tempering.bridge import bridge_estimate

NOTABLE_MODE = 0.01
FALSE_ALARM = 1e-3  # the chance that a healthy run fails a test of agreement at any one look
TRIFLE = 0.005  # of probability, or nats of evidence: a smaller disagreement matters to no one
MEMORIES_DISCARDED = 2  # autocorrelation times, at the least, between the anneal and kept draws


def standard_error(by_walker: Floats) -> Floats:
    return np.asarray(by_walker.std(axis=0, ddof=1) / np.sqrt(len(by_walker)))


def _effective_size(shares: Floats, draws: int) -> Floats:
    """From each walker's share of draws in some sets, (walkers, features, sets), by feature."""
    mean = shares.mean(axis=0)
    variance = mean * (1 - mean)
    varying = variance > 1e-3
    errors = np.where(varying, standard_error(shares) ** 2 / np.maximum(variance, 1e-3), 0)
    error = errors.sum(axis=-1) / np.maximum(varying.sum(axis=-1), 1)
    return np.asarray(1 / np.maximum(error, 1 / (draws * len(shares))))


def _notable_modes(epoch: Epoch) -> Floats:
    shares = epoch.visits / epoch.draws
    return shares[:, shares.mean(axis=0) > NOTABLE_MODE]


def effective_sizes(epoch: Epoch) -> Floats:
    """For each parameter, the log-likelihood, and last the choice of mode."""
    features = _effective_size(epoch.below / epoch.draws, epoch.draws)
    return np.append(features, _effective_size(_notable_modes(epoch)[:, None], epoch.draws))


def _statistics(epoch: Epoch, log_pivot: float) -> Floats:
    """All that must agree, by walker: marginals, mode weights and the evidence."""
    columns = [epoch.below.reshape(len(epoch.below), -1) / epoch.draws, epoch.visits / epoch.draws]
    if epoch.bridge.all():
        log_evidence, influence = bridge_estimate(epoch.bridge, log_pivot)
        columns.append((log_evidence - log_pivot + influence)[:, None])
    else:
        columns.append(np.full((len(epoch.below), 1), np.nan))
    return np.hstack(columns)


def _overall_chance(chances: Floats, differences: Floats) -> float:
    """Bonferroni's bound over all the statistics, ignoring trifles and those not to be had."""
    return float(min(1, len(chances) * chances[np.abs(differences) > TRIFLE].min(initial=1)))


def drift_chance(ledger: Ledger, early: int, late: int) -> float:
    """The chance of so large a change from the first `early` epochs to those from `late` on."""
    before, after = total(ledger.epochs[:early]), total(ledger.epochs[late:])
    change = _statistics(after, ledger.log_pivot) - _statistics(before, ledger.log_pivot)
    # Rare sets may be empty early on, which hides their scatter; one draw's worth is the floor.
    error = standard_error(change) + 1 / (len(change) * before.draws)
    chances = 2 * stdtr(len(change) - 1, -np.abs(change.mean(axis=0)) / error)
    return _overall_chance(chances, change.mean(axis=0))


def agreement_chance(epoch: Epoch, log_pivot: float, population: Ints) -> float:
    """The chance of populations so far apart, by analysis of variance."""
    values, sizes = _statistics(epoch, log_pivot), np.bincount(population)
    means = (population == np.arange(len(sizes))[:, None]) @ values / sizes[:, None]
    groups, rest = len(sizes) - 1, len(values) - len(sizes)
    between = sizes @ np.square(means - values.mean(axis=0)) / groups
    within = np.square(values - means[population]).sum(axis=0) / rest
    chances = fdtrc(groups, rest, between / (within + 1 / epoch.draws**2))
    return _overall_chance(chances, np.ptp(means, axis=0) / 2)


def epochs_holding(ledger: Ledger, share: float) -> int:
    """How many of the first epochs hold about `share` of the draws; at least one, never all."""
    held = np.cumsum([epoch.draws for epoch in ledger.epochs])
    return 1 + int(np.abs(held[:-1] / held[-1] - share).argmin())


def overall_drift_chance(ledger: Ledger) -> float:
    return drift_chance(ledger, epochs_holding(ledger, 1 / 3), epochs_holding(ledger, 1 / 2))


def trimmed(ledger: Ledger, cells: int) -> Ledger:
    """Give the first epochs back to the warm-up while there is reason to distrust them."""
    while len(ledger.epochs) > 2:
        whole, first = total(ledger.epochs), ledger.epochs[0]
        sizes, later = effective_sizes(whole), effective_sizes(total(ledger.epochs[1:]))
        too_soon = ledger.discarded < MEMORIES_DISCARDED * cells * whole.draws / sizes.min()
        # Rounds that were tuned much worse than the later ones add more noise than draws.
        noisy = later.min() > 1.05 * sizes.min() and np.log(later / sizes).mean() > 0
        if overall_drift_chance(ledger) < FALSE_ALARM:
            return ledger.without_first(epochs_holding(ledger, 1 / 3))
        differs = (
            drift_chance(ledger, 1, 1) < (30 if first.draws < whole.draws / 4 else 1) * FALSE_ALARM
        )
        if not (differs or noisy or (too_soon and ledger.discarded < whole.draws / 2)):
            break
        ledger = ledger.without_first(1)
    return ledger


def has_moved_away(ledger: Ledger) -> bool:
    """Whether the thresholds no longer divide the posterior as they did."""
    whole = total(ledger.epochs)
    shares = whole.below.mean(axis=0) / whole.draws
    return bool(np.abs(shares - ledger.expected).max() > 0.25)
