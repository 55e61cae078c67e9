"""One seed gives one result, on any ranks. Run under mpirun -n 7, as scripts/test does."""

import shutil
import signal
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from jobs import fingerprint, forget_signals, slow

import ptmpi
from ptmpi.mpi.launch import connect
from ptmpi.mpi.worker import Worker
from ptmpi.options import LAYOUTS

pytestmark = pytest.mark.mpi(min_size=7)

JOB = {"seed": 5, "ess": None, "max_evaluations": 30_000, "progress": False}


def log_likelihood(points):
    x, y, angle = points.T
    peaks = np.logaddexp(-8 * ((x - 3) ** 2 + y**2), -8 * ((x + 3) ** 2 + (y - x) ** 2))
    return peaks + 20 * np.cos(angle)


def model(function=log_likelihood):
    priors = {"x": (-10, 10), "y": (-10, 10), "angle": ptmpi.Periodic(0, 2 * np.pi)}
    return ptmpi.Model(function, priors, vectorized=True)


@pytest.fixture(scope="module")
def world():
    with connect() as world:
        yield world


@pytest.fixture
def folder(world):
    path = world.broadcast(Path(tempfile.mkdtemp()) if world.rank == 0 else None)
    yield path
    world.broadcast(world.gather(None))
    if world.rank == 0:
        shutil.rmtree(path)


def on_ranks(world, count, action):
    """What `action(comm)` gives on each of the first ranks, while the rest wait."""
    comm = world.mpi.Split(int(world.rank < count))
    mine = action(comm) if world.rank < count else None
    everyone = world.mpi.Ibarrier()
    while not everyone.Test():  # more seldom than ptmpi polls, to leave the cores to the others
        time.sleep(0.05)
    answers = world.broadcast(world.gather(mine))[:count]
    comm.Free()
    assert len(set(answers)) == 1
    return answers[0]


def bits(world, count, **keywords):
    def action(comm):
        return fingerprint(ptmpi.sample(model(), comm=comm, **JOB | keywords))

    return on_ranks(world, count, action)


@pytest.fixture(scope="module")
def unbroken(world):
    return bits(world, 1)


# The tests below run most of the other pairs on their way.
QUICK = (2, "walkers"), (3, "rungs"), (7, "auto")


@pytest.mark.parametrize(
    ("count", "layout"),
    [pair if pair in QUICK else slow(*pair) for pair in product([2, 3, 7], LAYOUTS)],
)
def test_any_ranks_and_layout(world, unbroken, count, layout):
    assert bits(world, count, layout=layout) == unbroken


@pytest.mark.parametrize("layout", [slow("auto"), "rungs", "walkers"])
def test_blobs_and_gradients_travel_with_their_states(world, layout):
    def bowl(x):
        return -8 * np.square(x).sum(axis=1), -16 * x, x[:, 1]

    def action(comm):
        priors = {"x": (-10, 10), "y": (-5, 10)}
        model = ptmpi.Model(None, priors, True, value_and_gradient=bowl, blobs=["copy"])
        job = JOB | {"max_evaluations": 20_000, "rungs": 4}
        result = ptmpi.sample(model, comm=comm, layout=layout, **job)
        return fingerprint(result), np.array_equal(result.derived["copy"], result.samples[:, 1])

    assert on_ranks(world, 3, action) == (on_ranks(world, 1, action)[0], True)


def test_the_comparison_can_fail(world):
    assert bits(world, 1, max_evaluations=6000) != bits(world, 1, max_evaluations=6000, seed=6)


FEW = {"walkers": 4, "max_evaluations": 15_000}


@pytest.fixture(scope="module")
def few_alone(world):
    return bits(world, 1, **FEW)


def test_blocks_of_rungs_and_walkers(world, few_alone):
    assert bits(world, 7, **FEW) == few_alone


def test_tasks_and_segments_pass_along_a_tree(world, unbroken, few_alone, monkeypatch):
    monkeypatch.setattr("ptmpi.mpi.layout.FAN_OUT", 2)
    assert bits(world, 7) == unbroken
    monkeypatch.setattr("ptmpi.mpi.layout._COST_OF_SHARING", 0.1)  # blocks within branches
    assert bits(world, 6, **FEW) == few_alone


def test_batches_and_slow_steps_dispatched_row_by_row(world, unbroken, monkeypatch):
    monkeypatch.setattr("ptmpi.run.driver.SLOW_STEP", 0)
    monkeypatch.setattr("ptmpi.mpi.executor._NOT_WORTH_A_MESSAGE", 0)
    monkeypatch.setattr("ptmpi.mpi.executor._NOT_WORTH_BALANCING", 0)
    assert bits(world, 3) == unbroken
    monkeypatch.setattr("ptmpi.mpi.layout._RANKS_FOR_A_DISPATCHER", 2)
    assert bits(world, 3) == unbroken


def test_stopped_again_and_again_and_resumed_on_other_ranks(world, unbroken, folder):
    phases = set()
    stages = [(2, "auto", 300), (3, "rungs", 1000), (7, "auto", 500), (1, "auto", 15_000)]
    for count, layout, rows in stages:

        def stop_early(comm, layout=layout, rows=rows):
            def signalling(points):
                nonlocal rows
                rows -= len(points)
                if rows < 0:
                    signal.raise_signal(signal.SIGUSR1)
                return log_likelihood(points)

            result = ptmpi.sample(model(signalling), comm=comm, output=folder, layout=layout, **JOB)
            return result.status, result.record.outcome.phase

        status, phase = on_ranks(world, count, stop_early)
        assert status == "stopped"
        phases.add(phase)
        forget_signals()
    assert phases - {"sampling"}
    assert bits(world, 3, output=folder) == unbroken


