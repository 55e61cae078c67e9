"""Turn a round's trace into draws for the user, and entries in the ledger."""

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.state.pool import spread_out
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Offers, Trace
from ptmpi.record import Draws
from ptmpi.tempering.annealing import effective_count, normalised
from ptmpi.tempering.reweighting import Reweighting, reweight

RECURSION_VALUES = 250_000  # in the matrix of rungs by points
FAINT = 0.02  # of a draw's weight; fainter points are thinned, to keep the files small


def snapshots(run: Run, trace: Trace) -> tuple[Floats, Floats]:
    """Log-likelihoods and points, (n, distinct rungs, walkers, ...), along the whole ladder."""
    copies, rungs, walkers = run.plan.copies, len(run.plan.betas), trace.cold.latent.shape[2]
    ends = run.grid[None, copies:]
    hot = trace.hot if len(trace.hot.latent) else ends
    steps = spread_out(len(hot.latent), max(1, RECURSION_VALUES // (rungs**2 * walkers)))
    cold = spread_out(trace.steps, len(steps)), np.arange(len(steps)) % copies
    return (
        np.concatenate([trace.cold.log_likelihood[cold][:, None], hot.log_likelihood[steps]], 1),
        np.concatenate([trace.cold.points[cold][:, None], hot.points[steps]], 1),
    )


def _offer_weights(offers: Offers) -> Floats:
    """Importance weights of the independent proposals, summing to the draws that they are worth."""
    log_weights = np.nan_to_num(offers.log_weight, nan=-np.inf, neginf=-np.inf)
    if not np.isfinite(log_weights).any():
        return np.zeros_like(log_weights)
    weights = normalised(log_weights)
    count = effective_count(weights)
    # Normalising by so few points would bias them.
    return weights * count if count > 200 else np.zeros_like(weights)


def _thinned(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Keep faint points in proportion to their weight, which leaves every average unbiased."""
    passed = np.diff(np.floor(np.cumsum(np.minimum(weights, FAINT)) / FAINT + 0.5), prepend=0)
    kept = (passed > 0) | (weights >= FAINT)
    return points[kept], np.maximum(weights[kept], FAINT)


def _weighted(trace: Trace, hot: tuple[Floats, Floats]) -> tuple[Floats, Floats, Floats]:
    """Blend the chains, the independent proposals and the hot points by what each is worth."""
    offers, (hot_points, hot_weights) = trace.offers, hot
    rate = offers.accepted.mean()
    chain_worth = 0.5 * offers.accepted.size * rate / (2 - rate) + 1
    offered = _offer_weights(offers)
    # Hot points reach T=1 through swaps anyway, so they add less than their number suggests.
    hot_worth = 0.1 * effective_count(hot_weights) if hot_weights.any() else 0
    unit = offers.accepted.size / (chain_worth + offered.sum() + hot_worth)
    weights = unit * (chain_worth / offers.accepted.size + offered * offers.accepted)
    rejected = ~offers.accepted & (offered > 0)
    points, extra = _thinned(
        np.vstack([offers.points[rejected], hot_points]),
        unit * np.append(offered[rejected], hot_worth * hot_weights),
    )
    rescale = offers.accepted.size / (weights.sum() + extra.sum())
    return weights * rescale, points, extra * rescale


def as_draws(
    sampler: Sampler, number: int, trace: Trace, modes: Ints, hot: tuple[Floats, Floats]
) -> Draws:
    """Each walker's T=1 copies follow one another, so that their autocorrelation shows."""
    model, walkers = sampler.model, sampler.walkers

    def by_walker(array: Floats | Ints) -> Floats:
        return np.swapaxes(array, 0, 2).reshape(walkers, -1, *array.shape[3:])  # type: ignore[return-value]

    points = by_walker(trace.cold.points)
    flat, shape = points.reshape(-1, model.dim), points.shape[:2]
    weights, extra_points, extra_weights = _weighted(trace, hot)
    return Draws(
        number,
        points,
        by_walker(trace.cold.log_likelihood) - model.log_correction(flat).reshape(shape),
        model.log_prior(flat).reshape(shape),
        model.derive(flat).reshape(*shape, len(model.derived_parameters)),
        np.asarray(by_walker(modes.reshape(trace.offers.accepted.shape)), dtype=np.int64),
        by_walker(weights),
        extra_points,
        extra_weights,
    )


def account(
    sampler: Sampler, run: Run, trace: Trace
) -> tuple[Ledger | None, Draws, Reweighting | None]:
    """Enter a round at T=1, whole or not, in the ledger if one is open."""
    dim, ledger, ladder = sampler.model.dim, run.ledger, None
    hot = np.empty((0, dim)), np.empty(0)
    if run.plan.hot:
        log_likelihood, points = snapshots(run, trace)
        ladder = reweight(run.plan.betas, log_likelihood)
        if len(trace.hot.latent):
            hot = points.reshape(-1, dim), ladder.cold_weights.ravel()
    latent = trace.cold.latent.reshape(-1, dim)
    modes = ledger.atlas.label(latent, sampler.space) if ledger else np.zeros(len(latent), np.int64)
    modes = modes.reshape(-1, sampler.walkers)
    if ledger:
        ledger = ledger.with_round(run.round, trace, modes, ladder)
    return ledger, as_draws(sampler, run.round, trace, modes, hot), ladder
