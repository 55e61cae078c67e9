"""Race samplers on the first seven targets, and tabulate the results.

    python scripts/benchmarks/race.py run emcee-de race_entry:defaults --seeds 0 1 --out runs.jsonl
    python scripts/benchmarks/race.py table runs.jsonl

An outside adapter is `function(target, budget, seed)` returning a `peers.Run`. Evaluations
and CPU time are measured in this process only, so the adapter must not start others.
Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1. The CPU limit needs a Unix timer.
The peers' versions are in race_requirements.txt.
"""

import argparse
import json
import signal
import time
from collections import defaultdict
from dataclasses import replace
from importlib import import_module, metadata
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from exact import make
from exact.first import FIRST
from exact.score import Scorer, true_ess
from exact.target import Array
from peers import PEERS, Adapter

Record = dict[str, Any]


class OutOfTime(BaseException):
    """Not an Exception, so that a sampler's own handlers let it through."""


def _out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


def _no_exact_draws(*_: object) -> NoReturn:
    raise RuntimeError("a sampler may not use the target's exact draws")


def load(name: str) -> tuple[Adapter, str]:
    """Import a peer or a `module:function`; return the adapter and its package's version."""
    if name in PEERS:
        module, adapter = PEERS[name]
        import_module(module)
    else:
        module, _, function = name.partition(":")
        adapter = getattr(import_module(module), function)
    package = module.partition(".")[0]
    if distributions := metadata.packages_distributions().get(package):
        return adapter, metadata.version(distributions[0])
    return adapter, str(getattr(import_module(package), "__version__", "unknown"))


def measure(adapter: Adapter, scorer: Scorer, budget: int, seed: int, cpu_limit: float) -> Record:
    """Run once, counting every row that reaches the likelihood. Scoring is off the clock."""
    target, evaluations = scorer.target, 0

    def counted(x: Array) -> Array:
        nonlocal evaluations
        evaluations += len(x)
        return target.log_likelihood(x)

    blind = replace(target, log_likelihood=counted, draw=_no_exact_draws)
    signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, cpu_limit)
    start = time.process_time()
    try:
        run, status = adapter(blind, budget, seed), "ok"
    except OutOfTime:
        run, status = None, "timeout"
    except Exception as error:  # a crash is a result too
        run, status = None, f"crashed: {error!r}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    record = {"status": status, "evaluations": evaluations, "cpu_s": time.process_time() - start}
    if run is not None:
        record["squared_errors"] = scorer.squared_errors(run.samples, run.weights).tolist()
        if run.log_evidence is not None:
            record["log_evidence_error"] = float(run.log_evidence - target.log_z)
        if run.log_evidence_error is not None:
            record["log_evidence_claimed_error"] = float(run.log_evidence_error)
    return record


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def race(args: argparse.Namespace) -> None:
    samplers = {name: load(name) for name in args.samplers}
    for target, variant in product(args.targets, args.variants):
        scorer = Scorer(make(target, variant))
        for (name, (adapter, version)), seed in product(samplers.items(), args.seeds):
            record = {"sampler": name, "version": version, "target": target, "variant": variant}
            record |= {"seed": seed, "budget": args.budget}
            record |= measure(adapter, scorer, args.budget, seed, args.cpu_limit)
            with args.out.open("a") as out:
                print(json.dumps({key: _rounded(v) for key, v in record.items()}), file=out)
            print(name, target, variant, seed, record["status"], flush=True)


def _summary(runs: list[Record]) -> list[str]:
    """Scores come from the finished runs; the others are counted in the last column."""
    done = [run for run in runs if run["status"] == "ok"]
    evaluations, cpu_s = np.mean([(r["evaluations"], r["cpu_s"]) for r in done or runs], axis=0)
    cells = [f"{evaluations:,.0f}", f"{cpu_s:.1f}", "-", "-", "-", "-", str(len(done))]
    if done:
        ess = true_ess([run["squared_errors"] for run in done])
        cells[2:5] = (f"{float(f'{ess / n:.3g}'):g}" for n in (1, evaluations / 1000, cpu_s))
    if errors := [run["log_evidence_error"] for run in done if "log_evidence_error" in run]:
        cells[5] = f"{np.sqrt(np.mean(np.square(errors))):.3g}"
    failures = [run["status"].partition(":")[0] for run in runs if run["status"] != "ok"]
    cells[6] += "".join(f" + {failures.count(kind)} {kind}" for kind in sorted(set(failures)))
    return cells


def table(args: argparse.Namespace) -> None:
    """Print Markdown, a row per target, variant, sampler and budget. A rerun replaces a run."""
    groups: dict[tuple[str, int, str, int], dict[int, Record]] = defaultdict(dict)
    for path in args.files:
        for run in map(json.loads, path.read_text().splitlines()):
            groups[run["target"], run["variant"], run["sampler"], run["budget"]][run["seed"]] = run
    header = ["target", "variant", "sampler", "evaluations", "CPU s", "true ESS"]
    header += ["ESS/1000 evals", "ESS/CPU s", "RMS lnZ error", "seeds"]
    rows = [header, ["---"] * len(header)]
    for key in sorted(groups, key=lambda key: (list(FIRST).index(key[0]), key)):
        rows.append([*map(str, key[:3]), *_summary(list(groups[key].values()))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths, strict=True)), "|")


def _sampler(name: str) -> str:
    if name not in PEERS and ":" not in name:
        raise argparse.ArgumentTypeError(f"expected module:function or one of {', '.join(PEERS)}")
    return name


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    run = commands.add_parser("run", help="append one JSON line per run")
    run.add_argument("samplers", nargs="+", type=_sampler, help="a peer or module:function")
    run.add_argument("--targets", nargs="+", choices=FIRST, default=list(FIRST))
    run.add_argument("--variants", nargs="+", type=int, default=[0])
    run.add_argument("--seeds", nargs="+", type=int, default=[0])
    run.add_argument("--budget", type=int, default=1_000_000, help="likelihood evaluations")
    run.add_argument("--cpu-limit", type=float, default=360, help="seconds per run; 0 for none")
    run.add_argument("--out", type=Path, required=True)
    run.set_defaults(command=race)
    show = commands.add_parser("table", help="summarise files of runs")
    show.add_argument("files", nargs="+", type=Path)
    show.set_defaults(command=table)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
