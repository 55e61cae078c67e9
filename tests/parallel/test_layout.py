import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.calls.waits import StepWaits
from ptmpi.mpi.layout import (
    assign_blocks,
    branches,
    evaluating_ranks,
    is_turn_of_rank_zero,
    load_by_row,
    usable_ranks,
)
from ptmpi.options import LAYOUTS

costs = st.lists(st.floats(0, 4), min_size=1, max_size=24).map(tuple)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(costs, st.integers(1, 70), st.integers(1, 300), st.sampled_from(LAYOUTS))
def test_every_cell_has_one_owner(costs, walkers, ranks, layout):
    blocks = assign_blocks(costs, walkers, ranks, layout)
    owners = np.zeros((len(costs), walkers), int)
    for rank, each in enumerate(blocks):
        assert len(each.rungs) * len(each.walkers) > 0
        assert rank in each.group
        owners[np.ix_(each.rungs, each.walkers)] += 1
        group = [blocks[mate] for mate in each.group]
        assert {mate.walkers for mate in group} == {each.walkers}
        assert [rung for mate in group for rung in mate.rungs] == list(range(len(costs)))
    assert (owners == 1).all()
    assert len(blocks) <= min(ranks, usable_ranks(len(costs), walkers, layout))


@settings(derandomize=True)
@given(st.integers(1, 4096), st.integers(1, 20), st.integers(0, 9))
def test_branches_are_few_and_keep_groups_whole(groups, members, start):
    ranks = range(start * members, (start + groups) * members)
    parts = branches(ranks, members)
    assert [rank for part in parts for rank in part] == list(ranks)
    assert len(parts[0]) == 1
    assert len(parts) < 32 + members
    assert all(len(part) == 1 or part.start % members == part.stop % members == 0 for part in parts)


def test_layouts_mean_what_they_say():
    assert all(each.walkers == range(64) for each in assign_blocks((1.0,) * 9, 64, 7, "rungs"))
    assert all(each.rungs == range(9) for each in assign_blocks((1.0,) * 9, 64, 7, "walkers"))


@pytest.mark.parametrize("ranks", [2, 3, 7, 64])
def test_auto_needs_no_messages_when_walkers_suffice(ranks):
    blocks = assign_blocks((1.0,) * 12, 64, ranks, "auto")
    assert len(blocks) == ranks
    assert all(len(each.group) == 1 for each in blocks)


@pytest.mark.parametrize("ranks", [48, 101, 128, 256, 768])
def test_auto_keeps_awkward_rank_counts_busy(ranks):
    heaviest = max(each.load for each in assign_blocks((1.0,) * 12, 64, ranks, "auto"))
    assert 12 * 64 / ranks / heaviest > 0.8


def test_rows_use_the_ranks_that_blocks_would_leave_idle():
    costs = (1.0,) * 4 + (1 / 16,) * 5
    ranks = np.arange(65, 257)
    even = sum(costs) * 64 / ranks
    by_row = [load_by_row(costs, 64, count) for count in ranks.tolist()]
    in_blocks = [
        max(each.load for each in assign_blocks(costs, 64, count, "auto"))
        for count in ranks.tolist()
    ]
    assert (by_row > even).all()
    assert by_row[100 - 65] < 0.85 * in_blocks[100 - 65]
    assert np.mean(even / np.minimum(by_row, in_blocks)) > np.mean(even / in_blocks)


@pytest.mark.parametrize(
    ("rows", "ranks", "evaluating"), [(99, 8, 8), (128, 64, 64), (120, 64, 63), (6400, 64, 63)]
)
def test_rank_0_evaluates_if_that_shortens_a_batch(rows, ranks, evaluating):
    assert evaluating_ranks(rows, ranks) == evaluating


def test_of_the_last_wave_rank_0_takes_only_the_last_piece():
    turns = [left for left in range(129) if is_turn_of_rank_zero(left, 128, 64)]
    assert turns == [1, *range(64, 129)]
    assert [left for left in range(121) if is_turn_of_rank_zero(left, 120, 64)] == [1]


def test_steps_go_by_row_while_blocks_wait_for_longer():
    waits = StepWaits(ranks=64)

    def favours_rows(block_load=4, per_row=0.05, round_steps=4):
        return waits.favour_rows(256, block_load, 4.25, per_row, round_steps)

    assert not favours_rows()
    assert favours_rows(block_load=8)
    waits.saw_blocks(0.3, round_steps=4)
    assert favours_rows()
    assert not favours_rows(round_steps=400)  # over which the calls' times even out
    assert not favours_rows(per_row=1e-4)  # rank 0 could not keep up
    waits.saw_rows(0.4)
    assert not favours_rows()
    for _ in range(10):  # and one slow step does not rule them out for ever
        waits.saw_blocks(0.15, round_steps=4)
    assert not favours_rows()
    for _ in range(100):
        waits.saw_blocks(0.15, round_steps=4)
    assert favours_rows()


def test_rungs_are_split_by_cost():
    first, second = assign_blocks((3.0, 1.0, 1.0, 1.0), 4, 2, "rungs")
    assert (first.rungs, second.rungs) == (range(1), range(1, 4))
