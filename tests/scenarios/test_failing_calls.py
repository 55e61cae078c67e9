"""Likelihoods that fork, run subprocesses, hang or crash."""

import os
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sliver
import two_peaks
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import command, finish, forget_signals, ptmpi, slow, started, wait_for

import ptmpi as package
from ptmpi.calls import isolation, supervisor, watchdog
from ptmpi.calls.evaluator import supervised_alone
from ptmpi.options import Options
from ptmpi.process.requeue import Hang

MODEL = sliver.__file__
LIMIT = 0.4  # seconds of a call; on a busy machine a sound one may pause for over 0.1
JOB = {"seed": 3, "ess": None, "max_evaluations": 6000}  # some ten calls meet the sliver
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in JOB.items()]


@pytest.fixture(scope="module")
def right():
    zeros = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sliver.FAULTS, "zero", lambda: zeros.append(0) or -np.inf)
        result = package.sample(sliver.model(), **JOB)
    result.zeros = zeros
    return result


def assert_same(result, right):
    assert len(right.samples)
    assert np.array_equal(result.samples, right.samples)
    assert result.evaluations == right.evaluations


def assert_named(text, event):
    found = re.search(rf"{event}.* at x=([-\d.e]+), y=-?\d", text)
    assert found, text
    assert sliver.LOW < float(found[1]) < sliver.HIGH


def signal_and_resume(output, right, fault):
    limit = [f"--call-timeout={LIMIT}"] * (fault == "hang")
    pause = [] if limit else [f"pause_at={output}"]
    sign = output / ("state-000003.h5" if limit else ".paused")
    words = ["run", MODEL, fault, "-o", output, *FLAGS, *limit]
    with started(command(*words, *pause, "--checkpoint-every=0", ranks=3)) as process:
        wait_for(sign.exists, process)
        process.send_signal(signal.SIGUSR1)
        finish(process, 75)
    if limit:  # which `resume` remembers
        words = ["resume", output, "--checkpoint-every=none"]
    ptmpi(*words, ranks=3, status=0 if right.converged else 3)
    assert_same(package.load(output), right)
    assert bool(package.load(output).record.outcome.timeout_count) == bool(limit)


@pytest.mark.parametrize("faults", [["fork", "subprocess"], ["hang"]], ids=" and ".join)
def test_three_ranks_through_a_signal_and_a_resume(tmp_path, right, faults):
    with ThreadPoolExecutor() as pool:  # each rank waits a while after its first child has ended
        list(pool.map(lambda fault: signal_and_resume(tmp_path / fault, right, fault), faults))


def test_a_child_can_be_terminated_at_once(right):
    assert_same(package.sample(sliver.model("terminate"), **JOB), right)


@pytest.mark.parametrize(("stand_in", "delay"), [(-np.inf, 0.3), slow(-1e10, 0.3), (None, 0.3)])
def test_a_child_that_dies_of_the_signal_first_leaves_no_false_value(
    output, right, stand_in, delay
):
    honest, struck = sliver.model().log_likelihood, []

    def log_likelihood(point):
        if struck or not (output / "state-000003.h5").exists() or honest(point) < -3:
            return honest(point)
        struck.append(threading.Timer(delay, os.kill, [os.getpid(), signal.SIGUSR1]))
        struck[0].start()
        subprocess.run(["sh", "-c", "kill -USR1 $$"], check=stand_in is None)
        return stand_in

    model = package.Model(log_likelihood, two_peaks.PRIORS)
    keywords = JOB | {"output": output}
    assert package.sample(model, checkpoint_every=0, **keywords).status == "stopped"
    forget_signals()
    assert_same(package.sample(model, **keywords), right)


