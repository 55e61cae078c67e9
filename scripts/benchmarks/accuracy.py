"""Is a verdict of "converged" right, and are the stated errors honest?

Runs default settings on fresh variants of targets with exact answers. Every third run is starved:
it gets a budget drawn between 10% and 110% of what the run before it needed.

    python scripts/benchmarks/accuracy.py --runs 200
    python scripts/benchmarks/accuracy.py --runs 24 --targets crowd6 heavy8 --no-starving
"""

import argparse
from collections import defaultdict

import numpy as np
import shapes
import yardstick
from race_entry import model_of

import ptmpi

WRONG_CDF = 0.06
MISSED_MASS = 0.02


def missed_mass(result, target):
    """The share of exact draws that lie in no cluster which the run's draws have visited.

    An exact draw counts as missed if the run's samples are much further from it than as many other
    exact draws are. Distances are to the eighth nearest, as the nearest is too noisy in 2-D.
    """
    from scipy.spatial import cKDTree

    samples = result.samples[:: max(1, len(result.samples) // 4000)]
    probes, others = target.reference[:1000], target.reference[1000 : 1000 + len(samples)]
    scale = others.std(axis=0)
    ours, exact = (cKDTree(x / scale).query(probes / scale, k=[8])[0] for x in (samples, others))
    return float((ours > 2.5 * np.maximum(exact, np.median(exact))).mean())


def measure(name, variant, budget):
    target = (shapes if name in shapes.SHAPES else yardstick).make(name, variant)
    result = ptmpi.sample(model_of(target), seed=variant, max_evaluations=budget, progress=False)
    row = {
        "evaluations": result.evaluations,
        "converged": result.converged,
        "starved": bool(budget),
    }
    if not result.converged:
        return row
    quantiles = np.quantile(target.reference[:200_000], yardstick.LEVELS, axis=0)
    cdf = np.array([(result.samples <= level).mean(axis=0) for level in quantiles])
    levels = yardstick.LEVELS[:, None]
    row["cdf"] = np.abs(cdf - levels).max()
    row["wrong"] = row["cdf"] > WRONG_CDF or missed_mass(result, target) > MISSED_MASS
    row["errors"] = ((cdf - levels) ** 2 / (levels * (1 - levels))).mean(axis=0)
    row["off"] = result.log_evidence - target.log_evidence
    return row | {
        "stated": result.log_evidence_error,
        "ess": result.ess,
        "modes": len(result.modes),
    }


def table_row(name, rows):
    fed = [row for row in rows if not row["starved"]]
    good = [row for row in rows if row["converged"]]
    off = np.array([row["off"] for row in good])
    sigmas = np.abs(off) / [row["stated"] for row in good]
    ratio = "-"
    if len({len(row["errors"]) for row in good}) == 1:
        ratio = f"{1 / yardstick.true_ess([row['errors'] * row['ess'] for row in good]):.2f}"
    cells = [
        name,
        f"{sum(row['converged'] for row in fed)} of {len(fed)}",
        f"{len(good) - sum(row['converged'] for row in fed)} of {len(rows) - len(fed)}",
        sum(row["wrong"] for row in good),
        f"{max(row['cdf'] for row in good):.3f}",
        f"{np.mean([row['evaluations'] for row in fed]):,.0f}",
        f"{np.sqrt(np.mean(off**2)):.3f}",
        f"{np.mean(sigmas < 1):.0%}",
        f"{sigmas.max():.1f}",
        ratio,
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-variant", type=int, default=1000)
    parser.add_argument("--targets", nargs="+", default=list(yardstick.TARGETS))
    parser.add_argument("--no-starving", action="store_true")
    args = parser.parse_args()
    rng, rows = np.random.default_rng(args.first_variant), defaultdict(list)
    for run in range(args.runs):
        name, variant = args.targets[run % len(args.targets)], args.first_variant + run
        starved = len(rows[name]) % 3 == 2 and not args.no_starving
        budget = int(rows[name][-1]["evaluations"] * rng.uniform(0.1, 1.1)) if starved else None
        rows[name].append(row := measure(name, variant, budget))
        if row["converged"] and (row["wrong"] or abs(row["off"]) > 3.5 * row["stated"]):
            print(f"{name} variant {variant}: CDF {row['cdf']:.3f}, evidence {row['off']:+.3f}")
    print(
        "| Target | Converged | Starved, converged | Converged and wrong | Worst CDF error "
        "| Evaluations | RMS ln Z error | Within one error | Worst, in errors | Stated / true ESS |"
    )
    print("| --- " * 10 + "|")
    everything = [row for some in rows.values() for row in some]
    for name, own in (*rows.items(), ("all", everything)):
        print(table_row(name, own))


if __name__ == "__main__":
    main()
