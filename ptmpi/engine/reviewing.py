"""Rank 0's work between rounds: keep the draws, learn from them, hunt, judge and plan."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine import anneal
from ptmpi.engine.calls import Evaluate, Meter
from ptmpi.engine.estimates import NOTABLE_MODE, has_moved_away, trimmed
from ptmpi.engine.grid import fieldwise
from ptmpi.engine.harvest import harvest
from ptmpi.engine.hunting import seek_modes, usual_ratio
from ptmpi.engine.keeping import account, snapshots
from ptmpi.engine.ledger import Ledger
from ptmpi.engine.outcome import assess, noting
from ptmpi.engine.run import Run
from ptmpi.engine.sampler import Sampler
from ptmpi.engine.spacing import respaced, schedule, tune_hot_rungs
from ptmpi.engine.trace import Trace
from ptmpi.engine.tuning import MOST_COLD_COMPONENTS, learn_moves, learn_shape
from ptmpi.mixture.modes import Atlas, chart
from ptmpi.noise import Purpose, stream
from ptmpi.record import Draws
from ptmpi.tempering.bridge import best_guess
from ptmpi.tempering.swaps import swap_rates

REFIT_GROWTH = 1.4
MOST_RECHARTS = 3  # a neck that is nearly a valley must not reopen the warm-up for ever


def _learn(
    sampler: Sampler, run: Run, trace: Trace, rng: np.random.Generator
) -> tuple[Run, Atlas | None]:
    """Tune every rung. Mixtures are refitted ever more rarely, and then give a new atlas."""
    plan, tally, atlas = run.plan, trace.tally, None
    fresh = trace.steps * plan.copies
    draws, memory = run.draws + fresh, 0.8 * run.draws if run.ledger else min(run.draws, fresh)
    pool = run.pool.refreshed(harvest(trace).pool(), fresh / (fresh + memory), sampler.pool_rows)
    cold, refit = plan.cold, run.ledger is None or draws >= REFIT_GROWTH * run.draws_at_fit
    if refit:
        cold, sample = learn_shape(sampler, cold, pool, MOST_COLD_COMPONENTS, rng)
        atlas = chart(cold.mixture, sample, sampler.space)
    cold = learn_moves(
        sampler,
        cold,
        tally.scores[: plan.copies].sum(0),
        tally.travel[: plan.copies].sum(0),
        exploring=run.ledger is None,
    )
    run = replace(run, plan=replace(plan, cold=cold), pool=pool, draws=draws)
    run = replace(run, draws_at_fit=draws) if refit else run
    return tune_hot_rungs(sampler, run, trace, refit, rng), atlas


def _log_evidence(sampler: Sampler, run: Run, trace: Trace) -> float:
    """A rough one, from a single round."""
    drawn = ~np.isnan(trace.offers.log_weight)
    if not drawn.any():
        return usual_ratio(sampler, run)
    return best_guess(trace.offers.log_weight[drawn], trace.offers.log_weight_held[drawn])


def _reopened_if_stale(run: Run, atlas: Atlas | None) -> Run:
    """Go back to the warm-up if the chains have left the posterior that the ledger describes."""
    if run.ledger is None:
        return run
    if has_moved_away(run.ledger):
        return replace(run, ledger=None)
    if atlas and run.reopenings < MOST_RECHARTS:
        old, new = run.ledger.atlas.weights, atlas.weights
        if any(
            (a > 2 * NOTABLE_MODE).sum() > (b > NOTABLE_MODE / 4).sum()
            for a, b in ((old, new), (new, old))
        ):
            return replace(run, ledger=None, reopenings=run.reopenings + 1)
    return run


def _temper(
    sampler: Sampler, run: Run, trace: Trace, meter: Meter, rng: np.random.Generator
) -> tuple[Run, Draws | None]:
    ledger, draws, ladder = account(sampler, run, trace)
    cells = run.plan.copies * sampler.walkers
    run = replace(run, ledger=ledger and trimmed(ledger, cells))
    log_evidence, shortfall = _log_evidence(sampler, run, trace), _shortfall(trace)
    young = run.ledger is None or len(run.ledger.epochs) <= 3
    if young and (shortfall or run.ledger is None or log_evidence > run.ledger.log_guess + 0.15):
        grid = fieldwise(np.copy, run.grid)
        grid[: run.plan.copies] = harvest(trace, trace.steps // 2).resampled(
            sampler, run.plan.copies, 0, rng
        )
        run = replace(run, grid=grid, ledger=None)
    run, atlas = _learn(sampler, run, trace, rng)
    run = _reopened_if_stale(run, atlas)

    log_normalisers: Floats = np.array([log_evidence])
    if ladder:
        rates = swap_rates(run.plan.betas, snapshots(run, trace)[0])
        seen = {"betas": tuple(run.plan.betas.tolist()), "swap_rates": tuple(rates.tolist())}
        run = replace(run, outcome=replace(run.outcome, recursion=ladder.changes, **seen))  # type: ignore[arg-type]
        hot = ladder.log_normalisers[1:] + np.log(run.support[0] / run.support[1])
        log_normalisers = np.append(log_normalisers, hot)
    if not run.hunting.settled or (atlas and run.evaluations >= run.hunting.next_due):
        run = seek_modes(sampler, run, log_normalisers, meter, rng)
    moved = respaced(sampler, run, rates) if ladder and run.draws else None
    run = moved or run

    kept = draws if run.ledger else None
    if run.ledger is None and run.hunting.settled and atlas:
        run = replace(run, ledger=Ledger.open(run.pool, atlas, log_normalisers[0], run.draws))
    run = _counted(replace(run, rough_draws=None if kept else draws), meter)
    run = replace(run, outcome=assess(sampler, run))
    return schedule(sampler, run, unsettled=moved is not None), kept


def _counted(run: Run, meter: Meter) -> Run:
    return replace(
        run, evaluations=run.evaluations + meter.calls, nan_count=run.nan_count + meter.nans
    )


def review(sampler: Sampler, run: Run, evaluate: Evaluate) -> tuple[Run, Draws | None]:
    """Close a round and plan the next. Returns the round's draws too, if they are kept."""
    trace, draws = run.trace, None
    assert trace is not None
    rng = stream(sampler.settings.seed, Purpose.REVIEW, run.round)
    run = noting(sampler, run, trace)
    if run.descent:
        run = anneal.cool(sampler, run, trace, run.descent, rng)
    else:
        run, draws = _temper(sampler, run, trace, Meter(evaluate), rng)
    return opened(sampler, replace(run, round=run.round + 1, trace=None)), draws


def opened(sampler: Sampler, run: Run) -> Run:
    """Make ready for the next round, which ends the anneal if it is at T=1."""
    if run.descent is None:
        return run
    if run.plan.cold.beta == 1:
        run = schedule(sampler, anneal.land(sampler, run, run.descent), unsettled=False)
    return replace(run, outcome=assess(sampler, run))


def begin(sampler: Sampler, evaluate: Evaluate) -> Run:
    return opened(sampler, anneal.begin(sampler, evaluate))


def _shortfall(trace: Trace) -> bool:
    """Whether the independent proposals find more mass than the chains have filled."""
    drawn = ~np.isnan(trace.offers.log_weight)
    if not drawn.any():
        return False
    proposed = trace.offers.log_weight[drawn]
    weights = np.exp(
        np.minimum(proposed - best_guess(proposed, trace.offers.log_weight_held[drawn]), 3)
    )
    return bool(weights.mean() > 1.05 + 1.5 * weights.std() / np.sqrt(weights.size))
