"""What leaves ranks idle in a default run, from a count of its batches. Nothing is timed.

One process runs an exact target. Its batches and rounds are then shared among the ranks on paper,
with a random time for each call. Rank 0's own work and the messages are left out, so a real run is
idle for longer.
"""

import argparse
import heapq
import traceback
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from unittest.mock import patch

import exact
import numpy as np

import ptmpi
from ptmpi.mpi.executor import RankExecutor
from ptmpi.mpi.layout import assign_blocks, evaluating_ranks

CALLERS = ("modes", "phases", "identity")  # the folders whose innermost file names a batch


def caller():
    paths = [Path(frame.filename) for frame in traceback.extract_stack()]
    names = [path.stem for path in paths if path.parent.name in CALLERS]
    return "/".join([name for name in dict.fromkeys(names) if name != "objective"][-2:])


def count(target, seed):
    """Each caller's batches, as their rows, and each segment's calls, steps and rung costs."""
    batches, segments = defaultdict(list), []
    advance, evaluate = RankExecutor.advance, RankExecutor.evaluate

    def counted_advance(self, state, steps):
        segment = advance(self, state, steps)
        costs = tuple(state.tuning.rung_costs.tolist())
        segments.append((segment.trace.counts.calls, steps, costs, self.problem.walkers))
        return segment

    def counted_evaluate(self, latent, rows, *others):
        batches[caller()] += [len(rows)] * bool(len(rows))
        evaluate(self, latent, rows, *others)

    with patch.multiple(RankExecutor, advance=counted_advance, evaluate=counted_evaluate):
        ptmpi.sample(exact.make(target).model(), seed=seed, progress=False)
    return {name: sizes for name, sizes in batches.items() if sizes}, segments


def dealt(rows, ranks, times):
    """How long a batch lasts, in mean calls, if each row goes to the first rank that is free."""
    free_at = [0.0] * evaluating_ranks(rows, ranks)
    for seconds in times(rows):
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)


def slots(batches, segments, ranks, spread):
    """By kind of work: its calls, and those that the ranks had time for meanwhile."""
    times = partial(np.random.default_rng(0).uniform, 1 - spread, 1 + spread)
    found = {
        name: (sum(sizes), ranks * sum(dealt(size, ranks, times) for size in sizes))
        for name, sizes in batches.items()
    }
    duration = 0.0
    for _, steps, costs, walkers in segments:
        blocks = assign_blocks(costs, walkers, ranks, "auto")
        in_blocks = max(times(round(steps * block.load)).sum() for block in blocks)
        by_row = sum(
            cost * dealt(rungs * walkers, ranks, times)
            for cost, rungs in list(Counter(costs).items()) * steps
        )
        duration += min(in_blocks, by_row)
    return found | {"steps": (sum(calls for calls, *_ in segments), ranks * duration)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="manywell8")
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 128, 256, 1024])
    parser.add_argument("--spread", type=float, default=0.5, help="of a call's time, each way")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    batches, segments = count(arguments.target, arguments.seed)
    tables = [slots(batches, segments, ranks, arguments.spread) for ranks in arguments.ranks]
    totals = [np.sum(list(table.values()), axis=0) for table in tables]
    idle = " | ".join(f"Idle on {ranks}" for ranks in arguments.ranks)
    print(f"| Work | Batches | Median rows | Calls | {idle} |")
    print("| --- " * (4 + len(tables)) + "|")
    sizes = batches | {"steps": [calls for calls, *_ in segments]}
    for name, rows in sizes.items():
        lost = (
            np.diff(table[name])[0] / total[1] for table, total in zip(tables, totals, strict=True)
        )
        cells = " | ".join(f"{share:.1%}" for share in lost)
        print(f"| {name} | {len(rows)} | {np.median(rows):.0f} | {sum(rows):,} | {cells} |")
    cells = " | ".join(f"{1 - calls / room:.1%}" for calls, room in totals)
    print(f"| all | | | {totals[0][0]:,.0f} | {cells} |")


if __name__ == "__main__":
    main()
