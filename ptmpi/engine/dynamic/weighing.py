"""Weigh a boosted round, and turn it into draws and an entry in the ledger."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.dynamic.state import Dynamic
from ptmpi.engine.grid import fieldwise
from ptmpi.engine.keeping import account
from ptmpi.engine.ledger import Ledger
from ptmpi.engine.pool import Pool
from ptmpi.engine.run import Run
from ptmpi.engine.sampler import Sampler
from ptmpi.engine.trace import Offers, Trace, Visits
from ptmpi.record import Draws
from ptmpi.space import Space
from ptmpi.tempering.annealing import effective_count
from ptmpi.tempering.published import published_weights


def log_posterior(space: Space, states: Visits | Offers | Pool) -> Floats:
    """In the latent space, where the moves are made."""
    return states.log_likelihood + space.log_prior(states.latent)


def _thinned(trace: Trace, stride: int) -> Trace:
    """Without the proposals' importance weights, since boosted chains give no evidence."""
    steps = slice((trace.steps - 1) % stride, None, stride)
    offers = fieldwise(lambda array: array[steps], trace.offers)
    offers = replace(offers, log_weight=np.full_like(offers.log_weight, np.nan))
    return replace(trace, cold=fieldwise(lambda array: array[steps], trace.cold), offers=offers)


def weighed(sampler: Sampler, dynamic: Dynamic, trace: Trace) -> tuple[Dynamic, Trace, Pool]:
    """Take a round into the recursion. Returns its kept steps too, and those as weighted rows."""
    space, kept = sampler.space, _thinned(trace, dynamic.stride)
    held, offered = log_posterior(space, trace.cold), log_posterior(space, trace.offers)
    flux = dynamic.flux.with_proposals(held[:-1], offered[1:], trace.offers.log_ratio[1:])
    new = Pool.of(kept.cold.latent, kept.cold.log_likelihood)
    rows = dynamic.rows + len(new)
    sample = dynamic.sample.refreshed(new, len(new) / rows, sampler.pool_rows)
    heights = np.vstack([log_posterior(space, sample), log_posterior(space, new)])
    if sampler.settings.reweighting == "published":
        weights, changes = published_weights(heights.ravel(), dynamic.controller.boost)
        efficiency = effective_count(weights) / weights.size
    else:
        by_shell, changes = flux.weights()
        weights = by_shell[flux.shell(heights)]
        efficiency = float(flux.visits.sum() / (flux.visits @ by_shell**2))
    old, fresh = np.split(weights.reshape(heights.shape) + 1e-100, [len(sample)])
    sample = replace(sample, weights=old / old.mean())
    dynamic = replace(
        dynamic, flux=flux, sample=sample, recursion=changes, efficiency=efficiency, rows=rows
    )
    return dynamic, kept, replace(new, weights=fresh / fresh.mean())


def shares_by_walker(space: Space, ledger: Ledger, pool: Pool) -> tuple[Floats, Floats]:
    """Weighted shares under the ledger's thresholds and in its modes, shaped as in an `Epoch`.

    Each walker's value is the whole's plus its own pull on it, so their scatter gives the error.
    """
    weights = pool.weights / pool.weights.mean() / len(pool)
    values = np.dstack([pool.latent, pool.log_likelihood])
    modes = ledger.atlas.label(pool.latent.reshape(-1, space.dim), space).reshape(weights.shape)
    below = [np.einsum("rw,rwf->wf", weights, values <= level) for level in ledger.thresholds.T]
    visits = [(weights * (modes == mode)).sum(axis=0) for mode in range(ledger.atlas.modes)]

    def pulled(sums: Floats) -> Floats:
        return np.asarray(sums + np.multiply.outer(1 - weights.sum(axis=0), sums.mean(axis=0)))

    return pulled(np.stack(below, axis=-1)), pulled(np.stack(visits, axis=-1))


def _evened(kept: Trace, weights: Floats) -> Trace:
    """Resample to equal weights, in the order of the chains, so that each stays in one piece."""
    shape = kept.cold.log_likelihood.shape
    totals = np.cumsum(weights.reshape(shape).T)
    chosen = np.searchsorted(totals, (np.arange(totals.size) + 0.5) * totals[-1] / totals.size)
    walker, copy, step = (
        index.T for index in np.unravel_index(chosen.reshape(shape[::-1]), shape[::-1])
    )
    return replace(kept, cold=fieldwise(lambda array: array[step, copy, walker], kept.cold))


def account_boosted(sampler: Sampler, run: Run, trace: Trace) -> tuple[Run, Draws]:
    """Enter a boosted round, whole or not. The draws' extra points are the boosted chains."""
    assert run.dynamic is not None
    dynamic, kept, new = weighed(sampler, run.dynamic, trace)
    ledger, run = run.ledger, replace(run, dynamic=dynamic)
    alone = replace(run, ledger=ledger and replace(ledger, epochs=()))
    entered, draws, _ = account(sampler, alone, _evened(kept, new.weights))
    if ledger and entered:
        below, visits = shares_by_walker(sampler.space, ledger, new)
        epoch = replace(entered.epochs[0], below=below * len(new), visits=visits * len(new))
        run = replace(run, ledger=ledger.with_epoch(epoch))
    return run, replace(
        draws,
        weights=np.zeros_like(draws.weights),
        extra_points=kept.cold.points.reshape(-1, sampler.model.dim),
        extra_weights=new.weights.ravel(),
    )
