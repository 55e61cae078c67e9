"""Run ptmpi with default settings on targets with exact answers, and judge each run.

    python scripts/benchmarks/judge.py run wide gauss15 --seeds 1:10 --out runs.jsonl
    python scripts/benchmarks/judge.py run wide --seeds 11:20 --starve runs.jsonl --out few.jsonl
    python scripts/benchmarks/judge.py table runs.jsonl

A converged run is wrong if it misses 2% of the mass, has a marginal CDF off by 0.06, or has ln Z
off by both 0.05 and four stated errors. In the suites `first` and `shapes`, the seed also picks
the target's variant. The exit status of `run` is 1 if any run was wrong or raised an exception.
"""

import argparse
import json
import time
import traceback
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from exact import SUITES, VARIED, make
from exact.errors import EXACT_DRAWS, compare

import ptmpi

NAMES = [name for suite in SUITES.values() for name in suite]
STARVED_SHARES = (0.1, 1.1)
COLUMNS = [
    "Case",
    "Converged",
    "Wrong",
    "Median calls",
    "CPU s",
    "Worst CDF error",
    "Worst ln Z error",
    "Stated / true ESS",
    "Modes",
]


@lru_cache(maxsize=1)
def _with_draws(name, variant):
    target = make(name, variant)
    return target, target.draw(EXACT_DRAWS, np.random.default_rng(99))


def judge(name, seed, budget):
    """The record of one run. Only a converged one has errors."""
    target, exact = _with_draws(name, seed if name in VARIED else 0)
    record = {"case": name, "seed": seed, "budget": budget, "true_modes": target.modes}
    start = time.process_time()
    try:
        result = ptmpi.sample(target.model(), seed=seed, max_evaluations=budget, progress=False)
    except Exception as error:  # one failure should not lose the rest of a long batch
        traceback.print_exc()
        return record | {"converged": False, "raised": repr(error)}
    record |= {"converged": bool(result.converged), "calls": int(result.evaluations)}
    record["cpu_s"] = time.process_time() - start
    return record | (compare(target, exact, result, name in VARIED) if result.converged else {})


def read(paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def _row(cells):
    return f"| {' | '.join(map(str, cells))} |"


def _median(runs, key):
    values = [run[key] for run in runs if key in run]
    return f"{np.median(values):,.{int(key == 'cpu_s')}f}" if values else "-"


def _span(values):
    return f"{min(values)}" if min(values) == max(values) else f"{min(values)} to {max(values)}"


def _case_row(title, runs):
    done, raised = [run for run in runs if run["converged"]], sum("raised" in run for run in runs)
    cells = [title, f"{len(done)} of {len(runs)}" + (f", {raised} raised" if raised else "")]
    cells += [sum(run["wrong"] for run in done), _median(runs, "calls"), _median(runs, "cpu_s")]
    if not done:
        return _row(cells + ["-"] * 4)
    # The middle of the worst quarter of the parameters.
    ratios = np.mean([run["ess"] * np.array(run["squared"]) for run in done], axis=0)
    true_modes = done[0]["true_modes"]
    cells += [
        f"{max(run['cdf_error'] for run in done):.3f}",
        f"{max((run['log_z_error'] for run in done), key=abs):+.3f}",
        f"{np.quantile(ratios, 0.875):.1f}",
        _span([run["modes"] for run in done]) + (f" of {true_modes}" if true_modes else ""),
    ]
    return _row(cells)


def _overall(runs):
    done = [run for run in runs if run["converged"]]
    text = f"{len(done)} of {len(runs)} runs converged, and {sum(r['wrong'] for r in done)} of"
    text += " those were wrong."
    if calls := [run["calls"] for run in runs if run.get("calls")]:
        text += f" The geometric mean of the calls is {np.exp(np.log(calls).mean()):,.0f}."
    if done:
        errors, stated = np.array([(run["log_z_error"], run["stated_error"]) for run in done]).T
        text += f" Of the ln Z errors, {np.mean(errors > 0):.0%} are positive, and"
        text += f" {np.mean(np.abs(errors) <= stated):.0%} are within one stated error."
    return text


def table(records):
    """Markdown, with a row for each case and another for its starved runs."""
    groups = defaultdict(list)
    for run in sorted(records, key=lambda run: (NAMES.index(run["case"]), "starved" in run)):
        groups[run["case"] + (", starved" if "starved" in run else "")].append(run)
    rows = [_row(COLUMNS), _row(["---"] * len(COLUMNS))]
    rows += [_case_row(title, runs) for title, runs in groups.items()]
    return "\n".join([*rows, "", _overall(records)])


def _plan(args):
    """Each run's case, seed and budget."""
    names = dict.fromkeys(name for given in args.cases for name in SUITES.get(given, [given]))
    earlier = read([args.starve]) if args.starve else []
    for name in names:
        needed = [run["calls"] for run in earlier if run["case"] == name and "calls" in run]
        if args.starve and not needed:
            raise SystemExit(f"{args.starve} has no run of {name} from which to set a budget")
        for seed in args.seeds:
            share = np.random.default_rng([seed, *name.encode()]).uniform(*STARVED_SHARES)
            starved = share * np.median(needed) if needed else np.inf
            yield name, seed, int(min(args.budget, starved))


def _run(args):
    records = []
    for name, seed, budget in list(_plan(args)):
        records.append(judge(name, seed, budget) | ({"starved": True} if args.starve else {}))
        if args.out:
            with args.out.open("a") as file:
                print(json.dumps(records[-1]), file=file)
        print(_case_row(f"{name}, seed {seed}", records[-1:]), flush=True)
    print(f"\n{table(records)}")
    return int(any(run.get("wrong") or "raised" in run for run in records))


def seed_range(text):
    first, _, last = text.partition(":")
    if not (seeds := range(int(first), int(last or first) + 1)):
        raise ValueError(text)
    return seeds


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    run = commands.add_parser("run", help="run and judge")
    run.add_argument(
        "cases",
        nargs="+",
        choices=[*SUITES, *NAMES],
        metavar="NAME",
        help=f"a target, or a suite: {', '.join(SUITES)}",
    )
    run.add_argument("--seeds", type=seed_range, default="1:5", help="SEED or FIRST:LAST (1:5)")
    run.add_argument("--budget", type=int, default=3_000_000, help="likelihood calls (3000000)")
    run.add_argument(
        "--starve",
        type=Path,
        metavar="FILE",
        help="give each run 10%% to 110%% of its case's median calls in this earlier output",
    )
    run.add_argument("--out", type=Path, metavar="FILE", help="append a JSON line after each run")
    run.set_defaults(command=_run)
    show = commands.add_parser("table", help="print the table of earlier outputs")
    show.add_argument("files", nargs="+", type=Path)
    show.set_defaults(command=lambda args: print(table(read(args.files))))
    args = parser.parse_args(argv)
    return args.command(args)


if __name__ == "__main__":
    raise SystemExit(main())
