"""Eight processes against one, on a run whose likelihood sleeps for 1 ms.

The clock covers all of `sample`, with its forks and warm-up, but not the imports.
"""

import argparse
import time

import numpy as np

import ptmpi

PRIORS = {f"x{index}": (-10, 10) for index in range(5)}


def timed_run(processes, pause, ess):
    def log_likelihood(x):
        time.sleep(pause)
        return -0.5 * float(x @ x)

    model, start = ptmpi.Model(log_likelihood, PRIORS), time.perf_counter()
    result = ptmpi.sample(model, processes=processes, seed=1, ess=ess, progress=False)
    return time.perf_counter() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("processes", nargs="*", type=int, default=[8])
    parser.add_argument("--pause", type=float, default=1e-3, help="seconds a call")
    parser.add_argument("--ess", type=int, default=2000, help="more makes warm-up a smaller share")
    arguments = parser.parse_args()
    ptmpi.sample(ptmpi.Model(sum, PRIORS), max_evaluations=2000, progress=False)  # the imports
    alone, first = timed_run(1, arguments.pause, arguments.ess)
    print("| Processes | Calls | Seconds | Speed-up | Same draws | Calls, steps, waits, tuning |")
    print("| --- " * 6 + "|")
    for count in (1, *arguments.processes):
        seconds, result = (
            timed_run(count, arguments.pause, arguments.ess) if count > 1 else (alone, first)
        )
        effort, same = result.record.outcome.effort, np.array_equal(result.samples, first.samples)
        parts = effort.likelihood, effort.stepping, effort.waiting, effort.tuning
        shares = ", ".join(f"{part / seconds / count:.0%}" for part in parts)
        print(
            f"| {count} | {result.evaluations:,} | {seconds:.1f} | {alone / seconds:.2f}x", end=" "
        )
        print(f"| {same} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
