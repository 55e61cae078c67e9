"""Run under mpirun, as scripts/test does."""

import time

import numpy as np
import pytest

from ptmpi.errors import InputError, ModelError
from ptmpi.parallel.exchange import exchange
from ptmpi.parallel.failure import together
from ptmpi.parallel.launch import connect
from ptmpi.parallel.team import Channel

pytestmark = pytest.mark.mpi(min_size=3)


@pytest.fixture
def team():
    with connect() as team:
        assert team.size >= 3
        yield team


def test_share_and_gather(team, monkeypatch):
    monkeypatch.setattr("ptmpi.parallel.team.FAN_OUT", 1)  # so that ranks pass it on
    large = np.arange(500_000)
    assert np.array_equal(team.share(large if team.rank == 0 else None), large)
    assert team.gather(team.rank) == (list(range(team.size)) if team.rank == 0 else [])


def test_a_short_message_does_not_overtake_a_long_one(team):
    if team.rank == 1:
        for size in (4_000_000, 1, 2_000_000, 2):
            team.send(0, Channel.REPLY, bytes(size))
    if team.rank == 0:
        assert [len(team.receive(1, Channel.REPLY)) for _ in range(4)] == [4e6, 1, 2e6, 2]


def test_a_message_longer_than_mpi_can_count_goes_in_parts(team, monkeypatch):
    monkeypatch.setattr("ptmpi.parallel.team._LARGEST_PART", 1000)
    team.share(team.gather(None))
    payloads = [np.random.default_rng(0).bytes(size) for size in (0, 999, 1000, 1001, 3000, 7)]
    if team.rank > 0:
        for payload in payloads:
            team.post(0, Channel.REPLY, payload)
        assert len(team._sending) == 11
        team.flush()
    for rank in range(1, team.size if team.rank == 0 else 0):
        for payload in payloads:
            team.expect([rank], Channel.REPLY)
            assert team.take(rank, Channel.REPLY) == payload


def test_exchange_joins_unequal_blocks_in_order(team):
    edges = np.cumsum(range(team.size + 1))
    for turn in range(20):
        whole = np.random.default_rng(turn).random((edges[-1], 5, 300))
        mine = np.asfortranarray(whole[edges[team.rank] : edges[team.rank + 1]])
        assert np.array_equal(exchange(team, range(team.size), lambda: None, mine), whole)


def test_the_late_rank_is_named(team):
    named = []
    team.patience, team.on_late = 0.05, lambda ranks, seconds: named.append(list(ranks))
    if team.rank == 2:
        team.receive(0, Channel.ORDER)
        time.sleep(1)
    if team.rank == 0:
        team.send(2, Channel.ORDER, "go")
    team.gather(None)
    assert team.rank != 0 or named[-1] == [2]


@pytest.mark.parametrize("culprit", [0, 2])
@pytest.mark.parametrize("kind", [InputError, ModelError])
def test_an_error_on_one_rank_is_raised_on_all(team, culprit, kind):
    def action():
        if team.rank == culprit:
            raise kind("no good")

    with pytest.raises(kind, match="no good"):
        together(team, action)
    assert together(team, lambda: team.rank) == team.rank
