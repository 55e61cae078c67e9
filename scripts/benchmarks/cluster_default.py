"""How busy are the ranks in a default run of an exact target, whose calls sleep at random?

Each call sleeps for a half to one and a half times `--sleep`. The warm-up counts; the launch and
the imports do not. The last column counts each sleep as the time asked for, not the time it took.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time

import exact
import numpy as np

import ptmpi
import ptmpi.run.job


def on_each_rank(arguments):
    from mpi4py import MPI

    comm, target, work = MPI.COMM_WORLD, exact.make(arguments.target), np.zeros(3)

    def log_likelihood(x):
        start, pause = time.perf_counter(), arguments.sleep * random.uniform(0.5, 1.5)
        time.sleep(pause)
        work[:] += 1, pause, time.perf_counter() - start
        return float(target.log_likelihood(x[None])[0])

    model = ptmpi.Model(log_likelihood, target.priors)
    comm.Barrier()
    start = time.perf_counter()
    result = ptmpi.sample(model, output=arguments.inside, seed=arguments.seed, progress=False)
    wall = comm.allreduce(time.perf_counter() - start, MPI.MAX)
    calls, asked, inside = comm.allreduce(work)
    if comm.rank == 0:
        print(result.record.outcome.effort, file=sys.stderr)
        print("| Target | Ranks | Calls | Seconds | Time in likelihood | Less oversleep |")
        print("| --- " * 6 + "|")
        shares = " | ".join(f"{seconds / wall / comm.size:.1%}" for seconds in (inside, asked))
        print(f"| {arguments.target} | {comm.size} | {calls:,.0f} | {wall:.0f} | {shares} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="manywell8")
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--sleep", type=float, default=0.05, help="mean seconds a call (0.05)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for mpirun (1800)")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return on_each_rank(arguments)
    # Without the first, the barriers here would spin on the few cores that there are.
    env = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "MPIEXEC_TIMEOUT": str(arguments.timeout)}
    with tempfile.TemporaryDirectory() as folder:
        words = ["mpirun", "-n", str(arguments.ranks), sys.executable, "-m", "mpi4py", *sys.argv]
        subprocess.run([*words, f"--inside={folder}"], env=os.environ | env, check=True)


if __name__ == "__main__":
    main()
