"""`processes`: ranks that are forked, with no MPI."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sliver
import two_peaks
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import (
    JOB,
    JOB_FLAGS,
    MODEL,
    command,
    fingerprint,
    finish,
    forget_signals,
    ptmpi,
    slow,
    started,
    wait_for,
)

import ptmpi as package
from ptmpi.mpi.communicator import Communicator, Tag
from ptmpi.mpi.executor import RankExecutor
from ptmpi.mpi.forks import ForkCommunicator, forked
from ptmpi.process.signals import StopFlag
from ptmpi.run.job import run_job
from ptmpi.run.request import read_request
from ptmpi.store.snapshot import state_numbers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")


def living():
    """The parent and the session of each process that is not a zombie."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, _, session = path.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if state != "Z":
            found[int(path.parent.name)] = int(parent), int(session)
    return found


def assert_ends(remaining):
    deadline = time.monotonic() + 10
    while remaining():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def _leaves_nothing_behind():
    def held():
        children = {each for each, (parent, _) in living().items() if parent == os.getpid()}
        return children, len(os.listdir("/proc/self/fd"))

    before = held()
    yield
    assert held()[0] <= before[0]
    assert held()[1] <= before[1]


@pytest.fixture
def impatient(monkeypatch):
    """Ranks are late after a second."""
    start = Communicator.__init__

    def hurried(self, *arguments):
        start(self, *arguments)
        self.late_after = 1.0

    monkeypatch.setattr(Communicator, "__init__", hurried)


def in_a_fork(fault, after=1000):
    """The two peaks, as a closure. Each forked rank calls `fault` at its call number `after`."""
    first, calls = os.getpid(), 0

    def log_likelihood(point):
        nonlocal calls
        calls += 1
        extra = fault() if calls == after and os.getpid() != first else None
        return two_peaks.log_likelihood(point) + (extra or 0.0)

    return package.Model(log_likelihood, two_peaks.PRIORS)


def assert_resumes(output, unbroken):
    forget_signals()
    assert fingerprint(package.sample(two_peaks.model(), output=output, **JOB)) == unbroken


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3 * ForkCommunicator.largest_part) | st.just(1 << 21), max_size=4))
def test_every_rank_sends_to_every_other_at_once(sizes):
    sizes = [*sizes, ForkCommunicator.largest_part, 0]

    def payloads(sender, receiver):
        return [np.random.default_rng([sender, receiver, size]).bytes(size) for size in sizes]

    def work(comm):
        others, is_right = set(range(comm.size)) - {comm.rank}, True
        for rank in others:
            for payload in payloads(comm.rank, rank):
                comm.post(rank, Tag.TASK, payload)
        for rank in others:
            for payload in payloads(rank, comm.rank):
                comm.expect([rank], Tag.TASK)
                is_right &= comm.take(rank, Tag.TASK) == payload
        comm.flush()
        return comm.gather(is_right)

    with forked(3, StopFlag(), work) as comm:
        assert work(comm) == [True] * 3


@pytest.mark.parametrize(("processes", "layout"), [slow(2, "rungs"), (3, "auto"), slow(20, "auto")])
def test_a_closure_gives_the_same_bits(tmp_path, unbroken, processes, layout):
    model = in_a_fork(lambda: (tmp_path / str(os.getpid())).touch(), after=100)
    result = package.sample(model, processes=processes, layout=layout, **JOB)
    assert fingerprint(result) == unbroken
    assert len(list(tmp_path.iterdir())) == processes - 1
    assert result.record.outcome.effort.ranks == processes


def test_steps_go_by_row_if_blocks_would_be_uneven(monkeypatch):
    job = JOB | {"walkers": 4, "max_evaluations": 3000}
    choices, choose = [], RankExecutor.is_quicker_by_row
    monkeypatch.setattr("ptmpi.calls.waits._SECONDS_TO_DISPATCH", 0.0)
    monkeypatch.setattr(
        RankExecutor,
        "is_quicker_by_row",
        lambda *each: choices.append(choose(*each)) or choices[-1],
    )
    alone = package.sample(two_peaks.model(), **job)
    assert not any(choices)
    shared = package.sample(two_peaks.model(), processes=5, **job)
    assert any(choices)
    assert shared.best_fit.log_likelihood == alone.best_fit.log_likelihood