@pytest.mark.parametrize("fault", ["hang-in-c", slow("hang-in-subprocess")])
def test_call_timeout_passes_a_hang_and_says_so(fault, right, capsys):
    result = package.sample(sliver.model(fault), call_timeout=LIMIT, **JOB)
    assert_same(result, right)
    assert result.to_dict()["timeout_count"] == len(right.zeros) > 0
    assert f"timed out in {len(right.zeros)} of" in " ".join(result.summary().split())
    assert_named(capsys.readouterr().err, "timed out")


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=5), st.booleans())
def test_only_the_rows_that_hang_count_as_zero(hangs, vectorized):
    def log_likelihood(x):
        time.sleep(3600 * np.any(x > 0.999))
        return -x[..., 0]

    model = package.Model(log_likelihood, {"x": (0, 1)}, vectorized)
    points = np.where(hangs, 0.9995, 0.5) + 1e-5 * np.arange(len(hangs))
    with supervised_alone(model, Options(call_timeout=LIMIT), print) as evaluator:
        found = evaluator.call(model.to_latent(points[:, None]), nan_is_zero=False)
        assert evaluator.take_counts().timeouts == sum(hangs)
    assert found.log_likelihood == pytest.approx(np.where(hangs, -np.inf, -points))


def test_call_timeout_with_a_model_that_needs_its_threads(right, monkeypatch, capsys):
    monkeypatch.setattr(isolation, "_FIRST_TRIES", (0.0,))
    inner = sliver.model("swallow").log_likelihood
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        model = package.Model(lambda x: pool.submit(int).result() + inner(x), two_peaks.PRIORS)
        result = package.sample(model, call_timeout=LIMIT, **JOB)
    assert "cannot run in a forked process" in capsys.readouterr().err
    assert result.record.outcome.timeout_count > 0
    assert_same(result, right)


def test_a_solver_that_stays_stuck_is_an_error_and_not_a_run_of_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr(isolation, "_WARM_UP", 0.1)

    def log_likelihood(point):
        if point[0] > 0.999:
            (tmp_path / "stuck").touch()
        time.sleep(3600 * (tmp_path / "stuck").exists())
        return 0.0

    with pytest.raises(package.ModelError, match="no longer returns at x="):
        package.sample(package.Model(log_likelihood, {"x": (0, 1)}), call_timeout=LIMIT, **JOB)


def test_check_keeps_to_call_timeout():
    assert_named(
        ptmpi("check", MODEL, "hang-in-c", f"--call-timeout={LIMIT}", status=0), "timed out"
    )


@pytest.mark.parametrize("value", [0, -1, "soon", float("nan"), True])
def test_a_bad_call_timeout_is_refused(value):
    with pytest.raises(package.InputError, match="call_timeout must be"):
        package.sample(sliver.model(), call_timeout=value)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "LATE_SECONDS", 0.3)
    monkeypatch.setattr(supervisor, "LATE_SECONDS", 0.3)
    monkeypatch.setattr("ptmpi.process.signals.GRACE_SECONDS", 0.0)
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.0)


def test_a_hang_is_known_again_by_its_point_and_not_its_words(output, monkeypatch):
    def stop_at_a_hang(x):
        def hanging(self, *arguments):
            self.executor.evaluator.counts.hang = Hang(f"stuck, at {time.monotonic()}", (x,))
            return False

        with monkeypatch.context() as patch:
            patch.setattr("ptmpi.run.driver.Driver._may_go_on", hanging)
            return package.sample(two_peaks.model(), output=output, **JOB)

    monkeypatch.setattr("ptmpi.run.driver.Driver.has_gained", True)
    assert stop_at_a_hang(1.0).status == stop_at_a_hang(2.0).status == "stopped"
    with pytest.raises(package.ModelError, match="no further: stuck"):
        stop_at_a_hang(2.0)


def test_a_job_stuck_at_one_point_asks_for_one_requeue_at_most(output, right, impatient):
    keywords = JOB | {"output": output, "max_time": 0.5}
    result = package.sample(sliver.model("hang", after="500"), **keywords | {"max_time": 2})
    assert result.status == "stopped"
    assert_named(" ".join(result.summary().split()), "did not return")
    with pytest.raises(package.ModelError, match="call_timeout") as caught:
        package.sample(sliver.model("hang"), **keywords)
    assert_named(str(caught.value), "did not return")
    assert_same(
        package.sample(sliver.model("hang"), output=output, call_timeout=LIMIT, **JOB), right
    )


