"""A job for each method. Run as a script, under mpirun too, it prints their digests."""

import hashlib
import random
import sys

import numpy as np
from jobs import fingerprint

import ptmpi


def log_likelihood(x):
    return -0.5 * ((x[:, 0] - x[:, 1]) ** 2 + x[:, 1] ** 2) + 3 * np.cos(x[:, 2])


def global_jump(x, step, beta):
    x[random.randrange(2)] += np.random.normal()  # noqa: NPY002
    return x, 0


PRIORS = {"x": (-10, 10), "y": (-10, 10), "angle": ptmpi.Periodic(0, 2 * np.pi)}
MODEL = ptmpi.Model(log_likelihood, PRIORS, vectorized=True, groups=[["x", "angle"]])
DYNAMIC = {"method": "dynamic-temperature", "boost": 3}
EVERY_MOVE = ["metropolis", "de", "snooker", "stretch", "groups", global_jump]
JOBS = {
    "moves": {"moves": EVERY_MOVE, "max_evaluations": 40_000},
    "exact": DYNAMIC | {"max_evaluations": 90_000},
    "flux": DYNAMIC | {"reweighting": "flux", "boost": None, "target_acceptance": 0.35},
    "published": DYNAMIC | {"reweighting": "published"},
}


def keywords(name):
    return {"seed": 2, "ess": None, "max_evaluations": 150_000, "progress": False} | JOBS[name]


def digests(**options):
    fit = ptmpi.find_best_fit(MODEL, seed=2, schedule=0.7, progress=False, **options)
    found = [fingerprint(ptmpi.sample(MODEL, **keywords(name), **options)) for name in JOBS]
    return [*found, hashlib.sha256(fit.point.tobytes()).hexdigest()]


if __name__ == "__main__":
    sys.stdout.write("\n".join(digests(layout=sys.argv[1])) + "\n")