@pytest.mark.slow
def test_from_a_thread(unbroken):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(package.sample, two_peaks.model(), processes=2, **JOB).result()
    assert fingerprint(result) == unbroken


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, r"on rank 1, .*ZeroDivisionError.* x="),
        slow(lambda: np.nan, r"on rank 1, .*(?i:nan).* x="),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), r"rank 1 died \(Killed\)"),
        slow(lambda: ctypes.CDLL(None)._exit(0), r"rank 1 died \(exit 0\)"),
    ],
    ids=["raises", "nan", "killed", "exits"],
)
def test_a_failure_in_a_fork_loses_nothing(output, unbroken, half_done, fault, message):
    with pytest.raises(package.ModelError, match=message):
        package.sample(in_a_fork(fault, after=4000), processes=2, output=output, **JOB)
    assert package.load(output).status == "failed"
    assert package.load(output).evaluations > half_done
    assert_resumes(output, unbroken)


def test_a_crash_in_a_fork_is_named(output):
    with pytest.raises(package.ModelError, match="Segmentation fault"):
        package.sample(in_a_fork(lambda: ctypes.string_at(0)), processes=2, output=output, **JOB)
    assert re.search("rank 1 .* crashed .* at x=", package.load(output).to_dict()["failure"])


@pytest.mark.parametrize("whom", [slow(os.getpid), os.getppid], ids=["a fork", "rank 0"])
@pytest.mark.usefixtures("half_done")
def test_ctrl_c_saves(output, unbroken, whom):
    model = in_a_fork(lambda: os.kill(whom(), signal.SIGINT), after=3000)
    with pytest.raises(KeyboardInterrupt):
        package.sample(model, processes=2, output=output, **JOB)
    assert package.load(output).status == "stopped"
    assert_resumes(output, unbroken)


def test_a_signal_reaches_a_fork_that_hangs_before_the_job_begins(monkeypatch):
    def hang():
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(3600)

    monkeypatch.setattr("ptmpi.process.signals.GRACE_SECONDS", 0.0)
    assert package.sample(in_a_fork(hang, after=2), processes=2, **JOB).status == "stopped"


def test_a_fork_stuck_in_compiled_code_is_ended_with_its_subprocess(output, impatient):
    note = output.with_name("subprocess")

    def hang():
        note.write_text(str(subprocess.Popen(["sleep", "3600"]).pid))
        os.kill(os.getppid(), signal.SIGUSR1)
        two_peaks.misbehave("hang-in-c")

    result = package.sample(in_a_fork(hang), processes=2, output=output, **JOB)
    assert result.status == "stopped"
    assert "rank 1 did not answer" in result.to_dict()["failure"]
    assert_ends(lambda: int(note.read_text()) in living())


def test_call_timeout_and_nan_is_zero(monkeypatch):
    monkeypatch.setitem(sliver.FAULTS, "nan", lambda: np.nan)
    job = JOB | {"max_evaluations": 12_000, "nan_is_zero": True}
    alone = package.sample(sliver.model("nan"), **job)
    nans = package.sample(sliver.model("nan"), processes=2, **job)
    hangs = package.sample(sliver.model("hang-in-c"), processes=2, call_timeout=0.2, **job)
    assert fingerprint(nans) == fingerprint(alone)
    assert np.array_equal(hangs.samples, alone.samples)
    assert hangs.record.outcome.timeout_count >= alone.record.outcome.nan_count > 0


@pytest.mark.parametrize("helper", [slow("thread"), "subprocess"])
def test_a_likelihood_that_cannot_be_forked_runs_alone(helper, impatient, capsys):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ThreadPoolExecutor(1) as pool, subprocess.Popen(["cat"], **pipes) as solver:

        def echo(value):
            if helper == "thread":
                return pool.submit(float, value).result()
            print(value, file=solver.stdin, flush=True)
            return float(solver.stdout.readline())

        model = package.Model(lambda x: echo(two_peaks.log_likelihood(x)), two_peaks.PRIORS)
        job = JOB | {"max_evaluations": 2000}
        alone, result = (package.sample(model, processes=count, **job) for count in (1, 3))
    assert "runs in one process" in capsys.readouterr().err
    assert result.evaluations == alone.evaluations > 1000
    assert result.best_fit.log_likelihood == alone.best_fit.log_likelihood


