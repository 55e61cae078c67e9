"""What leaves ranks idle in a default run, from a count of its batches. Nothing is timed.

One process runs an exact target. If all calls took the same long time, a batch would last as many
calls as its busiest rank makes, and a round as many as its heaviest block. Rank 0's own work and
the spread in the calls' times are left out, so these shares are upper bounds.
"""

import argparse
import traceback
from collections import defaultdict
from math import ceil
from pathlib import Path
from unittest.mock import patch

import exact
import numpy as np

import ptmpi
from ptmpi.mpi.executor import RankExecutor
from ptmpi.mpi.layout import assign_blocks, evaluating_ranks, load_by_row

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


def slots(batches, segments, ranks):
    """By kind of work: its calls, and those that the ranks had time for meanwhile."""
    found = {
        name: (
            sum(sizes),
            ranks * sum(ceil(size / evaluating_ranks(size, ranks)) for size in sizes),
        )
        for name, sizes in batches.items()
    }
    waves = 0.0
    for _, steps, costs, walkers in segments:
        in_blocks = max(block.load for block in assign_blocks(costs, walkers, ranks, "auto"))
        waves += steps * min(in_blocks, load_by_row(costs, walkers, ranks))
    return found | {"steps": (sum(calls for calls, *_ in segments), ranks * waves)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="manywell8")
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 128, 256, 1024])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    batches, segments = count(arguments.target, arguments.seed)
    tables = [slots(batches, segments, ranks) for ranks in arguments.ranks]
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
