"""Weigh a boosted round, and turn it into draws and an entry in the ledger."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.dynamic.state import Dynamic
from ptmpi.engine.judging.keeping import account
from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.state.grid import fieldwise
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Offers, Trace, Visits
from ptmpi.record import Draws
from ptmpi.space import Space
from ptmpi.tempering.annealing import effective_count
from ptmpi.tempering.published import published_weights


def log_posterior(space: Space, states: Visits | Offers | Pool) -> Floats:
    """In the latent space, where the moves are made."""
    return states.log_likelihood + space.log_prior(states.latent)


def _kept_steps(trace: Trace, stride: int) -> slice:
    return slice((trace.steps - 1) % stride, None, stride)


def _thinned(trace: Trace, stride: int) -> Trace:
    """Without the proposals' importance weights, since boosted chains give no evidence."""
    steps = _kept_steps(trace, stride)
    offers = fieldwise(lambda array: array[steps], trace.offers)
    offers = replace(offers, log_weight=np.full_like(offers.log_weight, np.nan))
    return replace(trace, cold=fieldwise(lambda array: array[steps], trace.cold), offers=offers)


def _weights(sampler: Sampler, dynamic: Dynamic, trace: Trace) -> tuple[Dynamic, Floats]:
    """Take a round into the recursion. The weights of its kept states have a mean of one."""
    held, offered = (log_posterior(sampler.space, part) for part in (trace.cold, trace.offers))
    flux = dynamic.flux.with_proposals(held[:-1], offered[1:], trace.offers.log_ratio[1:])
    heights = held[_kept_steps(trace, dynamic.stride)].ravel()
    if sampler.settings.reweighting == "published":
        weights, changes = published_weights(heights, dynamic.controller.boost)
        efficiency = effective_count(weights) / weights.size
    else:
        by_shell, changes = flux.weights()
        weights = by_shell[flux.shell(heights)] + 1e-100
        efficiency = float(flux.visits.sum() / (flux.visits @ by_shell**2))
    dynamic = replace(dynamic, flux=flux, recursion=changes, efficiency=efficiency)
    return dynamic, weights.reshape(-1, sampler.walkers) / weights.mean()


def shares_by_walker(sampler: Sampler, ledger: Ledger, pool: Pool) -> tuple[Floats, Floats]:
    """Weighted shares under the ledger's thresholds and in its modes, shaped as in an `Epoch`.

    Each walker's value is the whole's plus its own pull on it, so their scatter gives the error.
    """
    space, weights = sampler.space, pool.weights / pool.weights.mean() / len(pool)
    values = np.dstack([pool.latent, pool.log_likelihood])
    modes = ledger.atlas.label(pool.latent.reshape(-1, space.dim), space).reshape(weights.shape)
    below = [np.einsum("rw,rwf->wf", weights, values <= level) for level in ledger.thresholds.T]
    visits = [(weights * (modes == mode)).sum(axis=0) for mode in range(ledger.atlas.modes)]

    def pulled(sums: Floats) -> Floats:
        return np.asarray(sums + np.multiply.outer(1 - weights.sum(axis=0), sums.mean(axis=0)))

    return pulled(np.stack(below, axis=-1)), pulled(np.stack(visits, axis=-1))


def _evened(states: Visits, weights: Floats) -> Visits:
    """Resample to equal weights, in the order of the chains, so that each stays in one piece."""
    by_walker = weights.reshape(states.log_likelihood.shape).T
    totals = np.cumsum(by_walker)
    chosen = np.searchsorted(totals, (np.arange(totals.size) + 0.5) * totals[-1] / totals.size)
    walker, copy, step = np.unravel_index(chosen.reshape(by_walker.shape).T, by_walker.shape)
    return fieldwise(lambda array: array[step, copy, walker], states)


def account_boosted(sampler: Sampler, run: Run, trace: Trace) -> tuple[Run, Draws]:
    """Enter a boosted round, whole or not. The draws' extra points are the boosted chains."""
    assert run.dynamic is not None
    dynamic, weights = _weights(sampler, run.dynamic, trace)
    kept, ledger = _thinned(trace, dynamic.stride), run.ledger
    even, rows = _evened(kept.cold, weights), dynamic.rows + len(weights)
    alone = replace(run, ledger=ledger and replace(ledger, epochs=()))
    entered, draws, _ = account(sampler, alone, replace(kept, cold=even))
    if ledger and entered:
        # Resampling spreads a heavy state over several walkers, which would hide its error.
        weighted = replace(Pool.of(kept.cold.latent, kept.cold.log_likelihood), weights=weights)
        below, visits = (len(weights) * x for x in shares_by_walker(sampler, ledger, weighted))
        ledger = ledger.with_epoch(replace(entered.epochs[0], below=below, visits=visits))
    new = Pool.of(even.latent, even.log_likelihood)
    sample = dynamic.sample.refreshed(new, len(new) / rows, sampler.pool_rows)
    run = replace(run, ledger=ledger, dynamic=replace(dynamic, sample=sample, rows=rows))
    return run, replace(
        draws,
        weights=np.zeros_like(draws.weights),
        extra_points=kept.cold.points.reshape(-1, sampler.model.dim),
        extra_weights=weights.ravel(),
    )
