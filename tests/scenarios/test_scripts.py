"""What a stop means for the script that calls `sample`, and for the job script around it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import two_peaks
from jobs import JOB, JOB_FLAGS, MODEL, command, fingerprint, finish, ptmpi, slow, started, wait_for

import ptmpi as package
from ptmpi.store.snapshot import state_numbers

SLURM = Path(__file__).parents[2] / "slurm"


def script(text, *words, ranks=1, **keywords):
    line = [*command(ranks=ranks)[:-2], "-c", text, *map(str, words)]
    return started(line, {"PYTHONPATH": os.pathsep.join(sys.path)}, **keywords)


def test_ctrl_c_saves_and_ends_the_loop(output, unbroken, half_done):
    with pytest.raises(KeyboardInterrupt):
        package.sample(two_peaks.model("SIGINT", after="10000"), output=output, **JOB)
    assert package.load(output).evaluations > half_done
    assert fingerprint(package.sample(two_peaks.model(), output=output, **JOB)) == unbroken


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_after_a_signal_later_fits_stop_at_once(tmp_path, name):
    done = package.sample(two_peaks.model(), output=tmp_path / "done", max_evaluations=2000)
    assert package.sample(two_peaks.model(name), **JOB).status == "stopped"
    for folder in ("new", "done"):
        later = package.sample(two_peaks.model("raise", after="1"), output=tmp_path / folder)
        assert later.status == "stopped"
        assert "run the same script again" in later.summary()
    assert not (tmp_path / "new").exists()
    assert package.load(tmp_path / "done").status == done.status


@pytest.mark.parametrize("after", ["1", "100"], ids=["in the checks", "in the first batch"])
def test_a_search_that_a_signal_leaves_with_no_point_exits_75(after):
    for model in (two_peaks.model("SIGUSR1", after=after), two_peaks.model()):  # and the next
        with pytest.raises(SystemExit) as caught:
            package.find_best_fit(model, seed=1)
        assert caught.value.code == 75


@pytest.mark.usefixtures("half_done")
def test_max_time_does_not_stop_later_fits(output, unbroken):
    assert package.sample(two_peaks.model(), max_time=0).status == "stopped"
    assert fingerprint(package.sample(two_peaks.model(), output=output, **JOB)) == unbroken


EXITS_FROM_ITS_HANDLER = """
import signal, sys, ptmpi, two_peaks
from jobs import JOB
signal.signal(signal.SIGALRM, lambda *_: sys.exit(77))
model = two_peaks.model("SIGALRM", rank=sys.argv[2], after="4000")
ptmpi.sample(model, output=sys.argv[1], **JOB)
"""


@pytest.mark.parametrize("ranks", [slow(1), 2])
def test_the_callers_own_handler_exits_after_the_save(output, unbroken, half_done, ranks):
    with script(EXITS_FROM_ITS_HANDLER, output, ranks - 1, ranks=ranks) as process:
        assert "Traceback" not in finish(process, 77)
    assert package.load(output).status == "stopped"
    assert package.load(output).evaluations > half_done
    assert fingerprint(package.sample(two_peaks.model(), output=output, **JOB)) == unbroken


KEEPS_A_POOL = """
import math, multiprocessing, os, signal, sys, ptmpi
calls = 0
def likelihood(x):
    global calls
    if (calls := calls + 1) == 2000:
        os.killpg(0, signal.SIGUSR1)  # as launchers do
        return 0.0
    return -pool.apply(math.pow, (x[0], 2))
with multiprocessing.get_context("fork").Pool(2) as pool:
    result = ptmpi.sample(ptmpi.Model(likelihood, {"x": (-9, 9)}))
sys.exit(75 * (result.status == "stopped"))
"""


def test_a_script_can_exit_after_the_signal_has_killed_its_pool():
    with script(KEEPS_A_POOL, start_new_session=True) as process:
        finish(process, 75)


OWN_DISKS = """
import os, sys, ptmpi, two_peaks
from jobs import JOB, fingerprint
os.mkdir(str(two_peaks.RANK))
os.chdir(str(two_peaks.RANK))
result = ptmpi.sample(two_peaks.model(), output="/proc/self/cwd/run", **JOB)
assert os.path.exists("run") == (two_peaks.RANK == 0)
sys.exit(not result.intervals or fingerprint(result) != sys.argv[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_ranks_that_do_not_share_the_folder_get_the_draws(tmp_path, unbroken):
    with script(OWN_DISKS, unbroken, ranks=2, cwd=tmp_path) as process:
        finish(process, 0)


@pytest.mark.parametrize(("after", "status"), [(1, 1), (5000, 75)])
def test_a_requeued_job_must_gain_something(output, after, status):
    words = ["run", MODEL, "fault=SIGUSR1", f"after={after}", "-o", output, *JOB_FLAGS]
    text = ptmpi(*words, env={"SLURM_RESTART_COUNT": "1"}, status=status)
    assert ("nothing gained" in text) == (status == 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_job_script_reaches_an_mpirun_inside_a_shell_script(tmp_path, output):
    real = subprocess.check_output(["sh", "-c", "command -v mpirun"], text=True).strip()
    for name, line in (("mpirun", f'"{real}" "$@"\nexit $?'), ("scontrol", 'echo "scontrol $*"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHON": sys.executable}
    # Without a node list, launchers do not take this for a real allocation.
    line = f'SLURM_NTASKS=2 SLURM_JOB_ID=7; source "{SLURM}/mpirun.sbatch"'
    words = ["bash", "-c", line, "job", MODEL, output, "delay=0.001", "--checkpoint-every=0"]
    with started(words, env) as process:
        wait_for(lambda: len(state_numbers(output)) > 2, process)
        process.send_signal(signal.SIGUSR1)
        text = finish(process, 75)
    assert "stopped by SIGUSR1" in text
    assert "scontrol requeue 7" in text
