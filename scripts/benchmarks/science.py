"""Fit real data from cold starts with default settings, and compare with the published answers.

Each run adds a line to the results file, and the table shows the latest run of each problem and
seed there. `three_slabs_dream` gives bumps DREAM the calls that `three_slabs` took with that seed.
Needs refnx and bumps.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from science_answers import ANSWERS, slab_findings
from science_problems import DATA, PROBLEMS

import ptmpi

DREAM = "three_slabs_dream"
DREAM_CHAINS = 60  # bumps's default: ten for each parameter
COLUMNS = ("problem", "seed", "met", "converged", "calls", "CPU s", "ESS", "ln Z", "found")


def run(name, seed, data, progress):
    result = ptmpi.sample(PROBLEMS[name](data), seed=seed, progress=progress)
    met, found = ANSWERS[name](result, data) if len(result.samples) else (False, "no draws")
    row = {"met": bool(met), "converged": result.converged, "calls": result.evaluations}
    if result.log_evidence is not None:
        row["ln Z"] = f"{result.log_evidence:.3f} ± {result.log_evidence_error:.3f}"
    return row | {"ESS": round(result.ess), "found": found}


def run_dream(calls, seed, data):
    """From a Latin hypercube over the bounds, with the first half of the calls as burn-in."""
    from bumps.fitters import fit
    from bumps.names import FitProblem, VectorPDF

    model = PROBLEMS["three_slabs"](data)
    ranges = np.array([(parameter.low, parameter.high) for parameter in model.parameters])

    def cost(point):
        return -model.log_likelihood(model.signature.arguments(np.array([point]))[0])

    # Labels that sort in column order, because bumps sorts its parameters by name.
    density = VectorPDF(cost, ranges.mean(axis=1), labels=[f"p{i}" for i in range(model.dim)])
    for index, (low, high) in enumerate(ranges):
        getattr(density, f"p{index}").range(low, high)
    np.random.seed(seed)  # noqa: NPY002 (bumps draws from the global generator)
    half = calls // 2
    ended = fit(FitProblem(density), "dream", init="lhs", burn=half // DREAM_CHAINS, samples=half)
    met, found = slab_findings(ended.state.draw().points, ended.x, data)
    r_hat = ended.state.gelman().max()
    return {"met": bool(met), "calls": calls, "found": f"{found}; R-hat {r_hat:.2f}"}


def read_rows(path):
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {(row["problem"], row["seed"]): row for row in rows}


def print_table(rows, order):
    words = {True: "yes", False: "no"}
    print("|", " | ".join(COLUMNS), "|\n|" + " --- |" * len(COLUMNS))
    for key in sorted(rows, key=lambda key: (order.index(key[0]), key[1])):
        cells = (rows[key].get(name, "") for name in COLUMNS)
        print("|", " | ".join(words[c] if isinstance(c, bool) else str(c) for c in cells), "|")


def main():
    known = [*PROBLEMS, DREAM]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=known, help=", ".join(known))
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--results", type=Path, default=Path("science.jsonl"))
    parser.add_argument("--progress", action="store_true")
    args = parser.parse_args()
    for name in set(args.problems) - set(known):
        parser.error(f"no problem {name}")
    for name, seed in ((name, seed) for name in args.problems for seed in args.seeds):
        start = time.process_time()
        if name != DREAM:
            row = run(name, seed, args.data, args.progress)
        elif ours := read_rows(args.results).get(("three_slabs", seed)):
            row = run_dream(ours["calls"], seed, args.data)
        else:
            parser.error(f"run three_slabs with seed {seed} first: it sets DREAM's budget")
        row |= {"problem": name, "seed": seed, "CPU s": round(time.process_time() - start, 1)}
        with args.results.open("a") as file:
            print(json.dumps(row), file=file)
    print_table(read_rows(args.results), known)


if __name__ == "__main__":
    main()
