"""Race ptmpi and its peers in one run, scored against exact answers.

Needs an environment made from race_requirements.txt, with ptmpi installed in it.

    python scripts/benchmarks/race_peers.py --out runs.jsonl
    python scripts/benchmarks/race_peers.py --out runs.jsonl --peers emcee-de-only eryn-10 ptmcmc
"""

import argparse
from pathlib import Path

import race
from exact.first import FIRST
from threadpoolctl import threadpool_limits

OURS = ["race_entry:whole_budget", "race_entry:defaults"]
# On each target, the MCMC peers with the most true ESS per evaluation and per CPU second
BEST_PEERS = {
    "gauss15": ["emcee-de-only", "bumps-de-only"],
    "laplace10": ["emcee-de-only", "bumps-de-only"],
    "banana8": ["bumps-de-only"],
    "funnel10": ["emcee-stretch"],
    "loggamma10": ["bumps-de-only"],
    "mixture10": ["bumps"],
    "bimodal30": ["bumps-de-only"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--targets", nargs="+", default=list(FIRST))
    parser.add_argument("--peers", nargs="*", help="instead of each target's best")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--variant", type=int, default=0)
    args = parser.parse_args()
    for target in args.targets:
        entrants = OURS + (BEST_PEERS[target] if args.peers is None else args.peers)
        heat = argparse.Namespace(
            samplers=entrants,
            targets=[target],
            variants=[args.variant],
            seeds=range(args.seeds),
            budget=1_000_000,
            cpu_limit=900,
            out=args.out,
        )
        with threadpool_limits(1):
            race.race(heat)
    race.table(argparse.Namespace(files=[args.out]))


if __name__ == "__main__":
    main()
