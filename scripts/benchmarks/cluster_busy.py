"""How busy are 64 ranks, with a likelihood that sleeps for 10 to 30 ms at random?

Each sampler gets the same 10-parameter Gaussian and number of calls, warm-up included. The clock
runs from when all ranks have imported everything until the last is done. It takes over two minutes
a sampler. The peers need `pip install emcee ptmcmcsampler`.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from importlib import import_module

import numpy as np

DIM, BOUND = 10, 10.0
MODULES = {
    "ptmpi": "ptmpi.run.job",
    "emcee": "emcee",
    "PTMCMCSampler": "PTMCMCSampler.PTMCMCSampler",
}
work = np.zeros(3)  # calls, seconds of sleep asked for, seconds inside the likelihood


def log_likelihood(x):
    start, pause = time.perf_counter(), random.uniform(0.01, 0.03)
    time.sleep(pause)
    work[:] += 1, pause, time.perf_counter() - start
    return -0.5 * float(x @ x)


def log_prior(x):
    return 0.0 if np.abs(x).max() < BOUND else -np.inf


def log_probability(x):
    return log_likelihood(x) if log_prior(x) == 0 else -np.inf


def run_ptmpi(comm, evaluations, folder):
    import ptmpi

    model = ptmpi.Model(log_likelihood, {f"x{index}": (-BOUND, BOUND) for index in range(DIM)})
    result = ptmpi.sample(model, output=folder, seed=1, ess=None, max_evaluations=evaluations)
    if comm.rank == 0:
        print(result.record.outcome.effort, file=sys.stderr)


def run_emcee(comm, evaluations, folder):
    import emcee
    from mpi4py.futures import MPICommExecutor

    walkers = 4 * (comm.size - 1)  # each half step gives every worker two calls
    with MPICommExecutor(comm) as pool:
        if pool is not None:
            sampler = emcee.EnsembleSampler(walkers, DIM, log_probability, pool=pool)
            sampler.run_mcmc(
                np.random.default_rng(1).normal(size=(walkers, DIM)), evaluations // walkers
            )


def run_ptmcmcsampler(comm, evaluations, folder):
    from PTMCMCSampler.PTMCMCSampler import PTSampler

    sampler = PTSampler(
        DIM, log_likelihood, log_prior, np.eye(DIM), comm=comm, outDir=folder, verbose=False
    )
    steps = evaluations // comm.size // 1000 * 1000 or 1000  # it saves every thousand
    sampler.sample(np.random.default_rng(comm.rank).normal(size=DIM), steps)


def on_each_rank(name, evaluations, folder):
    from mpi4py import MPI

    for module in (
        MODULES[name],
        "ptmpi.result",
        "threadpoolctl",
        "ptmpi.store.folder",
        "mpi4py.futures",
    ):
        import_module(module)
    comm = MPI.COMM_WORLD
    comm.Barrier()
    start = time.perf_counter()
    globals()[f"run_{name.lower()}"](comm, evaluations, folder)
    wall = comm.allreduce(time.perf_counter() - start, MPI.MAX)
    calls, asked, inside = comm.allreduce(work)
    if comm.rank == 0:
        shares = " | ".join(f"{seconds / wall / comm.size:.1%}" for seconds in (inside, asked))
        print(f"\n| {name} | {calls:,.0f} | {wall:.1f} | {calls / wall:,.0f} | {shares} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samplers", nargs="*", default=list(MODULES))
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--evaluations", type=int, default=400_000)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        return on_each_rank(arguments.samplers[0], arguments.evaluations, arguments.inside)
    # Without this, the peers' blocking calls would spin on the few cores that there are.
    env = os.environ | {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "OMP_NUM_THREADS": "1"}
    env["MPIEXEC_TIMEOUT"] = str(120 + arguments.evaluations // arguments.ranks // 4)
    print("| Sampler | Calls | Seconds | Calls a second | Time in likelihood | Less oversleep |")
    print("| --- " * 6 + "|")
    for name in arguments.samplers:
        with tempfile.TemporaryDirectory() as folder:
            script = [
                __file__,
                name,
                f"--evaluations={arguments.evaluations}",
                f"--inside={folder}",
            ]
            words = ["mpirun", "-n", str(arguments.ranks), sys.executable, "-m", "mpi4py", *script]
            done = subprocess.run(words, env=env, stdout=subprocess.PIPE, text=True, check=True)
        print(*(line for line in done.stdout.splitlines() if line.startswith("| ")), flush=True)


if __name__ == "__main__":
    main()
