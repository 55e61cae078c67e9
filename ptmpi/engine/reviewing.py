"""Rank 0's work between rounds: keep the draws, learn from them, hunt, judge and plan."""

from dataclasses import replace

import numpy as np

from ptmpi.engine import methods
from ptmpi.engine.dynamic.rounds import review_boosted
from ptmpi.engine.judging.estimates import trimmed
from ptmpi.engine.judging.keeping import account, snapshots
from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.judging.outcome import assess, noting
from ptmpi.engine.judging.steadiness import Reading, has_gone_stale, modes_differ, read
from ptmpi.engine.learning.harvest import harvest
from ptmpi.engine.learning.shares import EXPLORING
from ptmpi.engine.learning.spacing import WELL_MIXED, is_far_out, respaced, schedule, tune_hot_rungs
from ptmpi.engine.learning.tuning import MOST_COLD_COMPONENTS, learn_moves, learn_shape
from ptmpi.engine.state.run import Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.engine.steps.calls import Evaluate, Meter
from ptmpi.engine.warmup import anneal
from ptmpi.engine.warmup.hunting import seek
from ptmpi.engine.warmup.rescue import rescued
from ptmpi.engine.warmup.settling import Settler
from ptmpi.mixture.modes import Atlas, chart
from ptmpi.noise import Purpose, stream
from ptmpi.record import Draws
from ptmpi.tempering.reweighting import Reweighting
from ptmpi.tempering.swaps import swap_rates

REFIT_GROWTH = 1.6
LARGE_ARCHIVE = 8000
MOST_RECHARTS = 3  # a neck that is nearly a valley must not reopen the warm-up for ever


def _learn(
    sampler: Sampler,
    run: Run,
    trace: Trace,
    reading: Reading,
    meter: Meter,
    rng: np.random.Generator,
) -> tuple[Run, Atlas | None]:
    """Tune every rung, ever more rarely. A new fit at T=1 gives a new atlas."""
    plan, tally, atlas = run.plan, trace.tally, None
    fresh = trace.steps * plan.copies
    memory = min(run.draws, fresh) if reading.drifting else 0.7 * run.draws
    share = fresh / (fresh + memory)
    crop = harvest(trace, most_steps=1 + int(share * sampler.pool_rows / plan.copies))
    pool = run.pool.refreshed(crop.pool(), share, sampler.pool_rows)
    run = replace(run, pool=pool, draws=run.draws + fresh, freshly_settled=False)
    growth = REFIT_GROWTH**2 if run.outcome.ess > WELL_MIXED else REFIT_GROWTH
    cold, refit = plan.cold, run.ledger is None or run.draws >= growth * run.draws_at_fit
    if refit:
        cold, sample = learn_shape(sampler, cold, pool, MOST_COLD_COMPONENTS, rng)
        atlas = chart(cold.mixture, sample, sampler.space, lambda rows: meter(rows).log_likelihood)
        run = replace(run, draws_at_fit=run.draws)
    if refit or run.draws < sampler.pool_rows:
        cold = learn_moves(
            sampler,
            cold,
            tally.scores[: plan.copies].sum(axis=0),
            tally.travel[: plan.copies].sum(axis=0),
            doubt=min(EXPLORING, 2.5 * reading.sticky) if run.ledger else EXPLORING,
            draws=pool.draws(min(LARGE_ARCHIVE, run.draws * sampler.walkers), rng),
        )
    run = replace(run, plan=replace(plan, cold=cold))
    return tune_hot_rungs(sampler, run, trace, refit, rng), atlas


def _recharted(run: Run, atlas: Atlas | None) -> Run:
    """Reopen the warm-up if a new fit shows other modes than the kept draws are labelled by."""
    if (
        run.ledger
        and atlas
        and run.reopenings < MOST_RECHARTS
        and modes_differ(run.ledger.atlas, atlas)
    ):
        return replace(run, ledger=None, reopenings=run.reopenings + 1)
    return run


def _with_ladder(run: Run, trace: Trace, ladder: Reweighting) -> Run:
    betas = run.plan.betas
    rates = swap_rates(betas, snapshots(run, trace)[0])
    outcome = replace(
        run.outcome,
        betas=tuple(betas.tolist()),
        swap_rates=tuple(rates.tolist()),
        recursion=ladder.changes,
    )
    return replace(run, outcome=outcome)


def _temper(
    sampler: Sampler, run: Run, trace: Trace, meter: Meter, rng: np.random.Generator
) -> tuple[Run, Draws | None]:
    """Review a round at T=1."""
    ledger, draws, ladder = account(sampler, run, trace)
    reading = read(sampler, run, trace)
    if ledger:
        ledger = trimmed(ledger, run.plan.copies * sampler.walkers)
        run = replace(run, ledger=None if has_gone_stale(ledger, reading) else ledger)
    run, atlas = _learn(sampler, run, trace, reading, meter, rng)
    run = _recharted(run, atlas)

    run = _with_ladder(run, trace, ladder) if ladder else run
    if atlas:
        run = seek(sampler, run, reading.log_evidence, not reading.drifting, meter, rng)
    moved = None
    # Once walkers have been moved, the ladder's figures describe states that are gone.
    if ladder and not run.freshly_settled:
        moved = respaced(sampler, run, np.array(run.outcome.swap_rates))
        run = moved or run
        if is_far_out(run, ladder, reading.log_evidence):
            run = Settler(sampler.space, meter, rng).spread_phases(run)

    kept = draws if run.ledger else None
    if run.ledger is None and run.hunting.settled and atlas and not run.freshly_settled:
        run = replace(run, ledger=Ledger.open(run.pool, atlas, reading.log_evidence, run.draws))
    run = replace(run, rough_draws=None if kept else draws).counted(meter)
    run = replace(run, outcome=assess(sampler, run))
    return schedule(sampler, run, unsettled=moved is not None and not reading.drifting), kept


def review(sampler: Sampler, run: Run, evaluate: Evaluate) -> tuple[Run, Draws | None]:
    """Close a round and plan the next. Returns the round's draws too, if they are kept."""
    trace, draws = run.trace, None
    assert trace is not None
    rng = stream(sampler.settings.seed, Purpose.REVIEW, run.round)
    run = noting(sampler, run, trace)
    if run.descent:
        run = anneal.cool(sampler, run, trace, run.descent, rng)
        run = rescued(sampler, run, Meter(evaluate), rng)
    elif run.dynamic and run.dynamic.shelf:
        run, draws = review_boosted(sampler, run, trace, rng)
        run = replace(run, outcome=assess(sampler, run))
    else:
        tempered, draws = _temper(sampler, run, trace, Meter(evaluate), rng)
        run = methods.after_exact_round(sampler, run, tempered, trace, Meter(evaluate))
        run = run if run is tempered else replace(run, outcome=assess(sampler, run))
    return opened(sampler, replace(run, round=run.round + 1, trace=None)), draws


def opened(sampler: Sampler, run: Run) -> Run:
    """Make ready for the next round, which ends the anneal if it is at T=1."""
    if run.descent is None:
        return run
    if run.plan.cold.beta == 1:
        run = schedule(sampler, anneal.land(sampler, run, run.descent), unsettled=False)
    return replace(run, outcome=assess(sampler, run))


def begin(sampler: Sampler, evaluate: Evaluate) -> Run:
    run = anneal.begin(sampler, evaluate)
    return opened(sampler, methods.at_start(sampler, run, Meter(evaluate)))
