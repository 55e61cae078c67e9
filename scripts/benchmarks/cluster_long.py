"""A run on two ranks and one ten times longer: memory, and the cost of saves and of ending rounds.

The likelihood is scalar. One that costs nothing is the hardest case for saving, which takes a fixed
time for each call.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

import ptmpi

COLUMNS = (
    "Microseconds a call | Evaluations | Seconds | Peak MB on rank 0 | On rank 1 | Saves | "
    "Late save, ms | "
    "Late end of a round, ms | Share of time saving | Folder over raw draws"
)


def time_calls(owner, name):
    function, durations = getattr(owner, name), []

    def timed(*arguments):
        start = time.perf_counter()
        value = function(*arguments)
        durations.append(time.perf_counter() - start)
        return value

    setattr(owner, name, timed)
    return durations


def costing(microseconds):
    def log_likelihood(x):
        end = time.perf_counter() + microseconds / 1e6
        while time.perf_counter() < end:
            pass
        return -0.5 * float(x @ x)

    return log_likelihood


def on_each_rank(microseconds, evaluations, folder):
    from mpi4py import MPI

    from ptmpi.phases import machine
    from ptmpi.run.driver import Driver

    saves, endings = time_calls(Driver, "save"), time_calls(machine, "end_round")
    model = ptmpi.Model(costing(microseconds), dict.fromkeys("abcdefghij", (-10, 10)))
    start = time.perf_counter()
    keywords = {"seed": 1, "ess": None, "max_evaluations": evaluations, "progress": False}
    result = ptmpi.sample(model, output=folder, **keywords)
    wall = time.perf_counter() - start
    peaks = MPI.COMM_WORLD.gather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    if peaks:
        rounds = result.record.read_draws()
        raw = sum(np.asarray(value).nbytes for draws in rounds for value in vars(draws).values())
        stored = sum(path.stat().st_size for path in Path(folder).iterdir())
        save, ending = (1e3 * median(each[len(each) // 2 :]) for each in (saves, endings))
        print(
            f"| {microseconds} | {evaluations:,} | {wall:.1f} | "
            f"{peaks[0]:.0f} | {peaks[1]:.0f} | {len(saves)} | "
            f"{save:.0f} | {ending:.0f} | {sum(saves) / wall:.1%} | {stored / raw:.2f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inside", nargs=3, help=argparse.SUPPRESS)
    if inside := parser.parse_args().inside:
        return on_each_rank(int(inside[0]), int(inside[1]), inside[2])
    print(f"| {COLUMNS} |\n" + "| --- " * 10 + "|", flush=True)
    for case in ((0, 1_000_000), (0, 10_000_000), (100, 150_000), (100, 1_500_000)):
        with tempfile.TemporaryDirectory() as folder:
            script = [__file__, "--inside", *map(str, case), folder]
            subprocess.run(["mpirun", "-n", "2", sys.executable, *script], check=True, timeout=900)


if __name__ == "__main__":
    main()
