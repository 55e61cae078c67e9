"""Memory, cores, threads, and what the launcher's variables mean."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import two_peaks
from jobs import JOB, MODEL, fingerprint, ptmpi

import ptmpi as package
from ptmpi.mpi import launch
from ptmpi.process import memory


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": 5000, "slurm/job/step/memory.max": "max"}),
        ("0::/outside/the/container", {"memory.max": 5000}),
        ("5:cpu:/a\n4:memory:/a/b:c\n0::/", {"memory/a/memory.limit_in_bytes": 5000}),
    ],
)
def test_the_limit_of_an_enclosing_cgroup(tmp_path, monkeypatch, membership, files):
    for name, text in {"self": membership, "other/memory.max": 1, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.memory_limit() == 5000


def test_memory_per_cpu(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert memory.memory_limit() == 300 << 20


def test_running_out_of_memory_saves_and_says_what_to_do(output, unbroken, monkeypatch):
    def update(self, problem, state, outcome):
        if outcome.evaluations > 20_000:
            np.empty(1 << 57)

    with monkeypatch.context() as patch:
        patch.setattr("ptmpi.run.progress.Progress.update", update)
        with pytest.raises(MemoryError, match=r"out of memory.*lower walkers"):
            package.sample(two_peaks.model(), output=output, **JOB)
    assert package.load(output).evaluations > 20_000
    assert fingerprint(package.sample(two_peaks.model(), output=output, **JOB)) == unbroken


def test_the_save_comes_before_any_message(output, monkeypatch):
    def halt(self):
        raise SystemError("the link is down")

    monkeypatch.setattr("ptmpi.mpi.pending.PendingTasks.halt", halt)
    for fault in ("raise", "SIGUSR1"):
        with pytest.raises(SystemError):
            package.sample(two_peaks.model(fault, after="20000"), output=output / fault, **JOB)
        assert package.load(output / fault).evaluations > 10_000


def test_a_command_typed_in_a_shell_of_srun_runs_alone(monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as wrapper:
        for name, value in {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PTY_PORT": 1, "PMI_SIZE": 4}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("SLURM_TASK_PID", "0")
        assert launch.connect().size == 1
        for task in (os.getpid(), wrapper.pid):  # started by a further srun
            monkeypatch.setenv("SLURM_TASK_PID", str(task))
            assert not launch._is_typed_in_srun_shell()


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="needs cores to pin")
@pytest.mark.parametrize("is_pinned", [True, False])
def test_ranks_pinned_to_one_core_are_named(tmp_path, output, is_pinned):
    cores = sorted(os.sched_getaffinity(0))
    chosen = f"[{cores}[{'0' if is_pinned else '-two_peaks.RANK'}]]"
    source = f"import os, two_peaks\nos.sched_setaffinity(0, {chosen})\nmodel = two_peaks.model()"
    (tmp_path / "pinned.py").write_text(source)
    shutil.copy(MODEL, tmp_path)
    text = ptmpi("run", tmp_path / "pinned.py", "-o", output, "--max-time=0", ranks=2, status=75)
    assert ("are pinned to 1 of its" in text) == (is_pinned or len(cores) == 1)


LOADS_OPENMP_LATE = """
import ctypes, ptmpi, sys
seen = []
def likelihood(point):
    seen.append(ctypes.CDLL("libgomp.so.1").omp_get_max_threads())
    return -point[0] ** 2
ptmpi.sample(ptmpi.Model(likelihood, {"x": (-1, 1)}), max_evaluations=2000)
print(*set(seen))
"""


@pytest.mark.parametrize(("asked", "expected"), [("", "1"), ("2", "2")])
def test_openmp_that_loads_at_the_first_call(asked, expected):
    if not pytest.importorskip("ctypes.util").find_library("gomp"):
        pytest.skip("needs GCC's OpenMP")
    env = os.environ | {"OMP_NUM_THREADS": asked}
    words = [sys.executable, "-c", LOADS_OPENMP_LATE]
    assert subprocess.check_output(words, env=env, text=True).strip() == expected


def test_subprocesses_and_accelerate_get_one_thread_during_a_job(monkeypatch):
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    seen = set()
    model = package.Model(
        lambda x: seen.add(os.environ.get("VECLIB_MAXIMUM_THREADS")) or 0.0, {"x": (0, 1)}
    )
    package.sample(model, max_time=0)
    assert seen == {"1"}
    assert "VECLIB_MAXIMUM_THREADS" not in os.environ
