"""Run under mpirun, as scripts/test does."""

import time
from pathlib import Path

import numpy as np
import pytest

from ptmpi.errors import InputError, ModelError
from ptmpi.mpi.collective import collectively
from ptmpi.mpi.communicator import Tag
from ptmpi.mpi.launch import connect
from ptmpi.mpi.worker import exchange

pytestmark = pytest.mark.mpi(min_size=3)


@pytest.fixture
def world():
    with connect() as world:
        assert world.size >= 3
        yield world


def test_broadcast_and_gather(world, monkeypatch):
    monkeypatch.setattr("ptmpi.mpi.communicator.FAN_OUT", 1)  # so that ranks pass it on
    large = np.arange(500_000)
    assert np.array_equal(world.broadcast(large if world.rank == 0 else None), large)
    assert world.gather(world.rank) == (list(range(world.size)) if world.rank == 0 else [])


def test_a_short_message_does_not_overtake_a_long_one(world):
    sizes = 4_000_000, 1, 2_000_000, 2
    if world.rank == 1:
        for size in sizes:
            world.send(0, Tag.REPLY, bytes(size))
    if world.rank == 0:
        for size in sizes:
            world.expect([1], Tag.REPLY)
            assert len(world.receive(1, Tag.REPLY)) == size


def test_a_message_longer_than_mpi_can_count_goes_in_parts(world, monkeypatch):
    monkeypatch.setattr(world, "largest_part", 1000)
    world.broadcast(world.gather(None))
    payloads = [np.random.default_rng(0).bytes(size) for size in (0, 999, 1000, 1001, 3000, 7)]
    if world.rank > 0:
        for payload in payloads:
            world.post(0, Tag.REPLY, payload)
        assert len(world._sending) == 11
        world.flush()
    for rank in range(1, world.size if world.rank == 0 else 0):
        for payload in payloads:
            world.expect([rank], Tag.REPLY)
            assert world.take(rank, Tag.REPLY) == payload


def test_one_poll_takes_every_answer_and_receipt_that_has_come(world):
    others, tasks = range(1, world.size), 4
    world.broadcast(world.gather(None))
    if world.rank == 0:
        semaphores, expected = world._semaphores, world._received + tasks * len(others)
        for rank in [*others] * tasks:
            world.send(rank, Tag.TASK, None)
        while not semaphores.is_ahead_of(expected - 1):  # with no call of MPI
            semaphores.sleep(world._received, 1)
        world.poll()
        assert world._received == expected
    else:
        for _ in range(tasks):
            world.expect([0], Tag.TASK)
            world.send(0, Tag.REPLY, world.receive(0, Tag.TASK))
    world.broadcast(None)  # until which nothing else may come to rank 0


def test_a_message_wakes_a_rank_that_does_not_poll(world, monkeypatch):
    monkeypatch.setattr("ptmpi.mpi.library._LONGEST_SLEEP", 60)
    after, before = ((world.rank + step) % world.size for step in (1, -1))
    for size in (1, 2_000_000):
        if world.rank:
            world.expect([before], Tag.TASK)
        world.post(after, Tag.TASK, bytes(size))
        world.expect([before], Tag.TASK)
        assert len(world.take(before, Tag.TASK)) == size
    assert world.seconds_waited < 60


def test_ranks_on_other_hosts_share_no_semaphores(world, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: f"host{world.rank // 2}")
    with connect() as apart:
        assert apart._semaphores is None
        assert apart.broadcast(apart.gather(apart.rank)) == list(range(apart.size))
    assert not list(Path("/dev/shm").glob("ptmpi-host0-*"))


def test_exchange_joins_unequal_blocks_in_order(world):
    edges = np.cumsum(range(world.size + 1))
    for turn in range(20):
        whole = np.random.default_rng(turn).random((edges[-1], 5, 300))
        mine = np.asfortranarray(whole[edges[world.rank] : edges[world.rank + 1]])
        assert np.array_equal(exchange(world, range(world.size), lambda: None, mine), whole)


def test_the_late_rank_is_named(world):
    named = []
    world.late_after, world.on_late = 0.05, lambda ranks, seconds: named.append(list(ranks))
    if world.rank == 2:
        world.expect([0], Tag.TASK)
        time.sleep(1)
    if world.rank == 0:
        world.send(2, Tag.TASK, "go")
    world.gather(None)
    assert world.rank != 0 or named[-1] == [2]


@pytest.mark.parametrize("culprit", [0, 2])
@pytest.mark.parametrize("kind", [InputError, ModelError])
def test_an_error_on_one_rank_is_raised_on_all(world, culprit, kind):
    def action():
        if world.rank == culprit:
            raise kind("no good")

    with pytest.raises(kind, match="no good"):
        collectively(world, action)
    assert collectively(world, lambda: world.rank) == world.rank
