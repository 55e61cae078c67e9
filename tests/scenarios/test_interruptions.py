"""Whatever happens to a job or its folder, it goes on to the bits of an unbroken run."""

import random
import re
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import two_peaks
from jobs import (
    HALF,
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
from scipy import stats

import ptmpi as package
from ptmpi.run import checkpointer
from ptmpi.store import checksummed
from ptmpi.store.snapshot import state_numbers


def sample(output, model=None, **keywords):
    return package.sample(model or two_peaks.model(), output=output, **JOB | keywords)


def slow_job(output, interval=0):
    words = ["run", MODEL, "delay=1e-5", "-o", output, f"--checkpoint-every={interval}", *JOB_FLAGS]
    return started(command(*words))


def test_killed_at_random_moments(output, unbroken):
    rng = random.Random(0)
    for _ in range(4):
        saves = state_numbers(output)[:1]
        with slow_job(output) as process:
            wait_for(lambda saves=saves: state_numbers(output)[:1] > saves, process)
            time.sleep(rng.uniform(0, 0.5))
            process.kill()
    assert package.load(output).status == "stopped"
    assert fingerprint(sample(output)) == unbroken


def test_two_signals_during_a_save(output, unbroken, monkeypatch):
    measure = checksummed._measure

    def signalled(file):
        if len(state_numbers(output)) > 3:
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGINT)
        return measure(file)

    with monkeypatch.context() as patch:
        patch.setattr(checksummed, "_measure", signalled)
        with pytest.raises(KeyboardInterrupt):
            sample(output, checkpoint_every=0)
    assert package.load(output).status == "stopped"
    forget_signals()
    assert fingerprint(sample(output)) == unbroken


@pytest.mark.parametrize("name", ["SIGUSR1", slow("SIGTERM"), "SIGINT"])
def test_signals_save_and_give_status_75(output, unbroken, half_done, name):
    text = ptmpi("run", MODEL, f"fault={name}", "after=10000", "-o", output, *JOB_FLAGS, status=75)
    assert f"stopped by {name}" in text
    assert package.load(output).evaluations > half_done
    assert fingerprint(sample(output)) == unbroken


def test_even_no_time_at_all_makes_progress(output, unbroken):
    counts = [sample(output, max_time=0).evaluations for _ in range(12)]
    assert all(np.diff([0, *counts]) > 0)
    assert fingerprint(sample(output)) == unbroken


