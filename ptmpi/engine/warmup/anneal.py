"""The start of a run: draw from the prior, then cool the population to T=1, a round a step."""

from dataclasses import replace

import numpy as np

from ptmpi.engine.learning.harvest import Harvest, chains, harvest
from ptmpi.engine.learning.shares import EXPLORING
from ptmpi.engine.learning.tuning import MOST_HOT_COMPONENTS, learn_moves, learn_shape, prior_rung
from ptmpi.engine.state.grid import Grid, fieldwise, joined
from ptmpi.engine.state.plan import Plan, Rung
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.run import Descent, Hunting, Run
from ptmpi.engine.state.sampler import MOST_AUTOMATIC_RUNGS, SHORTEST_ROUND, Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.engine.steps.calls import Evaluate, Meter, better_fit
from ptmpi.engine.warmup.prior_states import prior_states
from ptmpi.noise import Purpose, stream
from ptmpi.record import Outcome
from ptmpi.tempering.annealing import next_beta

RENEWAL = 1.1  # independent draws' worth of steps at each temperature
MOST_STEPS = 24
WARM_VALUES = 120_000


def begin(sampler: Sampler, evaluate: Evaluate) -> Run:
    meter, rows = Meter(evaluate), 2 * sampler.first_copies
    rng = stream(sampler.settings.seed, Purpose.START, 0)
    flat, support = prior_states(sampler.model, rows * sampler.walkers, meter, rng)
    states = fieldwise(lambda array: array.reshape(rows, -1, *array.shape[1:]), flat)
    rung = prior_rung(sampler, flat.latent[np.arange(sampler.archive_size) % len(flat.latent)])
    best = better_fit(None, sampler.model, flat.points, flat.log_likelihood)
    run = Run(
        grid=states,
        plan=Plan(rung, sampler.first_copies),
        round_steps=0,
        pool=Pool.of(states.latent, states.log_likelihood),
        hunting=Hunting(flat.latent, flat.log_likelihood),
        support=support,
        outcome=Outcome("running", "anneal", meter.calls, best_fit=best),
        evaluations=meter.calls,
        nan_count=meter.nans,
        descent=Descent((rung,), states[:1]),
    )

    run = _cool(sampler, run, Harvest(states, run.pool.weights), [run.pool], rng)
    shares = sampler.menu.first_shares
    return replace(
        run, plan=replace(run.plan, cold=replace(run.plan.cold, shares=shares)), round_steps=3
    )


def _cool(
    sampler: Sampler, run: Run, crop: Harvest, pools: list[Pool], rng: np.random.Generator
) -> Run:
    rung, copies = run.plan.cold, sampler.first_copies
    beta = next_beta(rung.beta, crop.states.log_likelihood.ravel(), crop.weights.ravel())
    beta = min(beta, sampler.settings.scheduled(rung.beta))
    pool = joined([part.cooled(beta - rung.beta) for part in pools if len(part)])
    grid = crop.resampled(sampler, copies, beta - rung.beta, rng)
    rung, _ = learn_shape(sampler, replace(rung, beta=beta), pool, MOST_HOT_COMPONENTS, rng)
    return replace(run, grid=grid, pool=pool, plan=Plan(rung, copies))


def _remember_warm(
    hunting: Hunting, trace: Trace, stages: int, rng: np.random.Generator
) -> Hunting:
    """Keep a bounded sample, in which each of the `stages` so far has an equal part."""
    room = max(2000, WARM_VALUES // hunting.warm.shape[1])
    visits = fieldwise(
        lambda array: array[trace.offers.accepted][-(room // stages) - 1 :], trace.cold
    )
    kept = rng.permutation(len(hunting.warm))[: room - len(visits.latent)]
    return replace(
        hunting,
        warm=np.vstack([hunting.warm[kept], visits.latent]),
        warm_log_likelihood=np.append(hunting.warm_log_likelihood[kept], visits.log_likelihood),
    )


def _passed(descent: Descent, rung: Rung, row: Grid) -> Descent:
    rungs, grid = (rung, *descent.rungs), joined([row, descent.grid])
    kept, betas = np.arange(len(rungs)), np.array([passed.beta for passed in rungs])
    if len(rungs) >= MOST_AUTOMATIC_RUNGS:  # drop the one whose neighbours are closest
        kept = np.delete(kept, 1 + np.argmax(betas[2:] / betas[:-2]))
    return replace(descent, rungs=tuple(rungs[index] for index in kept), grid=grid[kept])


def cool(
    sampler: Sampler, run: Run, trace: Trace, descent: Descent, rng: np.random.Generator
) -> Run:
    """Review a round of the anneal, and plan one at the next temperature."""
    tally = trace.tally
    rung = learn_moves(
        sampler, run.plan.cold, tally.scores.sum(axis=0), tally.travel.sum(axis=0), doubt=EXPLORING
    )
    # The later steps have moved furthest from the clones that resampling made.
    crop = chains(fieldwise(lambda array: array[trace.steps // 3 :], trace.cold))
    new = harvest(trace, most_steps=8).pool().thinned(10 * sampler.first_copies)
    run = replace(
        run,
        plan=replace(run.plan, cold=rung),
        hunting=_remember_warm(run.hunting, trace, run.round + 2, rng),
        descent=_passed(descent, rung, run.grid[:1]),
    )
    run = _cool(sampler, run, crop, [run.pool.rows(slice(-len(new), None)), new], rng)
    return replace(run, round_steps=int(np.clip(np.ceil(RENEWAL / rung.pace), 2, MOST_STEPS)))


def land(sampler: Sampler, run: Run, descent: Descent) -> Run:
    """End the anneal, once it has reached T=1: the temperatures that it passed become rungs."""
    plan, grid = run.plan, run.grid
    if sampler.settings.rungs != 1:
        plan, grid = replace(plan, hot=descent.rungs), joined([grid, descent.grid])
    steps = max(run.round_steps, SHORTEST_ROUND)
    return replace(run, plan=plan, grid=grid, descent=None, round_steps=steps)
