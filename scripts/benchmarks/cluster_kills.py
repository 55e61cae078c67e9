"""kill -9 a job at random moments, resume it each time, and compare it with an unbroken run.

The job saves as often as it can, so that many kills land inside a save. Run this once with each
build of h5py.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import h5py

import ptmpi

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from jobs import command, fingerprint, finish, started, wait_for

MODEL = """
import os, pathlib, ptmpi
pathlib.Path(f"{os.getpid()}.pid").touch()
model = ptmpi.Model(
    lambda x: max(-8 * (x - 2) @ (x - 2), -8 * (x + 2) @ (x + 2)), dict.fromkeys("abc", (-9, 9))
)
"""


def job(output, ranks):
    flags = ["--seed=1", "--ess=none", "--max-evaluations=200000", "--checkpoint-every=0"]
    return command("run", "model.py", "-o", output, "--no-progress", *flags, ranks=ranks)


def newest_save(output):
    return max(output.glob("state-*.h5"), default=None)


def run_and_kill(output, rng, tally):
    """Returns whether the job reached its end before the kill."""
    for stale in Path().glob("*.pid"):
        stale.unlink()
    before = newest_save(output)
    with started(job(output, rng.choice([1, 2, 2, 3]))) as process:
        wait_for(lambda: newest_save(output) != before or process.poll() is not None, process)
        time.sleep(rng.uniform(0, 0.3))
        victims = [int(path.stem) for path in Path().glob("*.pid")]
        rng.shuffle(victims)
        if process.poll() is None:
            for victim in victims[: rng.choice([1, len(victims)])]:
                with suppress(ProcessLookupError):
                    os.kill(victim, signal.SIGKILL)
        text = process.communicate(timeout=60)[0].decode()
    assert "ptmpi: " not in text, text
    tally["fallbacks"] += "falling back" in text
    tally["saves by mpio"] += used_mpio(newest_save(output))
    if process.returncode == 0:
        return True
    tally["kills"] += 1
    tally["after warm-up"] += ptmpi.load(output).record.outcome.phase == "sampling"
    tally["inside a write"] += any(output.glob("*.partial"))
    return False


def used_mpio(path):
    with h5py.File(path) as file:
        return "driver" in file.attrs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, rng, tally = parser.parse_args().kills, random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("model.py").write_text(MODEL)
        subprocess.run(job("unbroken", 1), check=True, stdout=subprocess.DEVNULL)
        unbroken = fingerprint(ptmpi.load("unbroken"))
        while tally["kills"] < kills:
            output = Path(f"run{tally['jobs']}")
            while tally["kills"] < kills and not run_and_kill(output, rng, tally):
                pass
            with started(job(output, 2)) as process:
                finish(process, 0)
            tally["jobs"] += 1
            tally["equal to the unbroken run"] += fingerprint(output) == unbroken
    columns = [
        "kills",
        "after warm-up",
        "inside a write",
        "saves by mpio",
        "fallbacks",
        "jobs",
        "equal to the unbroken run",
    ]
    print(f"| HDF5 | {' | '.join(columns)} |\n" + "| --- " * 8 + "|")
    kind = "parallel" if h5py.get_config().mpi else "serial"
    print(f"| {kind} | {' | '.join(str(tally[name]) for name in columns)} |")
    sys.exit(tally["jobs"] != tally["equal to the unbroken run"])


if __name__ == "__main__":
    main()