def test_a_slow_step_is_saved_call_by_call(output, unbroken, half_done, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ptmpi.run.driver.SLOW_STEP", 0)
        patch.setattr("ptmpi.calls.evaluator.Evaluator.rows_per_piece", lambda *arguments: 1)
        patch.setattr("ptmpi.run.job.confirm_model", lambda *arguments: None)
        stopped = sample(output, two_peaks.model("SIGUSR1", after="14"))
    assert half_done < stopped.evaluations <= half_done + 14
    forget_signals()
    assert fingerprint(sample(output)) == unbroken


def test_nan_stops_at_the_point_and_loses_nothing(output, unbroken, half_done):
    with pytest.raises(package.ModelError, match=r"(?i)nan.*x ?=.*nan_is_zero"):
        sample(output, two_peaks.model("nan", after="10000"))
    assert package.load(output).evaluations > half_done
    assert fingerprint(sample(output)) == unbroken


@pytest.fixture(scope="module")
def saved_twice(first_half, tmp_path_factory):
    """A folder whose last save has new draws."""
    folder = shutil.copytree(first_half, tmp_path_factory.mktemp("saved twice") / "run")
    sample(folder, max_evaluations=JOB["max_evaluations"] - 2000)
    return folder


@pytest.mark.parametrize(
    ("kind", "damage"),
    [("state", "cut"), ("draws", "changed"), slow("state", "changed"), slow("draws", "cut")],
)
def test_the_newest_file_is_damaged(output, saved_twice, unbroken, capsys, kind, damage):
    shutil.copytree(saved_twice, output)
    path = max(output.glob(f"{kind}-*.h5"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x10
    path.write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        assert package.load(output).evaluations <= HALF
    assert fingerprint(sample(output)) == unbroken
    assert "falling back" in capsys.readouterr().err
    assert fingerprint(output) == unbroken


def test_no_room_for_a_save(output, unbroken, half_done):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    text = ptmpi("run", MODEL, "-o", output, *JOB_FLAGS, preexec_fn=limit, status=1)
    assert re.search("could not write .*intact", text)
    assert "Traceback" not in text
    assert package.load(output).evaluations == half_done
    assert fingerprint(sample(output)) == unbroken


def test_a_reader_and_a_second_job_do_not_disturb_a_run(
    output, unbroken, final_status, monkeypatch
):
    monkeypatch.setattr("ptmpi.store.lock._RETRY_SECONDS", 0.1)
    with slow_job(output, interval=0.2) as process:
        wait_for(lambda: state_numbers(output), process)
        process.send_signal(signal.SIGSTOP)
        assert package.load(output).status == "running"
        with pytest.raises(package.InputError, match="in use by another job"):
            sample(output)
        process.send_signal(signal.SIGCONT)
        seen = []
        while process.poll() is None:
            result = package.load(output)
            assert result.summary()
            seen.append(result.evaluations)
            time.sleep(0.1)
        finish(process, final_status)
    assert seen == sorted(seen)
    assert len(set(seen)) > 2
    assert fingerprint(output) == unbroken


@pytest.mark.parametrize("is_sampling", [False, True])
def test_changed_data_are_refused(output, first_half, is_sampling):
    if is_sampling:
        shutil.copytree(first_half, output)
    else:
        sample(output, max_time=0)
    files = {path: path.read_bytes() for path in output.glob("*.h5")}
    with pytest.raises(package.InputError, match="changed since the run was saved"):
        sample(output, two_peaks.model(shift="0.1"))
    assert files == {path: path.read_bytes() for path in output.glob("*.h5")}
    sample(output, two_peaks.model(shift="0.01"), max_time=0)  # too small to matter


def test_changed_data_show_beside_a_huge_constant(output):
    def model(shift):
        return package.Model(lambda p: -((p[:, 0] - shift) ** 2) - 1e9, {"x": (-9, 9)}, True)

    sample(output, model(0.0), max_evaluations=10_000)
    with pytest.raises(package.InputError, match="changed since"):
        sample(output, model(0.01))


@pytest.mark.usefixtures("half_done")
def test_another_job_is_refused_and_the_same_one_resumed(output, unbroken):
    for change in ({"seed": 4}, {"walkers": 20}, {"moves": "dream"}):
        with pytest.raises(package.InputError, match=f"different job .{next(iter(change))} was"):
            sample(output, **change)
    for priors in ({"x": stats.norm(0, 5), "y": (-10, 10)}, {"y": (-10, 10), "x": (-10, 10)}):
        with pytest.raises(package.InputError, match="different job"):
            sample(output, package.Model(two_peaks.log_likelihood, priors))
    same = sample(output, seed=None, layout="rungs", nan_is_zero=True, checkpoint_every=1)
    assert fingerprint(same) == unbroken


def test_a_moved_folder_opens_and_resumes_from_anywhere(tmp_path, unbroken, final_status):
    words = ["run", MODEL.name, "-o", tmp_path / "old", *JOB_FLAGS, "--max-evaluations=2e3"]
    ptmpi(*words, cwd=MODEL.parent, status=3)
    (tmp_path / "old").rename(tmp_path / "new")
    assert package.load(tmp_path / "new").evaluations <= 2000
    ptmpi(
        "resume",
        "new",
        "--max-evaluations",
        JOB["max_evaluations"],
        cwd=tmp_path,
        status=final_status,
    )
    assert fingerprint(tmp_path / "new") == unbroken


@pytest.mark.slow
def test_a_long_run_keeps_memory_flat_and_files_small(output, monkeypatch):
    monkeypatch.setattr(checkpointer, "UNSAVED_BYTES", 1 << 18)
    model = package.Model(lambda x: -0.5 * (x**2).sum(1), dict.fromkeys("abcd", (-9, 9)), True)
    result = sample(output, model, max_evaluations=600_000)
    states = [path.stat().st_size for path in sorted(output.glob("state-*.h5"))]
    files = [path.stat().st_size for path in sorted(output.glob("draws-*.h5"))]
    sizes = [
        sum(np.asarray(array).nbytes for array in vars(draws).values())
        for draws in result.record.read_draws()
    ]
    assert len(files) > 5
    assert max(files) < 1.1 * (checkpointer.UNSAVED_BYTES + max(sizes))
    assert max(states) < 4 * max(sizes)  # it holds at most one unfinished round
    assert len(states) < 4 + np.log2(len(files))
    assert sum(files) < 1.1 * sum(sizes)
    result.summary()
    assert "samples" not in vars(result)


def test_with_no_folder_a_run_stops_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(checkpointer, "memory_limit", lambda: 3_000_000)
    result = sample(None, max_evaluations=10**9)
    assert result.status == "stopped"
    assert 1_000 < len(result.samples) < 100_000


def test_a_batch_log_has_timed_lines_that_arrive_at_once(output):
    words = ["run", MODEL, "fault=hang", "after=3000", "-o", output, *JOB_FLAGS]
    with started(command(*words)) as process:
        process.stdout.readline()
        line = process.stdout.readline()  # the job never ends, so only a flush can bring this
    assert re.fullmatch(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [^\r\x1b]* evaluations[^\r]*\n", line)
