"""The method's course: set the exact run aside, let boosted chains settle, record, and finish."""

from dataclasses import replace

import numpy as np

from ptmpi.engine.dynamic.state import COLLAPSED, Dynamic, Shelf
from ptmpi.engine.dynamic.weighing import account_boosted, log_posterior
from ptmpi.engine.judging.estimates import effective_sizes, standard_error, trimmed
from ptmpi.engine.judging.ledger import Ledger, total
from ptmpi.engine.learning.harvest import Harvest
from ptmpi.engine.learning.spacing import schedule
from ptmpi.engine.learning.tuning import learn_moves
from ptmpi.engine.state.grid import Grid, joined
from ptmpi.engine.state.plan import Plan
from ptmpi.engine.state.run import FOR_GOOD, Run
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace
from ptmpi.record import Draws
from ptmpi.tempering.flux import Flux
from ptmpi.tempering.multiplier import Controller

SHORTEST_ROUND = 32
FEWEST_SETTLING_ROUNDS, MOST_SETTLING_ROUNDS = 3, 40
GROWTH = 0.3  # of the recorded steps, in each round
FINISH_ESS = 500  # the recursion's answer is this precise before the exact finish tests it
PATIENCE = 60_000  # kept states, after which collapsed weights are given up
MOST_BEFORE_FINISH = 400_000  # kept states, however few effective ones they hold


def start(sampler: Sampler, run: Run, ledger: Ledger) -> Run:
    """Begin boosting, now that the warm-up has found the modes and opened `ledger`."""
    plan, settings, menu = run.plan, sampler.settings, sampler.menu
    shares = plan.cold.shares if settings.moves is not None else menu.dream_shares
    shelf = Shelf(plan, run.grid[np.arange(plan.copies, plan.rungs)], ledger)
    weighty = run.pool.weights > 0.1 * run.pool.weights.mean()
    flux = Flux.around(log_posterior(sampler.space, run.pool)[weighty])
    run = replace(
        run,
        plan=Plan(replace(plan.cold, shares=shares), plan.copies),
        grid=run.grid[np.arange(plan.copies)],
        ledger=None,
    )
    return _planned(sampler, run, Dynamic(shelf, Controller(settings.boost or 1), flux, run.pool))


def _memory(sampler: Sampler, plan: Plan) -> float:
    """Steps for an independent draw. Capped, since the pace is nil on a flat likelihood."""
    return min(1 / plan.cold.pace, 16 + 4 * sampler.model.dim)


def _planned(sampler: Sampler, run: Run, dynamic: Dynamic) -> Run:
    plan = run.plan
    steps = max(2 * _memory(sampler, plan), GROWTH * dynamic.rows * dynamic.stride / plan.copies)
    steps = min(max(int(steps), SHORTEST_ROUND), sampler.longest_round(plan.copies))
    plan = replace(plan, log_boost=np.full(sampler.walkers, np.log(dynamic.controller.boost)))
    return replace(run, plan=plan, dynamic=dynamic, round_steps=steps)


def _retuned(
    sampler: Sampler, run: Run, dynamic: Dynamic, trace: Trace, rng: np.random.Generator
) -> Run:
    """Under a fixed boost the jumps follow the boosted chains, as in DREAM.

    Under the multiplier they keep to the posterior, or they would widen with the boost and hold
    the acceptance rate where it was.
    """
    rung, tally, fixed = run.plan.cold, trace.tally, sampler.settings.boost is not None
    visited = (trace.cold if fixed else dynamic.sample).latent.reshape(-1, sampler.model.dim)
    rung = replace(rung, archive=visited[rng.integers(len(visited), size=len(rung.archive))])
    if run.ledger is None:
        learned = learn_moves(sampler, rung, tally.scores.sum(axis=0), tally.travel.sum(axis=0))
        rung = replace(learned, shares=rung.shares, knobs=learned.knobs if fixed else rung.knobs)
    return replace(run, plan=replace(run.plan, cold=rung))


def _steered(sampler: Sampler, dynamic: Dynamic, trace: Trace) -> Controller:
    controller = dynamic.controller
    if sampler.settings.boost:
        return replace(controller, settled=True)
    if dynamic.efficiency < 5 * COLLAPSED and controller.boost > 1.1:
        return controller.capped(controller.boost**0.5)
    return controller.after(float(trace.offers.accepted.mean()), sampler.settings.target_acceptance)


def _settle(sampler: Sampler, run: Run, dynamic: Dynamic, shelf: Shelf, trace: Trace) -> Run:
    """Steer the boost until it and the chains are steady. Then it is frozen, and draws count."""
    controller, rounds = _steered(sampler, dynamic, trace), dynamic.settling_rounds + 1
    heights = log_posterior(sampler.space, trace.cold)
    change = (heights[-1] - heights[0]).mean(axis=0)
    steady = controller.settled and abs(change.mean()) <= 2 * standard_error(change)
    dynamic = replace(dynamic, settling_rounds=rounds, rows=0)
    if rounds < (FEWEST_SETTLING_ROUNDS if steady else MOST_SETTLING_ROUNDS):
        blank = Flux.between(dynamic.flux.edges)
        return _planned(sampler, run, replace(dynamic, controller=controller, flux=blank))
    stride = int(np.clip(_memory(sampler, run.plan) / 2, 1, trace.steps // 2))
    ledger = replace(shelf.ledger, discarded=rounds * trace.steps * run.plan.copies // stride)
    return _planned(sampler, replace(run, ledger=ledger), replace(dynamic, stride=stride))


def _finish(
    sampler: Sampler, run: Run, dynamic: Dynamic, shelf: Shelf, rng: np.random.Generator
) -> Run:
    """Resample the walkers by their weights, and hand them back to the exact rounds."""
    sample = dynamic.sample
    points = sampler.model.to_points(sample.latent.reshape(-1, sampler.model.dim))
    states = Grid(
        sample.latent,
        points.reshape(sample.latent.shape),
        sample.log_likelihood,
        0 * sample.weights,
    )
    cold = Harvest(states, sample.weights).resampled(sampler, shelf.plan.copies, 0, rng)
    run = replace(run, plan=shelf.plan, grid=joined([cold, shelf.hot]), ledger=None)
    run = replace(run, dynamic=replace(dynamic, shelf=None), outcome=replace(run.outcome, ess=0.0))
    return schedule(sampler, run, unsettled=False)


def review_boosted(
    sampler: Sampler, run: Run, trace: Trace, rng: np.random.Generator
) -> tuple[Run, Draws | None]:
    run, draws = account_boosted(sampler, run, trace)
    dynamic, ledger = run.dynamic, run.ledger
    assert dynamic is not None
    assert dynamic.shelf is not None
    run = _retuned(sampler, run, dynamic, trace, rng)
    if ledger is None:
        run = replace(run, rough_draws=draws)
        return _settle(sampler, run, dynamic, dynamic.shelf, trace), None
    ledger = trimmed(ledger, run.plan.copies * sampler.walkers)
    run, states = replace(run, ledger=ledger), dynamic.rows * sampler.walkers
    if sampler.settings.reweighting != "exact":
        run = replace(run, ends_for=FOR_GOOD * (states > PATIENCE and dynamic.collapsed))
    elif states > MOST_BEFORE_FINISH or effective_sizes(total(ledger.epochs)).min() >= FINISH_ESS:
        return _finish(sampler, replace(run, rough_draws=draws), dynamic, dynamic.shelf, rng), None
    return _planned(sampler, replace(run, rough_draws=None), dynamic), draws
