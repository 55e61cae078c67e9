"""Two ranks against one, and the sampler's own cost for each call beside emcee's.

Both use a scalar likelihood of 10 parameters, and count the warm-up but not the imports.
"""

import argparse
import subprocess
import sys
import time

import numpy as np

import ptmpi

DIM = 10
PRIORS = {f"x{index}": (-10, 10) for index in range(DIM)}


def cheap(x):
    return -0.5 * float(x @ x)


def one_millisecond(x):
    end = time.thread_time() + 1e-3
    while time.thread_time() < end:
        pass
    return cheap(x)


def timed_run(function, evaluations):
    model = ptmpi.Model(function, PRIORS)
    keywords = {"seed": 1, "ess": None, "progress": False}
    ptmpi.sample(ptmpi.Model(cheap, PRIORS), max_evaluations=5_000, **keywords)  # the imports
    start = time.perf_counter()
    result = ptmpi.sample(model, max_evaluations=evaluations, **keywords)
    return time.perf_counter() - start, result.evaluations


def timed_emcee(evaluations, walkers=64):
    import emcee

    sampler = emcee.EnsembleSampler(walkers, DIM, cheap)
    points = np.random.default_rng(1).normal(size=(walkers, DIM))
    start = time.perf_counter()
    sampler.run_mcmc(points, evaluations // walkers - 1)
    return time.perf_counter() - start, evaluations // walkers * walkers


def seconds_in_likelihood():
    rows = list(np.zeros((200_000, DIM)))
    start = time.perf_counter()
    for row in rows:
        cheap(row)
    return (time.perf_counter() - start) / len(rows)


def seconds_on(ranks, evaluations):
    words = [
        "mpirun",
        "-n",
        str(ranks),
        sys.executable,
        __file__,
        "--inside",
        f"--calls={evaluations}",
    ]
    done = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=900)
    return max(map(float, done.stdout.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000, help="of the 1 ms likelihood")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        sys.stdout.write(f"{timed_run(one_millisecond, arguments.calls)[0]}\n")
        return
    one, two = (seconds_on(ranks, arguments.calls) for ranks in (1, 2))
    print(
        f"| Ranks | Seconds for {arguments.calls:,} calls of 1 ms | Speed-up |\n| --- | --- | --- |"
    )
    print(f"| 1 | {one:.1f} | |\n| 2 | {two:.1f} | {one / two:.2f}x |\n")

    bare = min(seconds_in_likelihood() for _ in range(3))
    print(
        "| Calls | ptmpi's own microseconds a call | emcee's | Ratio |\n| --- | --- | --- | --- |"
    )
    for calls in (100_000, 1_000_000):
        ours, theirs = (
            1e6 * (seconds / made - bare)
            for seconds, made in (timed_run(cheap, calls), timed_emcee(calls))
        )
        print(f"| {calls:,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
