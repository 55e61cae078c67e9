"""The customary checks of MCMC chains. They inform the reader; the verdict does not use them.

`chains` is one quantity's draws, shaped (walkers, n). A statistic is NaN where it is undefined.
Rank normalisation, and the bulk and tail sizes, follow Vehtari et al. (2021), arXiv:1903.08008.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ptmpi.analysis.intervals import unwrap
from ptmpi.arrays import Floats, Ints
from ptmpi.record import Record

SHORTEST = 4  # each half of a chain needs two draws for a variance
TAILS = (0.05, 0.95)
MOST_DIRECT_LAGS = 64  # which cost less than a Fourier transform, and usually suffice


@dataclass(frozen=True)
class Diagnostics:
    """Each walker is one chain. Dictionaries are by parameter, except `acceptance`."""

    burn_in: Ints  # (walkers,), in draws after the warm-up, by the median-likelihood rule
    acceptance: dict[str, float]  # by move, at T=1
    effective_length: dict[str, float]  # draws over the lag where autocorrelation falls below 0.5
    gelman_rubin: dict[str, float]
    r_hat: dict[str, float]  # rank-normalised and split
    ess_bulk: dict[str, float]
    ess_tail: dict[str, float]
    betas: tuple[float, ...]  # from cold to hot
    swap_rates: tuple[float, ...]  # between neighbours in `betas`
    round_trips: int


def diagnose(record: Record, columns: Iterable[Floats], log_likelihood: Floats) -> Diagnostics:
    """`columns` has each free parameter's chains, shaped like `log_likelihood`: (walkers, n)."""
    outcome = record.outcome
    length, classic, r_hat, bulk, tail = {}, {}, {}, {}, {}
    for parameter, column in zip(record.job.parameters, columns, strict=True):
        name, values = parameter.name, unwrap(np.ascontiguousarray(column), parameter)
        length[name] = effective_length(values)
        classic[name] = gelman_rubin(values)
        r_hat[name], bulk[name], tail[name] = rank_statistics(values)
    return Diagnostics(
        burn_in=burn_in(log_likelihood),
        acceptance=outcome.acceptance,
        effective_length=length,
        gelman_rubin=classic,
        r_hat=r_hat,
        ess_bulk=bulk,
        ess_tail=tail,
        betas=outcome.betas,
        swap_rates=outcome.swap_rates,
        round_trips=outcome.round_trips,
    )


def burn_in(log_likelihood: Floats) -> Ints:
    """For each walker, the first draw that reaches the median likelihood of its chain."""
    if not log_likelihood.size:
        return np.empty(0, np.int64)
    reached = log_likelihood >= np.median(log_likelihood, axis=1, keepdims=True)
    return np.asarray(reached.argmax(axis=1), np.int64)


def usable(chains: Floats) -> bool:
    return chains.shape[1] >= SHORTEST and bool(np.isfinite(chains).all() and np.ptp(chains) > 0)


def pooled_variance(chains: Floats) -> float:
    """The variance within chains plus the variance of their means."""
    between = chains.mean(axis=1).var(ddof=1) if len(chains) > 1 else 0
    return float(chains.var(axis=1).mean() + between)


def gelman_rubin(chains: Floats) -> float:
    """The classic R-hat: the spread of all draws over the spread within a chain."""
    if len(chains) < 2 or chains.shape[1] < 2 or not np.ptp(chains) > 0:
        return np.nan
    within = float(chains.var(axis=1, ddof=1).mean())
    return float(np.sqrt(pooled_variance(chains) / within)) if within else np.inf


def autocorrelation(chains: Floats) -> Floats:
    """Over all chains, at each lag until it has died away. It stays high if the chains disagree."""
    length, centred = chains.shape[1], chains - chains.mean(axis=1, keepdims=True)
    variance, pooled = float(np.vdot(centred, centred)) / chains.size, pooled_variance(chains)

    def normalised(covariance: Floats) -> Floats:
        correlation = 1 - (variance * length / (length - 1) - covariance) / pooled
        return np.concatenate([[1.0], correlation[1:]])

    covariance = [variance]
    for lag in range(1, min(length, MOST_DIRECT_LAGS)):
        covariance.append(np.vecdot(centred[:, lag:], centred[:, :-lag]).sum() / chains.size)
        if lag % 2 == 0 and (found := normalised(np.array(covariance)))[-3:-1].sum() < 0:
            return found
    padded = 1 << (2 * length - 1).bit_length()  # a power of two is fast, and nothing wraps
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    return normalised(np.fft.irfft(power, padded)[:length] / length)


def effective_length(chains: Floats) -> float:
    """All draws, divided by the first lag at which the autocorrelation is below 0.5."""
    if not usable(chains):
        return np.nan
    below = np.flatnonzero(autocorrelation(chains) < 0.5)
    return chains.size / int(below[0] if below.size else chains.shape[1])


def effective_size(chains: Floats) -> float:
    """All draws over the autocorrelation time, by Geyer's initial monotone sequence."""
    if not np.ptp(chains):
        return float(chains.size)
    correlation = autocorrelation(chains)
    count = max((len(correlation) - 1) // 2, 1)
    pairs = correlation[: 2 * count].reshape(-1, 2).sum(axis=1)
    last = int(np.append(np.flatnonzero(pairs <= 0), count - 1)[0])
    remainder = correlation[2 * last] if pairs[last] >= 0 else max(correlation[2 * last], 0)
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + remainder
    return float(chains.size / max(time, 1 / np.log10(chains.size)))


def halves(chains: Floats) -> Floats:
    """Each chain as two, so that a drift shows as disagreement."""
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def normal_scores(ordered: Floats, order: Ints) -> Floats:
    """The normal quantile of each rank, put back in its place in `order`. Ties share their mean."""
    from scipy.special import ndtri  # here, since a summary starts sooner without SciPy

    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    ranks, scores = (edges[:-1] + edges[1:] + 1) / 2, np.empty(len(order))
    scores[order] = np.repeat(ndtri((ranks - 3 / 8) / (len(order) + 1 / 4)), np.diff(edges))
    return scores


def rank_statistics(chains: Floats) -> tuple[float, float, float]:
    """Rank-normalised split R-hat, bulk ESS and tail ESS."""
    if not usable(chains):
        return np.nan, np.nan, np.nan
    split = halves(chains)
    order = split.argsort(axis=None)
    ordered, middle = split.take(order), split.size // 2
    scores = normal_scores(ordered, order).reshape(split.shape)
    # Outwards from the median the distances are two rising runs, which a stable sort only merges.
    outwards = np.r_[middle - 1 : -1 : -1, middle : split.size]
    distances = np.abs(ordered[outwards] - ordered[middle - 1 : middle + 1].mean())
    merged = distances.argsort(kind="stable")
    folded = normal_scores(distances[merged], order[outwards[merged]]).reshape(split.shape)
    r_hat = float(np.fmax(gelman_rubin(scores), gelman_rubin(folded)))
    tail = min(effective_size((split <= edge) * 1.0) for edge in np.quantile(chains, TAILS))
    return r_hat, effective_size(scores), tail
