"""A model of 256, 1024 and 4096 ranks, from what rank 0 is measured to do for them.

Nothing here runs on that many ranks. For each count, one process runs a 10-parameter job with a
walker for each rank, up to an effective size of 100 a walker, and times rank 0's serial work: the
rounds' ends, and cutting, packing and joining real segments along the tree. The network's figures
and the likelihood's, 10 to 30 ms at random, are assumed.
"""

import pickle
import time
from collections import Counter
from math import ceil, sqrt

from scipy.special import ndtri

import ptmpi
from ptmpi.calls.cost import CostModel
from ptmpi.calls.evaluator import WorkCounts
from ptmpi.mpi.layout import assign_blocks
from ptmpi.mpi.pending import Reply
from ptmpi.mpi.worker import Advance, bounding_block, divide
from ptmpi.phases import machine
from ptmpi.problem import Problem
from ptmpi.process.threads import one_thread
from ptmpi.settings import Settings
from ptmpi.tempering import segment
from ptmpi.tempering.trace import join
from ptmpi.walkers import Block

CALL_SECONDS, CALL_SPREAD = 0.02, 0.02 / sqrt(12)
MESSAGE_SECONDS, BYTES_A_SECOND, POLL_SECONDS = 20e-6, 1e9, 2e-3
MODEL = ptmpi.Model(lambda x: -0.5 * (x * x).sum(1), dict.fromkeys("abcdefghij", (-10, 10)), True)


def evaluate(latent):
    return MODEL.evaluate(latent, nan_is_zero=False)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def sending(size):
    return MESSAGE_SECONDS + size / BYTES_A_SECOND


def advance(problem, state, block, steps):
    walkers = state.walkers[block.index]
    return segment.advance(problem, state.tuning, walkers, state.step, steps, evaluate, block)


def model_segment(problem, state, blocks, steps, new_tuning, seconds, sizes):
    """Time the first rank's part at each level of the tree, with real tasks and replies."""
    ranks = range(len(blocks))
    while len(ranks) > 1:
        walkers = state.walkers[bounding_block(blocks, ranks).index]
        order = Advance(ranks, walkers, state.step, steps, "auto", new_tuning)
        parts, dividing = timed(divide, order, blocks)
        covered = [bounding_block(blocks, part.ranks) for part in parts.values()]
        orders, packing = timed(list, (pickle.dumps(part, 5) for part in parts.values()))
        segments = [advance(problem, state, part, steps) for part in covered]
        replies, replying = timed(
            list, (pickle.dumps(Reply(each, WorkCounts()), 5) for each in segments)
        )
        segments, unpacking = timed(list, (pickle.loads(reply).value for reply in replies))
        _, joining = timed(join, segments, covered)
        seconds["segments"] += dividing + packing + unpacking + joining + replying / len(segments)
        seconds["segments"] += (
            sum(sending(len(each)) for each in orders + replies) + 2 * POLL_SECONDS
        )
        sizes["order"] = max(sizes["order"], *map(len, orders))
        sizes["reply"] = max(sizes["reply"], *map(len, replies))
        ranks = parts[max(parts)].ranks
    ranks = len(blocks)
    calls = blocks[0].load * steps
    seconds["likelihood"] += calls * CALL_SECONDS
    seconds["uneven calls"] += ndtri(1 - 0.5 / ranks) * CALL_SPREAD * sqrt(calls)


def model_job(ranks):
    seconds, sizes, cost = Counter(), Counter(), CostModel(CALL_SECONDS, ranks)
    settings = Settings(seed=1, walkers=ranks, ess=100 * ranks)
    problem = Problem(MODEL, settings)

    def dispatched(latent):
        work = len(latent) * CALL_SECONDS / ranks
        waves = ceil(len(latent) / (ranks - 1)) * (CALL_SECONDS + POLL_SECONDS) + CALL_SPREAD
        seconds["likelihood"] += work
        seconds["batches"] += max(waves, 5 * MESSAGE_SECONDS * min(len(latent), 4 * ranks)) - work
        return evaluate(latent)

    state = machine.begin(problem, dispatched)
    while not machine.is_finished(problem, state):
        new_tuning = pickle.dumps(state.tuning, 5)
        blocks = assign_blocks(tuple(state.tuning.rung_costs.tolist()), ranks, ranks, "auto")
        left = state.steps_left
        while left:
            steps = cost.steps(max(block.load for block in blocks), left, float("inf"))
            model_segment(problem, state, blocks, steps, new_tuning, seconds, sizes)
            left, new_tuning = left - steps, None
        whole = Block(range(state.tuning.rungs), range(ranks))
        state = state.after(advance(problem, state, whole, state.steps_left))
        (state, _), spent = timed(machine.end_round, problem, state, dispatched)
        seconds["ending rounds"] += spent
    return seconds, sizes, state.evaluations


def main():
    parts = ("likelihood", "uneven calls", "ending rounds", "segments", "batches")
    print("| Ranks | Calls | Seconds | Task, reply, kB", end=" ")
    print(f"| {' | '.join(parts)} | Busy at 1 s a call |")
    print("| --- " * (len(parts) + 5) + "|")
    for ranks in (64, 256, 1024, 4096):
        with one_thread():
            seconds, sizes, calls = model_job(ranks)
        shares = " | ".join(f"{seconds[part] / seconds.total():.1%}" for part in parts)
        messages = ", ".join(f"{sizes[name] / 1e3:.0f}" for name in ("order", "reply"))
        stretch = 1 / CALL_SECONDS - 1  # what grows with the cost of a call
        slow = seconds.total() + stretch * sum(
            seconds[p] for p in ("likelihood", "uneven calls", "batches")
        )
        busy = seconds["likelihood"] / CALL_SECONDS / slow
        print(f"| {ranks} | {calls:,} | {seconds.total():.1f}", end=" ")
        print(f"| {messages} | {shares} | {busy:.0%} |", flush=True)


if __name__ == "__main__":
    main()
