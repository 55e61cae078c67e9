"""The tasks that start from rank 0, and how any rank carries them out."""

import math
import os
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.evaluator import Evaluator
from ptmpi.model import Evaluation
from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.mpi.holdings import Held, Holdings
from ptmpi.mpi.layout import RankBlock, assign_blocks, branches
from ptmpi.mpi.pending import PendingTasks, Reply
from ptmpi.problem import Problem
from ptmpi.process.failure import Failure
from ptmpi.process.signals import Poll
from ptmpi.tempering.segment import advance
from ptmpi.tempering.trace import Segment, join
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Block, Walkers

Task = Callable[["Worker", Poll], Any]  # a method of `Worker`, with its other arguments


@dataclass(frozen=True)
class Advance:
    """Goes to the first of `ranks`, which passes on the others' parts and joins their segments."""

    ranks: range
    walkers: Walkers | None  # all of their blocks, unless they have kept them
    first_step: int
    steps: int
    layout: str
    new_tuning: bytes | None  # pickled once, for every rank
    kept_segments: range = range(0)


def bounding_block(blocks: tuple[RankBlock, ...], ranks: range) -> Block:
    first, last = blocks[ranks[0]], blocks[ranks[-1]]
    return Block(
        range(first.rungs.start, last.rungs.stop), range(first.walkers.start, last.walkers.stop)
    )


def divide(task: Advance, blocks: tuple[RankBlock, ...]) -> dict[int, Advance]:
    """The parts of a task, by the rank that each goes to."""
    whole, parts = bounding_block(blocks, task.ranks), {}
    for ranks in branches(task.ranks, len(blocks[0].group)):
        block, offset = bounding_block(blocks, ranks), whole.walkers.start
        walkers = range(block.walkers.start - offset, block.walkers.stop - offset)
        states = task.walkers and task.walkers[Block(block.rungs, walkers).index]
        parts[ranks[0]] = replace(task, ranks=ranks, walkers=states)
    return parts


class Worker:
    tuning: Tuning

    def __init__(self, comm: Communicator, problem: Problem, evaluator: Evaluator) -> None:
        self.comm, self.problem, self.evaluator = comm, problem, evaluator
        self.pending = PendingTasks(comm, evaluator)
        self.holdings = Holdings()

    def serve(self) -> None:
        """On every rank but 0: answer tasks until there are none."""
        comm = self.comm
        while True:
            comm.wait(lambda: [] if comm.senders(Tag.TASK) else [0])
            sender = comm.senders(Tag.TASK)[0]
            if (task := comm.receive(sender, Tag.TASK)) is None:
                return
            try:
                with self.pending.first_cause():
                    value = task(self, self.check)
            except BaseException as error:
                value = None
                comm.send(sender, Tag.HALT, Failure.of(error).on_rank(comm.rank))
                self.pending.halt()
                self.pending.drain(math.inf)  # rank 0 ends the job if this takes too long
            comm.send(sender, Tag.REPLY, Reply(value, self.evaluator.take_counts()))

    def evaluate(self, check: Poll, latent: Floats) -> Evaluation:
        return self.evaluator.evaluate(check, latent)

    def can_write(self, check: Poll, path: Path) -> bool:
        from ptmpi.store.blocks import is_parallel

        return is_parallel() and os.access(path, os.W_OK)

    def write(self, check: Poll, path: Path, datasets: dict[str, Held], owners: int) -> None:
        """Every rank does this together. The first `owners` have a block of the walkers now."""
        from ptmpi.store.blocks import write_parts

        part = partial(self.holdings.part, has_block=self.comm.rank < owners)
        write_parts(self.comm.mpi, path, {name: part(held) for name, held in datasets.items()})

    def scatter(self, tasks: Mapping[int, Task], check: Poll) -> list[Any]:
        """Send other ranks their tasks, carry out our own, and wait for every answer."""
        answers = dict.fromkeys(tasks)
        for rank in sorted(tasks, reverse=True)[:-1]:
            self.pending.submit(rank, tasks[rank], partial(answers.__setitem__, rank))
        self.comm.flush(check)
        answers[self.comm.rank] = tasks[self.comm.rank](self, check)
        self.comm.wait(self.pending.ranks, check)
        return list(answers.values())

    def blocks(self, tuning: Tuning, layout: str) -> tuple[RankBlock, ...]:
        costs = tuple(tuning.rung_costs.tolist())
        return assign_blocks(costs, self.problem.walkers, self.comm.size, layout)

    def advance(self, check: Poll, task: Advance) -> Segment:
        if task.new_tuning is not None and self.comm.rank != 0:
            self.tuning = pickle.loads(task.new_tuning)
        blocks = self.blocks(self.tuning, task.layout)
        if len(task.ranks) == 1:
            return self._step(task, blocks[self.comm.rank], check)
        parts = divide(task, blocks)
        parts[self.comm.rank] = replace(parts[self.comm.rank], new_tuning=None)
        covered = [bounding_block(blocks, part.ranks) for part in parts.values()]
        tasks = {rank: partial(Worker.advance, task=part) for rank, part in parts.items()}
        return join(self.scatter(tasks, check), covered)

    def _step(self, task: Advance, mine: RankBlock, check: Poll) -> Segment:
        comm, evaluator = self.comm, self.evaluator
        start = time.monotonic() - comm.seconds_waited - evaluator.seconds_inside
        segment = advance(
            self.problem,
            self.tuning,
            task.walkers or self.holdings.walkers,
            task.first_step,
            task.steps,
            partial(evaluator.evaluate, check),
            mine,
            partial(exchange, comm, mine.group, check),
        )
        end = time.monotonic() - comm.seconds_waited - evaluator.seconds_inside
        evaluator.counts.stepping += end - start
        self.holdings.keep(mine, segment, task.kept_segments)
        return segment

    def check(self) -> None:
        self.evaluator.stop_flag.check()
        self.pending.collect()


def exchange(comm: Communicator, group: Sequence[int], check: Poll, mine: Floats) -> Floats:
    """Join the arrays of the ranks in `group`, in its order, along axis 0 on each of them.

    `mine` is (my rungs, my walkers, k), and the result (all rungs, my walkers, k).
    """
    others = [rank for rank in group if rank != comm.rank]
    if not others:
        return mine
    payload = mine.tobytes()
    for rank in others:
        comm.post(rank, Tag.EXCHANGE, payload)
    comm.expect(others, Tag.EXCHANGE, check)
    comm.flush(check)
    parts = (payload if rank == comm.rank else comm.take(rank, Tag.EXCHANGE) for rank in group)
    return np.frombuffer(bytearray().join(parts), mine.dtype).reshape(-1, *mine.shape[1:])
