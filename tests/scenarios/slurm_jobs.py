"""Submit the job scripts and check what becomes of them. scripts/test-slurm runs this."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from jobs import MODEL, fingerprint, ptmpi

SCRIPTS = Path(sys.argv[1])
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


def expect_unbroken(folder, seed):
    reference = Path(f"unbroken{seed}")
    ptmpi("run", MODEL, *LENGTH, "--seed", seed, "--output", reference, status=0)
    assert fingerprint(folder) == fingerprint(reference), folder
    print(f"{folder} equals an unbroken run")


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
array = submit("array", "a.py,./b.py", "array", "slow_starts=1", *LENGTH, options=["--array=1-2"])
cancelled = submit("mpirun", MODEL, "cancelled", "slow_starts=9", options=["--time=30"])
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
for task, folder, seed in ((1, "b-seed0", 0), (2, "a-seed1", 1)):
    expect(f"array task {task}", f"{array}_{task}", 0, restarts=1)
    expect_unbroken(f"array/{folder}", seed)
expect("a launcher that does not match the library", mismatched, 2, restarts=0)
assert "sees each one alone" in Path(f"slurm-{mismatched}.out").read_text()
assert re.search("CANCELLED.*Restarts=0", output_of("scontrol", "-o", "show", "job", cancelled))
print("a cancelled job stays cancelled")
