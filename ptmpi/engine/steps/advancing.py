"""Advance one rank's block through some steps of a round."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.state.grid import DOWN, UP, Arrays, Grid, Place, fieldwise
from ptmpi.engine.state.plan import Plan
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Leg, Offers, Tally, Trace, Visits
from ptmpi.engine.steps.calls import Evaluate, Meter
from ptmpi.engine.steps.stepping import Stepper
from ptmpi.noise import TILE, Noise, Purpose, stream, tiles_of
from ptmpi.tempering.swaps import PASSES, swap_order

Exchange = Callable[[Floats], Floats]


def _swap(seed: int, plan: Plan, step: int, column: Grid, tiles: range, own: slice) -> int:
    """Swap along whole ladders in place, and count the round trips that this completes.

    The T=1 copies take turns at the foot of the ladder, so each stays a chain of its own.
    """
    ladder = np.append(step // plan.swap_every % plan.copies, np.arange(plan.copies, plan.rungs))
    streams = [stream(seed, Purpose.SWAP, step, tile=tile) for tile in tiles]
    exponentials = Noise(streams, len(plan.hot), slice(None)).exponential(PASSES // 2)[:, own]
    order = swap_order(plan.betas, column.log_likelihood[ladder], exponentials)
    column[ladder] = column[ladder[order], np.arange(order.shape[1])]
    arrived = column.heading[ladder[0]] == DOWN
    column.heading[ladder[0], arrived], column.heading[-1] = UP, DOWN
    return int(arrived.sum())


def _steppers(
    sampler: Sampler, plan: Plan, state: Grid, place: Place, own: slice, tally: Tally
) -> list[Stepper | None]:
    """For this rank's cold and hot rungs."""
    rungs, steppers = np.array(place.rungs), list[Stepper | None]()
    split = int((rungs < plan.copies).sum())
    for cold, rows in ((True, slice(0, split)), (False, slice(split, None))):
        boosted = plan.log_boost[place.index[1]] if cold and plan.log_boost is not None else 0.0
        steppers.append(
            Stepper(
                sampler,
                plan.cold_tier if cold else plan.hot_tier,
                Purpose.COLD_MOVE if cold else Purpose.HOT_MOVE,
                rungs[rows] - (0 if cold else plan.copies),
                tiles_of(place.walkers),
                own,
                state[rows],
                boosted,
                tally.scores[place.index[0]][rows],
                tally.travel[place.index[0]][rows],
            )
            if len(rungs[rows])
            else None
        )
    return steppers


def _empty_trace(sampler: Sampler, plan: Plan, place: Place, steps: int, hot_steps: int) -> Trace:
    dim, walkers, moves = sampler.model.dim, len(place.walkers), len(sampler.menu.moves)
    copies = len(range(place.rungs.start, min(place.rungs.stop, plan.copies)))
    cold, hot = (steps, copies, walkers), (hot_steps, len(place.rungs) - copies, walkers)
    scores = np.zeros((plan.rungs, moves, 4, sampler.options))
    return Trace(
        Visits(np.empty((*cold, dim)), np.empty((*cold, dim)), np.empty(cold)),
        Offers(
            latent=np.empty((*cold, dim)),
            points=np.empty((*cold, dim)),
            accepted=np.empty(cold, dtype=bool),
            **{
                name: np.empty(cold)
                for name in ("log_likelihood", "log_weight", "log_weight_held", "log_ratio")
            },
        ),
        Visits(np.empty((*hot, dim)), np.empty((*hot, dim)), np.empty(hot)),
        Tally(scores, np.zeros((plan.rungs, moves, dim + 1)), 0, 0, 0),
    )


def _record(history: Arrays, index: int, latest: object, walkers: slice = slice(None)) -> None:
    for name, array in vars(history).items():
        array[index] = getattr(latest, name)[:, walkers]


def advance(
    sampler: Sampler,
    plan: Plan,
    block: Grid,
    place: Place,
    first_step: int,
    steps: int,
    evaluate: Evaluate,
    exchange: Exchange,
) -> Leg:
    """`exchange` turns this rank's rungs of an array into all the rungs, for the same walkers."""
    tiles, walkers = tiles_of(place.walkers), len(place.walkers)
    start = place.walkers.start % TILE
    own, mine = slice(start, start + walkers), place.index[0]
    filled = np.clip(np.arange(len(tiles) * TILE) - start, 0, walkers - 1)
    state = fieldwise(lambda array: array.take(filled, axis=1), block)
    trace = _empty_trace(sampler, plan, place, steps, plan.hot_steps(first_step, steps))
    cold, hot = _steppers(sampler, plan, state, place, own, trace.tally)
    meter, round_trips = Meter(evaluate), 0
    for done, step in enumerate(range(first_step, first_step + steps)):
        if cold:
            _record(trace.offers, done, cold.step(step, step, meter))
            _record(trace.cold, done, cold.state, own)
        if hot and step % plan.hot_every == 0:
            hot.step(step, step // plan.hot_every, meter)
            _record(trace.hot, plan.hot_steps(first_step, done), hot.state, own)
        if plan.hot and (step + 1) % plan.swap_every == 0:
            column = Grid.unpacked(np.array(exchange(state[:, own].packed())))
            trips = _swap(sampler.settings.seed, plan, step, column, tiles, own)
            round_trips += trips * (0 in place.rungs)
            state[:, own] = column[mine]
    tally = replace(trace.tally, calls=meter.calls, nans=meter.nans, round_trips=round_trips)
    return Leg(fieldwise(np.ascontiguousarray, state[:, own]), replace(trace, tally=tally))
