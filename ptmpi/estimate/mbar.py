"""The self-consistent recursion over all rungs (MBAR; Shirts and Chodera 2008).

Its fixed point minimises a convex function, and the plain recursion never raises that function.
Newton's step is taken instead wherever it does better, which is what makes it quick.
"""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.weights import log_sum_exp

TOLERANCE = 1e-5
MOST_PASSES = 50


@dataclass(frozen=True)
class Reweighting:
    log_normalisers: Floats  # (rungs,): log of the integral of L^beta, less the hottest rung's
    cold_weights: Floats  # (steps, rungs, walkers): each point's weight at the first beta
    influence: Floats  # (walkers,): their standard error is that of `log_normalisers[0]`
    changes: tuple[float, ...]  # the largest that each pass made
    unbridged: float  # nats by which rungs that do not overlap leave `log_normalisers[0]` open


def _first_guess(betas: Floats, log_likelihood: Floats) -> Floats:
    """Bridge each gap from both sides to its middle."""
    half_gaps = -np.diff(betas)[:, None] / 2
    by_rung = log_likelihood.transpose(1, 0, 2).reshape(len(betas), -1)
    ratios = log_sum_exp(half_gaps * by_rung[1:], 1) - log_sum_exp(-half_gaps * by_rung[:-1], 1)
    return np.append(np.cumsum(ratios[::-1])[::-1], 0)


def _shares(tempered: Floats, normalisers: Floats) -> tuple[Floats, float]:
    """Each rung's share of each point, and the convex objective."""
    terms = tempered - normalisers[:, None]
    top = terms.max(axis=0)
    shares = np.exp(np.maximum(terms - top, -200))
    totals = shares.sum(axis=0)
    return shares / totals, float((np.log(totals) + top).mean() + normalisers.mean())


def _inverse_curvature(shares: Floats) -> Floats:
    """For every rung but the hottest, whose normaliser is fixed."""
    curvature = np.diag(shares.sum(axis=1) + 1e-4) - shares @ shares.T
    return np.asarray(np.linalg.inv(curvature[:-1, :-1]), dtype=np.float64)


def _unbridged(betas: Floats, log_likelihood: Floats) -> Floats:
    """For each gap that no points span, half the range that its log ratio could take.

    The mean log-likelihood rises with beta, so the means on either side bound the ratio.
    """
    apart = log_likelihood.min(axis=(0, 2))[:-1] > log_likelihood.max(axis=(0, 2))[1:]
    return np.asarray(apart * np.diff(betas) * np.diff(log_likelihood.mean(axis=(0, 2))) / 2)


def reweight(betas: Floats, log_likelihood: Floats) -> Reweighting:
    """Solve for the normalisers from log-likelihoods shaped (steps, rungs, walkers)."""
    steps, rungs, walkers = log_likelihood.shape
    offset = log_likelihood.max()
    tempered = betas[:, None] * (log_likelihood.ravel() - offset)
    normalisers = _first_guess(betas, log_likelihood - offset)
    shares, objective = _shares(tempered, normalisers)
    changes: list[float] = []
    while len(changes) < MOST_PASSES and not (changes and changes[-1] < TOLERANCE):
        claimed = shares.sum(axis=1)
        change = np.append(_inverse_curvature(shares) @ (claimed[:-1] - steps * walkers), 0)
        shares, reached = _shares(tempered, normalisers + change)
        if not reached <= objective + 1e-12:
            change = np.log(claimed / claimed[-1])
            shares, reached = _shares(tempered, normalisers + change)
        normalisers, objective = normalisers + change, reached
        changes.append(float(np.abs(change).max()))
    by_walker = shares.reshape(rungs, -1, walkers).sum(axis=1)[:-1] - steps
    return Reweighting(
        normalisers + (betas - betas[-1]) * offset,
        shares[0].reshape(log_likelihood.shape) / shares[0].sum(),
        walkers * _inverse_curvature(shares)[0] @ by_walker,
        tuple(changes),
        float(_unbridged(betas, log_likelihood).sum()),
    )
