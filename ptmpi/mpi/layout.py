"""Which rank owns which rungs and walkers."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

from ptmpi.mpi.communicator import FAN_OUT
from ptmpi.walkers import Block

# Ranks that share walkers wait for each other at every swap, so that must save at least this much.
_COST_OF_SHARING = 1.25
_END_OF_BATCH = 0.25  # calls' worth of waiting for the slowest rank
# From this many ranks on, rank 0 gains more by dispatching rows promptly than by evaluating some,
# unless that cuts the busiest rank's rows to this share, as for 128 rows on 64 ranks.
_RANKS_FOR_A_DISPATCHER, _WORTH_LATE_DISPATCH = 16, 0.9


@dataclass(frozen=True)
class RankBlock(Block):
    group: range  # the ranks that own these walkers, in the order of their rungs
    load: float  # work per step, in the units of the rungs' costs


def usable_ranks(rungs: int, walkers: int, layout: str) -> int:
    return {"auto": rungs * walkers, "rungs": rungs, "walkers": walkers}[layout]


@lru_cache(maxsize=4)
def assign_blocks(
    costs: tuple[float, ...], walkers: int, ranks: int, layout: str
) -> tuple[RankBlock, ...]:
    """Divide the states into a block for each of the first ranks. `costs` has one for each rung."""
    most = min(ranks, len(costs))
    choices = {"auto": range(1, most + 1), "rungs": [most], "walkers": [1]}[layout]

    def groups_of(members: int) -> int:
        return 1 if layout == "rungs" else min(ranks // members, walkers)

    def slowest(members: int) -> float:
        heaviest = max(sum(costs[part.start : part.stop]) for part in _split(costs, members))
        return heaviest * -(-walkers // groups_of(members)) * _COST_OF_SHARING ** (members > 1)

    members = min(choices, key=slowest)
    groups, parts = groups_of(members), _split(costs, members)
    edges = [walkers * group // groups for group in range(groups + 1)]
    return tuple(
        RankBlock(
            rungs=part,
            walkers=range(first, last),
            group=range(group * members, (group + 1) * members),
            load=sum(costs[part.start : part.stop]) * (last - first),
        )
        for group, (first, last) in enumerate(pairwise(edges))
        for part in parts
    )


def load_by_row(costs: tuple[float, ...], walkers: int, ranks: int) -> float:
    """The `load` of a step whose calls go to whichever rank is free, in a batch for each tier."""
    tiers = Counter(costs).items()
    return sum(cost * (-(-rungs * walkers // ranks) + _END_OF_BATCH) for cost, rungs in tiers)


def evaluating_ranks(rows: int, ranks: int) -> int:
    """All, or all but rank 0, which then does nothing but dispatch the rows of a batch."""
    if ranks < _RANKS_FOR_A_DISPATCHER:
        return ranks
    with_it, without = (-(-rows // count) for count in (ranks, ranks - 1))
    return ranks if with_it <= _WORTH_LATE_DISPATCH * without else ranks - 1


def is_turn_of_rank_zero(left: int, pieces: int, ranks: int) -> bool:
    """Whether it evaluates the next of a batch's pieces, while the other ranks are busy.

    It cannot deal while it evaluates, so of the last wave it takes only the last piece.
    """
    return left == 1 or (left >= ranks and evaluating_ranks(pieces, ranks) == ranks)


def branches(ranks: range, members: int) -> list[range]:
    """Divide ranks, in groups of `members`, among those that the first one sends to directly.

    The first rank of each branch does the same for its own, so that no rank, however many there
    are, sends or joins more than a few dozen messages.
    """
    groups = len(ranks) // members
    if len(ranks) <= FAN_OUT or groups == 1:
        return [range(rank, rank + 1) for rank in ranks]
    count = min(FAN_OUT, groups)
    edges = [members * (groups * index // count) for index in range(count + 1)]
    own, *others = (ranks[first:last] for first, last in pairwise(edges))
    return [*branches(own, members), *others]


def _split(costs: tuple[float, ...], count: int) -> list[range]:
    """Cut the rungs into `count` runs of about equal cost, none of them empty."""
    before = [0.0, *accumulate(costs)]
    edges = [0]
    for left in range(count, 1, -1):
        start = edges[-1]
        goal = before[start] + (before[-1] - before[start]) / left
        edge = start + 1
        while edge <= len(costs) - left and before[edge + 1] - goal <= goal - before[edge]:
            edge += 1
        edges.append(edge)
    return [range(first, last) for first, last in pairwise([*edges, len(costs)])]
