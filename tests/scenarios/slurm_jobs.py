"""Submit the job scripts and check what becomes of them. scripts/test-slurm runs this."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from jobs import MODEL, fingerprint, ptmpi

from ptmpi import load

SCRIPTS = Path(sys.argv[1])
SLIVER = MODEL.with_name("sliver.py")
LENGTH = ["--ess", "none", "--max-evaluations", "150000"]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def submit(script, *arguments, options=()):
    signal = "--signal=B:USR1@10" if script == "mpirun" else "--signal=USR1@10"
    options = ["--parsable", "--ntasks=2", "--time=1", signal, *options]
    return output_of("sbatch", *options, SCRIPTS / f"{script}.sbatch", *arguments)


def expect(name, job, status, restarts):
    record = output_of("scontrol", "show", "job", job)
    found = [int(re.search(rf"\b{key}=(\d+)", record)[1]) for key in ("ExitCode", "Restarts")]
    assert found == [status, restarts], f"{name}: {record}"
    print(f"{name}: status {status} after {restarts} requeues")


def expect_unbroken(folder, seed, model=MODEL):
    reference = Path(f"unbroken-{model.stem}{seed}")
    ptmpi("run", model, *LENGTH, "--seed", seed, "--output", reference, status=0)
    assert fingerprint(folder) == fingerprint(reference), folder
    print(f"{folder} equals an unbroken run")


def typed_in_a_shell(line):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["srun", "--ntasks=2", "--pty", "bash", "--norc"], **streams) as shell:
        time.sleep(5)  # srun discards what is typed before it has the terminal
        wrapped = shlex.quote(f"{line} wrapped; true")
        typed = f"{line} alone; mpirun -n 2 -launcher fork {line} mpirun; "
        typed += f"srun --overlap {line} srun; srun --overlap sh -c {wrapped}; exit\n"
        os.write(keyboard, typed.encode())
        shell.wait(300)
    found = [
        load(name).record.outcome.effort.ranks for name in ("alone", "mpirun", "srun", "wrapped")
    ]
    assert found == [1, 2, 2, 2], found
    print("in a shell of srun, a command runs alone unless a launcher starts it")


for name in ("a.py", "b.py"):
    shutil.copy(MODEL, name)
jobs = {
    script: submit(script, MODEL, f"by {script}", "slow_starts=2", "--seed", "1", *LENGTH)
    for script in ("srun", "mpirun")
}
failing = {
    script: submit(script, MODEL, f"failing-{script}", "fault=raise", "rank=1")
    for script in ("srun", "mpirun")
}
calling = {
    script: submit(
        script, SLIVER, f"calling-{script}", "subprocess", "slow_starts=1", "--seed=1", *LENGTH
    )
    for script in ("srun", "mpirun")
}
stuck = submit("srun", SLIVER, "stuck", "hang", "--seed=1", *LENGTH)
array = submit("array", "a.py,./b.py", "array", "slow_starts=1", *LENGTH, options=["--array=1-2"])
cancelled = submit("mpirun", MODEL, "cancelled", "slow_starts=9", options=["--time=30"])
typed_in_a_shell(
    f"python -m ptmpi run {shlex.quote(str(MODEL))} --max-time 0 --no-progress --output"
)
os.environ["SLURM_MPI_TYPE"] = "none"
mismatched = submit("srun", MODEL, "mismatched")

deadline = time.monotonic() + 900
while output_of("squeue", "--noheader"):
    assert time.monotonic() < deadline, output_of("squeue")
    is_queued = cancelled in output_of("squeue", "-ho%i").split()
    if is_queued and Path("cancelled/state-000001.h5").exists():
        output_of("scancel", cancelled)
    time.sleep(3)

for script, job in jobs.items():
    expect(f"{script} through two time limits", job, 0, restarts=2)
    assert Path(f"slurm-{job}.out").read_text().count("stopped by SIGUSR1") == 2
    expect_unbroken(f"by {script}", seed=1)
    expect(f"{script} with a failing model", failing[script], 1, restarts=0)
    expect(f"{script} with a subprocess in the likelihood", calling[script], 0, restarts=1)
    expect_unbroken(f"calling-{script}", seed=1, model=SLIVER)
record = output_of("scontrol", "-o", "show", "job", stuck)
assert re.search(r"Restarts=[012] .*ExitCode=1:", record), record
assert re.search(r"did not return at x=3\.7", Path(f"slurm-{stuck}.out").read_text())
print("a job that hangs at a point names it, and ends")
for task, folder, seed in ((1, "b-seed0", 0), (2, "a-seed1", 1)):
    expect(f"array task {task}", f"{array}_{task}", 0, restarts=1)
    expect_unbroken(f"array/{folder}", seed)
expect("a launcher that does not match the library", mismatched, 2, restarts=0)
assert "sees each one alone" in Path(f"slurm-{mismatched}.out").read_text()
assert re.search("CANCELLED.*Restarts=0", output_of("scontrol", "-o", "show", "job", cancelled))
print("a cancelled job stays cancelled")
