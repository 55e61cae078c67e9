"""How busy are 64 ranks, with a likelihood that sleeps for a random time?

Each sampler gets the same 10-parameter Gaussian and number of calls, warm-up included. The clock
runs from when all ranks have imported everything until the last is done. It takes over two minutes
a sampler. The peers need `pip install emcee ptmcmcsampler`. With `--target`, ptmpi alone makes a
default run of that exact target.

Each call sleeps for a half to one and a half times `--sleep`. The last column counts each sleep as
the time asked for, not the time it took.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib import import_module

import numpy as np

DIM, BOUND = 10, 10.0
MODULES = {
    "ptmpi": "ptmpi.run.job",
    "emcee": "emcee",
    "PTMCMCSampler": "PTMCMCSampler.PTMCMCSampler",
}
work = np.zeros(3)  # calls, seconds of sleep asked for, seconds inside the likelihood


def log_likelihood(x, sleep, target=None):
    start, pause = time.perf_counter(), sleep * random.uniform(0.5, 1.5)
    time.sleep(pause)
    work[:] += 1, pause, time.perf_counter() - start
    return float(target.log_likelihood(x[None])[0]) if target else -0.5 * float(x @ x)


def log_prior(x):
    return 0.0 if np.abs(x).max() < BOUND else -np.inf


def log_probability(x, sleep):
    return log_likelihood(x, sleep) if log_prior(x) == 0 else -np.inf


def run_ptmpi(comm, arguments, folder, target=None):
    import ptmpi

    if target:
        priors, job = target.priors, {"progress": False}
    else:
        priors = {f"x{index}": (-BOUND, BOUND) for index in range(DIM)}
        job = {"ess": None, "max_evaluations": arguments.evaluations}
    model = ptmpi.Model(partial(log_likelihood, sleep=arguments.sleep, target=target), priors)
    result = ptmpi.sample(model, output=folder, seed=arguments.seed, **job)
    if comm.rank == 0:
        print(result.record.outcome.effort, file=sys.stderr)


def run_emcee(comm, arguments, folder):
    import emcee
    from mpi4py.futures import MPICommExecutor

    walkers = 4 * (comm.size - 1)  # each half step gives every worker two calls
    with MPICommExecutor(comm) as pool:
        if pool is not None:
            function = partial(log_probability, sleep=arguments.sleep)
            sampler = emcee.EnsembleSampler(walkers, DIM, function, pool=pool)
            start = np.random.default_rng(arguments.seed).normal(size=(walkers, DIM))
            sampler.run_mcmc(start, arguments.evaluations // walkers)


def run_ptmcmcsampler(comm, arguments, folder):
    from PTMCMCSampler.PTMCMCSampler import PTSampler

    function = partial(log_likelihood, sleep=arguments.sleep)
    sampler = PTSampler(
        DIM, function, log_prior, np.eye(DIM), comm=comm, outDir=folder, verbose=False
    )
    steps = arguments.evaluations // comm.size // 1000 * 1000 or 1000  # it saves every thousand
    sampler.sample(np.random.default_rng([arguments.seed, comm.rank]).normal(size=DIM), steps)


def on_each_rank(arguments, name, folder):
    from mpi4py import MPI

    for module in (
        MODULES[name],
        "ptmpi.result",
        "threadpoolctl",
        "ptmpi.store.folder",
        "mpi4py.futures",
    ):
        import_module(module)
    comm, run = MPI.COMM_WORLD, globals()[f"run_{name.lower()}"]
    if arguments.target:
        run = partial(run, target=import_module("exact").make(arguments.target))
    comm.Barrier()
    start = time.perf_counter()
    run(comm, arguments, folder)
    wall = comm.allreduce(time.perf_counter() - start, MPI.MAX)
    calls, asked, inside = comm.allreduce(work)
    if comm.rank == 0:
        shares = " | ".join(f"{seconds / wall / comm.size:.1%}" for seconds in (inside, asked))
        print(f"\n| {name} | {calls:,.0f} | {wall:.1f} | {calls / wall:,.0f} | {shares} |")


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samplers", nargs="*", help=f"any of {', '.join(MODULES)} (all)")
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--evaluations", type=int, default=400_000)
    parser.add_argument("--target", metavar="NAME", help="an exact target, such as manywell8")
    parser.add_argument("--sleep", type=float, default=0.02, help="mean seconds a call (0.02)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for mpirun (1800)")
    parser.add_argument("--inside", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    given.samplers = given.samplers or (["ptmpi"] if given.target else list(MODULES))
    if given.target and given.samplers != ["ptmpi"]:
        parser.error("--target is for ptmpi alone")
    return given


def main():
    arguments = read_arguments()
    if arguments.inside:
        return on_each_rank(arguments, *arguments.inside)
    # Without this, the peers' blocking calls would spin on the few cores that there are.
    env = os.environ | {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "OMP_NUM_THREADS": "1"}
    env["MPIEXEC_TIMEOUT"] = str(arguments.timeout)
    print("| Sampler | Calls | Seconds | Calls a second | Time in likelihood | Less oversleep |")
    print("| --- " * 6 + "|")
    for name in arguments.samplers:
        with tempfile.TemporaryDirectory() as folder:
            script = [*sys.argv, "--inside", name, folder]
            words = ["mpirun", "-n", str(arguments.ranks), sys.executable, "-m", "mpi4py", *script]
            done = subprocess.run(words, env=env, stdout=subprocess.PIPE, text=True, check=True)
        print(*(line for line in done.stdout.splitlines() if line.startswith("| ")), flush=True)


if __name__ == "__main__":
    main()
