"""What some steps leave behind, and how the ranks' parts of it are put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.walkers import Block, Walkers, concatenate, fieldwise

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

JUMP_UNIT = 1024  # squared jumps are counted in whole parts of a squared width


@dataclass(frozen=True)
class Decisions:
    """What became of each cold proposal, (steps, copies, walkers)."""

    accepted: Bools
    log_ratio: Floats  # of acceptance, without any boost
    # log(rung's target / proposal density) at the proposal and at the state that it challenged;
    # NaN unless the proposal was an independent draw
    log_weight: Floats
    log_weight_held: Floats

    @property
    def independent(self) -> Bools:
        """(steps, copies), since all the walkers of a rung take one kernel at a step."""
        return np.asarray(~np.isnan(self.log_weight[..., 0]))


@dataclass(frozen=True)
class Counts:
    """Whole numbers only, so that their sums do not depend on the order of adding."""

    scores: Floats  # (rungs, kernels, 3, options): tries, acceptances and squared jumps
    squared_jumps: Floats  # (rungs, kernels, dim + 1)
    calls: int = 0
    nans: int = 0
    round_trips: int = 0


@dataclass(frozen=True)
class Trace:
    """States are (steps, rungs, walkers), after each step and before any swap."""

    cold: Walkers
    proposals: Walkers  # those that led to the cold states
    decisions: Decisions
    hot: Walkers
    counts: Counts

    @property
    def steps(self) -> int:
        return len(self.cold)

    @property
    def cold_draws(self) -> int:
        """Of each walker, over the copies of T=1."""
        return self.steps * int(self.cold.log_likelihood.shape[1])

    def then(self, later: Trace) -> Trace:
        return Trace(
            concatenate([self.cold, later.cold]),
            concatenate([self.proposals, later.proposals]),
            concatenate([self.decisions, later.decisions]),
            concatenate([self.hot, later.hot]),
            fieldwise(lambda first, second: first + second, self.counts, later.counts),
        )


@dataclass(frozen=True)
class Segment:
    """Some steps of a round, and the states at their end."""

    walkers: Walkers
    trace: Trace


def _stitch[Arrays: DataclassInstance](
    parts: Sequence[Arrays], blocks: Sequence[Block], rung_axis: int
) -> Arrays:
    """Join blocks down each group of walkers, and then the groups side by side."""
    groups: dict[int, list[int]] = {}
    corners = [(block.walkers.start, block.rungs.start) for block in blocks]
    for index in sorted(range(len(blocks)), key=corners.__getitem__):
        groups.setdefault(blocks[index].walkers.start, []).append(index)

    def stitch(*arrays: Floats) -> Floats:
        columns = [np.concatenate([arrays[i] for i in g], rung_axis) for g in groups.values()]
        return np.concatenate(columns, rung_axis + 1)

    return fieldwise(stitch, *parts)


def join(segments: Sequence[Segment], blocks: Sequence[Block]) -> Segment:
    """One segment, from those of the blocks that tile it."""
    if len(segments) == 1:
        return segments[0]
    traces = [segment.trace for segment in segments]
    trace = Trace(
        _stitch([trace.cold for trace in traces], blocks, 1),
        _stitch([trace.proposals for trace in traces], blocks, 1),
        _stitch([trace.decisions for trace in traces], blocks, 1),
        _stitch([trace.hot for trace in traces], blocks, 1),
        fieldwise(lambda *counts: sum(counts), *(trace.counts for trace in traces)),
    )
    return Segment(_stitch([segment.walkers for segment in segments], blocks, 0), trace)
