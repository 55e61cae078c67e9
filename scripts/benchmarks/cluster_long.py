"""A run on two ranks and one ten times longer: memory, and the cost of saves and of reviews.

The likelihood is scalar and costs next to nothing, which is the hardest case for saving.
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
    "Evaluations | Seconds | Peak MB on rank 0 | On rank 1 | Saves | Late save, ms | "
    "Late review, ms | Share of time saving | Folder over raw draws"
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


def on_each_rank(evaluations, folder):
    from mpi4py import MPI

    from ptmpi import engine
    from ptmpi.session.leader import Leader

    saves, reviews = time_calls(Leader, "save"), time_calls(engine, "review")
    model = ptmpi.Model(lambda x: -0.5 * float(x @ x), dict.fromkeys("abcdefghij", (-10, 10)))
    start = time.perf_counter()
    keywords = {"seed": 1, "ess": None, "max_evaluations": evaluations, "progress": False}
    result = ptmpi.sample(model, output=folder, **keywords)
    wall = time.perf_counter() - start
    peaks = MPI.COMM_WORLD.gather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    if peaks:
        rounds = result.record.read_draws()
        raw = sum(np.asarray(value).nbytes for draws in rounds for value in vars(draws).values())
        stored = sum(path.stat().st_size for path in Path(folder).iterdir())
        save, review = (1e3 * median(each[len(each) // 2 :]) for each in (saves, reviews))
        print(
            f"| {evaluations:,} | {wall:.1f} | {peaks[0]:.0f} | {peaks[1]:.0f} | {len(saves)} | "
            f"{save:.0f} | {review:.0f} | {sum(saves) / wall:.1%} | {stored / raw:.2f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=3_000_000, help="of the shorter run")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return on_each_rank(arguments.evaluations, arguments.inside)
    print(f"| {COLUMNS} |\n" + "| --- " * 9 + "|", flush=True)
    for evaluations in (arguments.evaluations, 10 * arguments.evaluations):
        with tempfile.TemporaryDirectory() as folder:
            script = [__file__, f"--evaluations={evaluations}", f"--inside={folder}"]
            subprocess.run(["mpirun", "-n", "2", sys.executable, *script], check=True, timeout=3600)


if __name__ == "__main__":
    main()
