"""One seed gives one result, on any ranks. Run under mpirun -n 7, as scripts/test does."""

import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
from jobs import fingerprint, forget_signals

import ptmpi
from ptmpi.parallel.launch import connect
from ptmpi.parallel.tiling import LAYOUTS

pytestmark = pytest.mark.mpi(min_size=7)

JOB = {"seed": 5, "ess": None, "max_evaluations": 60_000, "progress": False}


def log_likelihood(points):
    x, y, angle = points.T
    peaks = np.logaddexp(-8 * ((x - 3) ** 2 + y**2), -8 * ((x + 3) ** 2 + (y - x) ** 2))
    return peaks + 20 * np.cos(angle)


def model(function=log_likelihood):
    priors = {"x": (-10, 10), "y": (-10, 10), "angle": ptmpi.Periodic(0, 2 * np.pi)}
    return ptmpi.Model(function, priors, vectorized=True)


@pytest.fixture(scope="module")
def team():
    with connect() as team:
        yield team


@pytest.fixture
def folder(team):
    path = team.share(Path(tempfile.mkdtemp()) if team.rank == 0 else None)
    yield path
    team.share(team.gather(None))
    if team.rank == 0:
        shutil.rmtree(path)


def on_ranks(team, count, action):
    """What `action(comm)` gives on each of the first ranks, while the rest wait."""
    comm = team.comm.Split(int(team.rank < count))
    mine = action(comm) if team.rank < count else None
    answers = team.share(team.gather(mine))[:count]
    comm.Free()
    assert len(set(answers)) == 1
    return answers[0]


def bits(team, count, **keywords):
    def action(comm):
        return fingerprint(ptmpi.sample(model(), comm=comm, **JOB | keywords))

    return on_ranks(team, count, action)


@pytest.fixture(scope="module")
def unbroken(team):
    return bits(team, 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("count", [2, 3, 7])
def test_any_ranks_and_layout(team, unbroken, count, layout):
    assert bits(team, count, layout=layout) == unbroken


def test_the_comparison_can_fail(team, unbroken):
    assert bits(team, 1, seed=6) != unbroken


def test_blocks_of_rungs_and_walkers(team):
    few = {"walkers": 4, "max_evaluations": 15_000}
    assert bits(team, 7, **few) == bits(team, 1, **few)


def test_orders_and_legs_pass_along_a_tree(team, unbroken, monkeypatch):
    monkeypatch.setattr("ptmpi.parallel.tiling.FAN_OUT", 2)
    assert bits(team, 7) == unbroken
    few = {"walkers": 4, "max_evaluations": 15_000}
    monkeypatch.setattr("ptmpi.parallel.tiling._COST_OF_SHARING", 0.1)  # blocks within branches
    assert bits(team, 6, **few) == bits(team, 1, **few)


def test_batches_and_slow_steps_dealt_out_row_by_row(team, unbroken, monkeypatch):
    monkeypatch.setattr("ptmpi.session.leader.SLOW_STEP", 0)
    monkeypatch.setattr("ptmpi.session.crew._NOT_WORTH_A_MESSAGE", 0)
    assert bits(team, 3) == unbroken
    monkeypatch.setattr("ptmpi.session.crew._RANKS_FOR_A_DEALER", 2)
    assert bits(team, 3) == unbroken


def test_stopped_again_and_again_and_resumed_on_other_ranks(team, unbroken, folder):
    phases = set()
    stages = [(2, "auto", 300), (3, "rungs", 1000), (7, "auto", 500), (1, "auto", 25_000)]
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

        status, phase = on_ranks(team, count, stop_early)
        assert status == "stopped"
        phases.add(phase)
        forget_signals()
    assert phases - {"sampling"}
    assert bits(team, 3, output=folder) == unbroken


def test_extended_on_other_ranks(team, unbroken, folder):
    for count, budget in ((3, 100), (2, 3_000), (7, 11_111), (2, 40_000)):

        def spend(comm, budget=budget):
            keywords = JOB | {"max_evaluations": budget}
            return ptmpi.sample(model(), comm=comm, output=folder, **keywords).evaluations

        assert on_ranks(team, count, spend) <= budget
    assert bits(team, 1, output=folder) == unbroken


def test_each_rank_writes_its_block_if_hdf5_is_parallel(team, unbroken, folder, request):
    import h5py

    bits(team, 7, output=folder, layout="rungs", max_evaluations=40_000)
    with h5py.File(max(folder.glob("state-*.h5"))) as file:
        used_mpio = file.attrs.get("driver") == b"mpio"
    assert used_mpio == (request.config.getoption("--require-mpio") or h5py.get_config().mpi)
    assert bits(team, 2, output=folder) == unbroken


def test_rank_0_saves_alone_if_a_parallel_write_fails(team, unbroken, folder, monkeypatch, capsys):
    monkeypatch.setattr("ptmpi.storage.blocks.is_parallel", lambda: True)
    monkeypatch.setattr("ptmpi.storage.blocks.write_block", lambda *arguments: None)
    bits(team, 3, output=folder, max_evaluations=40_000)
    assert team.rank != 0 or "saves alone" in capsys.readouterr().err
    assert bits(team, 1, output=folder) == unbroken


def test_ranks_with_different_data_are_refused(team):
    with pytest.raises(ptmpi.InputError, match=r"on rank 2.*same data"):
        ptmpi.sample(model(lambda points: log_likelihood(points) + (team.rank == 2)), **JOB)


def test_a_difference_between_ranks_that_shows_only_in_the_posterior(team):
    def sharp(points, offset):
        return 1e6 * (log_likelihood(points) - 20) + offset * (team.rank == 5)

    with pytest.raises(ptmpi.InputError, match=r"on rank 5.*same data"):
        ptmpi.sample(model(lambda points: sharp(points, 1.0)), **JOB | {"max_evaluations": 10**6})


def test_noise_on_a_rank_blocks_neither_a_start_nor_a_resume(team, folder):
    def noisy(points):
        return log_likelihood(points) * (1 + 1e-6 * team.rank) + 1e-3 * team.rank

    for budget in (8000, 9000):
        ptmpi.sample(model(noisy), output=folder, **JOB | {"max_evaluations": budget})
    with pytest.raises(ptmpi.InputError, match="changed since"):
        ptmpi.sample(model(lambda points: noisy(points) + 1), output=folder, **JOB)


def test_a_failure_on_one_rank_reaches_every_script(team, monkeypatch):
    monkeypatch.setattr("ptmpi.parallel.tiling.FAN_OUT", 2)  # rank 4 answers to rank 3
    calls = 0

    def failing(points):
        nonlocal calls
        calls += 1
        if team.rank == 4 and calls > 5:
            raise KeyError("lost")
        return log_likelihood(points)

    for layout in LAYOUTS:
        calls = 0
        with pytest.raises(ptmpi.ModelError, match=r"^on rank 4, the.*KeyError.*angle"):
            ptmpi.sample(model(failing), layout=layout, **JOB)