@pytest.mark.parametrize(
    ("fault", "ranks"), [("segfault", 1), ("segfault", 3), slow("abort", 1), ("exit-in-c", 1)]
)
def test_a_crash_is_named_at_once_and_in_the_summary(output, right, fault, ranks):
    with started(
        command("run", MODEL, fault, "after=500", "-o", output, *FLAGS, ranks=ranks)
    ) as job:
        text = job.communicate(timeout=120)[0].decode()
    assert job.returncode not in (0, 3, 75)
    assert_named(text, "crashed")
    assert package.load(output).status == "failed"
    assert_named(" ".join(package.load(output).summary().split()), "Mend the cause")
    package.sample(sliver.model(), output=output, **JOB)
    assert_same(package.load(output), right)
    assert "crashed" not in package.load(output).summary()


def test_a_crash_on_reopening_a_finished_run_leaves_its_verdict(output):
    keywords = JOB | {"output": output}
    status = package.sample(two_peaks.model(), **keywords).status
    words = ["run", two_peaks.__file__, "fault=SIGSEGV", "after=1", "-o", output, *FLAGS]
    assert "crashed" in ptmpi(*words, status=-signal.SIGSEGV)
    assert package.load(output).status == status
    package.sample(two_peaks.model(), **keywords)
    assert package.load(output).to_dict()["failure"] is None


def test_a_rank_that_is_killed_inside_a_call_names_the_point(output):
    text = ptmpi("run", MODEL, "killed", "-o", output, *FLAGS, status=-signal.SIGKILL)
    assert_named(text, "ended while inside the model")


def test_the_next_try_finds_the_point_within_a_batch(output):
    words = ["run", MODEL, "segfault", "vectorized=yes", "-o", output, *FLAGS]
    assert "on a batch of" in ptmpi(*words, status=-signal.SIGSEGV)
    assert_named(ptmpi(*words, status=1), "the log-likelihood crashed")


@pytest.mark.parametrize(
    ("ages", "is_named"), [([None, 0], False), ([60, None], False), ([60, 0], False), ([60], True)]
)
def test_the_watchdog_names_no_call_that_starts_or_ends_as_it_looks(ages, is_named, capfd):
    starts = [0.0 if age is None else time.monotonic() - age for age in ages]

    class Changing(list):
        def __getitem__(self, index):
            if index == watchdog.STARTED:
                return starts.pop(0) if len(starts) > 1 else starts[0]
            return super().__getitem__(index)

    call = watchdog.CurrentCall.__new__(watchdog.CurrentCall)
    call.names, call.fields = ["x"], Changing([0.0] * (watchdog.ARGUMENTS + 1))
    watchdog._Watchdog(call, 0, "", os.getpid())._look(-np.inf)
    assert ("inside the model" in capfd.readouterr().err) == is_named


def undo_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="module", autouse=True)
def sleepers(tmp_path_factory):
    """These jobs sleep for over ten seconds, so they run beside the tests above."""
    folder = tmp_path_factory.mktemp("sleepers")
    words = ["run", MODEL, "hang-in-c", "after=500", *FLAGS, "--max-time=2", "-o"]
    with (
        started(command(*words, folder / "one"), preexec_fn=undo_nohup) as one,
        started(command(*words, folder / "two", ranks=2)) as two,
        started(command("run", two_peaks.__file__, "delay=1.2", "-o", folder / "well")) as well,
    ):
        yield folder, one, two, well


def test_max_time_ends_a_hang_in_compiled_code_and_a_slow_model_is_not_blamed(sleepers):
    folder, one, two, well = sleepers
    assert_named(finish(one, 1), "ended by force")
    assert_named(" ".join(package.load(folder / "one").summary().split()), "Mend the cause")
    assert_named(two.communicate(timeout=120)[0].decode(), "without returning")
    assert two.returncode not in (0, 3)
    well.send_signal(signal.SIGUSR1)
    assert "inside the model" not in finish(well, 75)