def test_extended_on_other_ranks(world, unbroken, folder):
    for count, budget in ((3, 100), (2, 3_000), (7, 11_111), (2, 20_000)):

        def spend(comm, budget=budget):
            keywords = JOB | {"max_evaluations": budget}
            return ptmpi.sample(model(), comm=comm, output=folder, **keywords).evaluations

        assert on_ranks(world, count, spend) <= budget
    assert bits(world, 1, output=folder) == unbroken


def test_ranks_are_sent_only_the_walkers_that_they_lack(world, unbroken, monkeypatch):
    step, were_sent = Worker._step, []

    def noting(self, task, *others):
        if task.new_tuning is None:  # within a round
            were_sent.append(task.walkers is not None)
        return step(self, task, *others)

    monkeypatch.setattr(Worker, "_step", noting)
    monkeypatch.setattr(
        "ptmpi.calls.cost.CostModel.steps", lambda self, load, left, _: min(left, 3)
    )
    assert bits(world, 3, layout="walkers") == unbroken
    if world.rank in (1, 2):
        assert set(were_sent) == {False}


@pytest.mark.parametrize("layout", ["rungs", "walkers"])
def test_each_rank_writes_its_own_states_and_draws_if_hdf5_is_parallel(
    world, unbroken, folder, request, layout, monkeypatch, capsys
):
    import h5py

    from ptmpi.store import blocks

    write, written = blocks.write_parts, Counter()

    def counting(comm, path, parts):
        written.update({(path.stem, name): part[1].size for name, part in parts.items() if part})
        write(comm, path, parts)

    monkeypatch.setattr(blocks, "write_parts", counting)
    monkeypatch.setattr(
        "ptmpi.calls.cost.CostModel.steps", lambda self, load, left, _: min(left, 5)
    )
    monkeypatch.setattr("ptmpi.run.checkpointer.UNSAVED_BYTES", 1 << 17)
    assert bits(world, 7, output=folder, layout=layout, checkpoint_every=1000) == unbroken
    assert "saves alone" not in capsys.readouterr().err
    by_rank = world.broadcast(world.gather(written))
    total = sum(by_rank, Counter())
    if not (request.config.getoption("--require-mpio") or h5py.get_config().mpi):
        assert not total
        return
    assert by_rank[1]
    for path in folder.glob("draws-*.h5"):
        with h5py.File(path) as file:
            for name in (
                f"{each}/{field}" for each in file for field in ("points", "log_likelihood")
            ):
                assert total[path.name, name] == file[name].size  # each value once
    assert {name.partition("-")[0] for name, _ in total} == {"state", "draws"}
    assert any(name == "restart/latent" for _, name in total)
    assert not any(name == "run/walkers.latent" for _, name in total)


def test_rank_0_saves_alone_if_a_parallel_write_fails(world, unbroken, folder, monkeypatch, capsys):
    monkeypatch.setattr("ptmpi.store.blocks.is_parallel", lambda: True)
    monkeypatch.setattr("ptmpi.store.blocks.write_parts", lambda *arguments: None)
    bits(world, 3, output=folder, max_evaluations=20_000)
    assert world.rank != 0 or "saves alone" in capsys.readouterr().err
    assert bits(world, 1, output=folder) == unbroken


def test_ranks_with_different_data_are_refused(world):
    with pytest.raises(ptmpi.InputError, match=r"on rank 2.*same data"):
        ptmpi.sample(model(lambda points: log_likelihood(points) + (world.rank == 2)), **JOB)


def test_a_difference_between_ranks_that_shows_only_in_the_posterior(world):
    def sharp(points, offset):
        return 1e6 * (log_likelihood(points) - 20) + offset * (world.rank == 5)

    with pytest.raises(ptmpi.InputError, match=r"on rank 5.*same data"):
        ptmpi.sample(model(lambda points: sharp(points, 1.0)), **JOB | {"max_evaluations": 10**6})


def test_noise_on_a_rank_blocks_neither_a_start_nor_a_resume(world, folder):
    def noisy(points):
        return log_likelihood(points) * (1 + 1e-6 * world.rank) + 1e-3 * world.rank

    for budget in (8000, 9000):
        ptmpi.sample(model(noisy), output=folder, **JOB | {"max_evaluations": budget})
    with pytest.raises(ptmpi.InputError, match="changed since"):
        ptmpi.sample(model(lambda points: noisy(points) + 1), output=folder, **JOB)


def test_a_failure_on_one_rank_reaches_every_script(world, monkeypatch):
    monkeypatch.setattr("ptmpi.mpi.layout.FAN_OUT", 2)  # rank 4 answers to rank 3
    calls = 0

    def failing(points):
        nonlocal calls
        calls += 1
        if world.rank == 4 and calls > 5:
            raise KeyError("lost")
        return log_likelihood(points)

    for layout in LAYOUTS:
        calls = 0
        with pytest.raises(ptmpi.ModelError, match=r"^on rank 4, the.*KeyError.*angle"):
            ptmpi.sample(model(failing), layout=layout, **JOB)