def test_a_model_that_forks_cannot_build_runs_alone(impatient, capsys):
    """As when an earlier model of `ptmpi select` has started JAX."""
    first = os.getpid()

    def load():
        time.sleep(3600 * (os.getpid() != first))
        return two_peaks.model()

    request = read_request({"processes": 2, "max_evaluations": 1000})
    assert run_job(Communicator(), request, load, in_script=False).outcome.effort.ranks == 1
    assert "runs in one process" in capsys.readouterr().err


def test_each_rank_has_its_own_position_in_an_open_file(tmp_path):
    (tmp_path / "data").write_bytes(b"abc")
    with (tmp_path / "data").open("rb", buffering=0) as file:

        def work(comm):
            comm.broadcast(comm.gather(None))
            return comm.gather(file.read(1))

        file.read(1)
        with forked(3, StopFlag(), work) as comm:
            assert work(comm) == [b"b"] * 3


def test_bilby_passes_npool_on(tmp_path):
    bilby = pytest.importorskip("bilby")
    likelihood = bilby.likelihood.GaussianLikelihood(np.ones(3), np.ones(3), lambda x, a: a * x, 1)
    priors, folder = {"a": bilby.core.prior.Uniform(0, 4)}, tmp_path / "ptmpi_label"
    keywords = {"outdir": str(tmp_path), "npool": 2, "max_evaluations": 8000, "save": False}
    bilby.run_sampler(likelihood, priors, sampler="ptmpi", seed=1, **keywords)
    assert package.load(folder).record.outcome.effort.ranks == 2


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, slow(signal.SIGTERM)], ids=lambda each: each.name
)
def test_the_command_leaves_no_orphan(output, unbroken, number):
    words = ["run", MODEL, "delay=0.001", "-o", output, "--checkpoint-every=0", *JOB_FLAGS]
    with started(command(*words, "--processes=3"), start_new_session=True) as job:
        wait_for(lambda: len(state_numbers(output)) > 2, job)

        def members():
            return [each for each, (_, session) in living().items() if session == job.pid]

        assert len(members()) == 6  # with their watchdogs
        job.send_signal(number)
        finish(job, 75 if number == signal.SIGTERM else -number)
        assert_ends(members)
    assert_resumes(output, unbroken)


SCRIPT = """
import atexit, ptmpi
print("before", end=" ")
atexit.register(print, "at exit")
model = ptmpi.Model(lambda x: -x[0] ** 2, {"x": (-9, 9)})
for _ in range(2):
    result = ptmpi.sample(model, processes=2, max_evaluations=2000, progress=False)
    print(result.record.outcome.effort.ranks, end=" ")
"""


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with started([sys.executable, tmp_path / "script.py"]) as script:
        assert finish(script, 0) == "before 2 2 at exit\n"


def test_under_mpirun_the_ranks_do_the_work(output):
    words = ["run", MODEL, "-o", output, "--processes=3", "--max-evaluations=2000"]
    assert ptmpi(*words, ranks=2, status=3).count("processes is ignored") == 1
    assert package.load(output).record.outcome.effort.ranks == 2


@pytest.mark.parametrize("value", [0, -1, 2.0, "4", True, 10**6])
def test_a_bad_count_is_refused(value):
    with pytest.raises(package.InputError, match="processes must be a whole number from 1 to"):
        package.sample(two_peaks.model(), processes=value)


def test_a_refused_fork_is_named(monkeypatch):
    fork, allowed = os.fork, [True]

    def limited():
        if not allowed:
            raise BlockingIOError(11, "Resource temporarily unavailable")
        allowed.pop()
        return fork()

    monkeypatch.setattr(os, "fork", limited)
    with pytest.raises(package.InputError, match="cannot start 3 processes: Resource"):
        package.sample(two_peaks.model(), processes=3)
