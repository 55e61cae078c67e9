"""Take one rank's block of walkers through some steps of a round."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.problem import Problem
from ptmpi.rng import TILE, Purpose, TileRandom, stream, tiles_of
from ptmpi.target import Evaluate, Target
from ptmpi.tempering.step import Stepper
from ptmpi.tempering.swaps import PASSES, swap_order
from ptmpi.tempering.trace import Counts, Decisions, Segment, Trace
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Block, Walkers, fieldwise

# Turns this rank's rungs of an array into all the rungs, for the same walkers.
Exchange = Callable[[Floats], Floats]


def _swap(seed: int, tuning: Tuning, step: int, column: Walkers, tiles: range, own: slice) -> int:
    """Swap along whole ladders in place, and count the round trips that this completes.

    The T=1 copies take turns at the foot of the ladder, so each stays a chain of its own.
    """
    foot = step // tuning.swap_every % tuning.copies
    ladder = np.append(foot, np.arange(tuning.copies, tuning.rungs))
    streams = [stream(seed, Purpose.SWAP, step, tile=tile) for tile in tiles]
    exponentials = TileRandom(streams, len(tuning.hot), slice(None)).exponential(PASSES // 2)
    order = swap_order(tuning.betas, column.log_likelihood[ladder], exponentials[:, own])
    column[ladder] = column[ladder[order], np.arange(order.shape[1])]
    round_trips = int(column.from_prior[foot].sum())
    column.from_prior[foot], column.from_prior[-1] = 0, 1
    return round_trips


def _stepper(
    problem: Problem, tuning: Tuning, state: Walkers, block: Block, counts: Counts, cold: bool
) -> Stepper | None:
    """For this rank's cold or hot rungs, if it has any."""
    rungs, start = np.array(block.rungs), block.walkers.start % TILE
    split = int((rungs < tuning.copies).sum())
    rows = slice(split) if cold else slice(split, None)
    if not len(rungs[rows]):
        return None
    return Stepper(
        problem,
        tuning.cold_tier if cold else tuning.hot_tier,
        Purpose.COLD_STEP if cold else Purpose.HOT_STEP,
        rungs[rows] - (0 if cold else tuning.copies),
        tiles_of(block.walkers),
        slice(start, start + len(block.walkers)),
        state[rows],
        tuning.log_boost[block.index[1]] if cold and tuning.log_boost is not None else 0.0,
        tuning.reach,
        counts.scores[block.index[0]][rows],
        counts.squared_jumps[block.index[0]][rows],
    )


def _empty_trace(
    problem: Problem, tuning: Tuning, like: Walkers, block: Block, steps: int, hot: int
) -> Trace:
    dim, kernels = problem.model.dim, len(problem.kernel_set.kernels)
    copies = len(range(block.rungs.start, min(block.rungs.stop, tuning.copies)))
    cold = (steps, copies, len(block.walkers))

    def states(*shape: int) -> Walkers:
        return fieldwise(lambda array: np.empty(shape + array.shape[2:]), like)

    return Trace(
        states(*cold),
        states(*cold),
        Decisions(np.empty(cold, dtype=bool), *np.empty((3, *cold))),
        states(hot, len(block.rungs) - copies, len(block.walkers)),
        Counts(
            np.zeros((tuning.rungs, kernels, 3, problem.options)),
            np.zeros((tuning.rungs, kernels, dim + 1)),
        ),
    )


def _record(history: object, index: int, latest: object, walkers: slice = slice(None)) -> None:
    for name, array in vars(history).items():
        if array.size:
            array[index] = getattr(latest, name)[:, walkers]


def advance(
    problem: Problem,
    tuning: Tuning,
    walkers: Walkers,
    first_step: int,
    steps: int,
    evaluate: Evaluate,
    block: Block | None = None,
    exchange: Exchange = np.asarray,
) -> Segment:
    """Step and swap. `walkers` are those of `block`, which is by default all of them."""
    block = block or Block(*map(range, walkers.log_likelihood.shape))
    tiles, start = tiles_of(block.walkers), block.walkers.start % TILE
    own = slice(start, start + len(block.walkers))
    filled = np.clip(np.arange(len(tiles) * TILE) - start, 0, len(block.walkers) - 1)
    state = fieldwise(lambda array: array.take(filled, axis=1), walkers)
    trace = _empty_trace(problem, tuning, state, block, steps, tuning.hot_steps(first_step, steps))
    cold, hot = (_stepper(problem, tuning, state, block, trace.counts, c) for c in (True, False))
    target, round_trips = Target(problem.model, evaluate, tuning.symmetry, tracks_best=False), 0
    for done, step in enumerate(range(first_step, first_step + steps)):
        if cold:
            proposals, decisions = cold.step(step, step, target)
            _record(trace.proposals, done, proposals)
            _record(trace.decisions, done, decisions)
            _record(trace.cold, done, cold.state, own)
        if hot and step % tuning.hot_every == 0:
            hot.step(step, step // tuning.hot_every, target)
            _record(trace.hot, tuning.hot_steps(first_step, done), hot.state, own)
        if tuning.hot and (step + 1) % tuning.swap_every == 0:
            column = state.unpacked(np.array(exchange(state[:, own].packed())))
            trips = _swap(problem.settings.seed, tuning, step, column, tiles, own)
            round_trips += trips * (0 in block.rungs)
            state[:, own] = column[block.index[0]]
    counts = replace(trace.counts, calls=target.calls, nans=target.nans, round_trips=round_trips)
    return Segment(fieldwise(np.ascontiguousarray, state[:, own]), replace(trace, counts=counts))
