"""The model of the stored runs, and the script that wrote them.

Never write an archive again. For a new format, run this with that version of ptmpi on the path:

    python stored_runs.py format_N.tar.xz
"""

import signal
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import ptmpi

WIDTH, LEFT_WEIGHT = 0.3, 0.3
LOG_EVIDENCE = np.log(WIDTH * np.sqrt(2 * np.pi) / 20)
SMALL = {"seed": 1, "walkers": 8, "progress": False}
BOOSTED = {"method": "dynamic-temperature", "ess": 200}
# Each run's keywords, and the number of calls after which a signal stopped it.
RUNS = {
    "unstarted": ({"ess": 200}, 0),
    "first-batch": ({"ess": 200, "max_time": 0}, None),
    "anneal": ({"ess": 200}, 900),
    "warm-up": ({"ess": 200}, 3500),
    "sampling": ({"ess": 2000}, 9000),
    "finished": ({"ess": 200}, None),
    "boosted": (BOOSTED, 12_000),
    "boosted-finished": (BOOSTED, None),
    "search": ({}, 900),
    "search-finished": ({}, None),
}


def model(stop_after=None, cut=4.0, shift=0.0, scale=2.0, spike=False, **keywords):
    calls = 0

    def log_likelihood(points):
        nonlocal calls
        x = points[:, 0]
        if len(x) > 6:  # not the check before the run
            calls += len(x)
            if stop_after is not None and calls > stop_after:
                signal.raise_signal(signal.SIGUSR1)
        left, right = (-0.5 * ((x - centre) / WIDTH) ** 2 for centre in (-4 + shift, 2))
        peaks = np.logaddexp(left + np.log(LEFT_WEIGHT), right + np.log(1 - LEFT_WEIGHT))
        if spike:  # as heavy as the rest, and too narrow to be found without a guess
            peaks = np.logaddexp(peaks, np.log(WIDTH / 1e-8) - 0.5 * ((x + 8) / 1e-8) ** 2)
        return np.where(x < cut, peaks, -np.inf)

    derived = {"scaled": lambda points: scale * points[:, 0]}
    return ptmpi.Model(log_likelihood, {"x": (-10, 10)}, True, derived=derived, **keywords)


def run(name, model, folder, **keywords):
    function = ptmpi.find_best_fit if name.startswith("search") else ptmpi.sample
    return function(model, output=folder, **SMALL | RUNS[name][0] | keywords)


def write(archive):
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        for name, (_, stop_after) in RUNS.items():
            folder = Path(scratch, name)
            run(name, model(stop_after), folder)
            states = sorted(folder.glob("state-*.h5"))
            for path in [states[0 if name == "unstarted" else -1], *folder.glob("draws-*.h5")]:
                entry = tarfile.TarInfo(f"{name}/{path.name}")
                entry.size = path.stat().st_size
                with path.open("rb") as file:
                    tar.addfile(entry, file)


if __name__ == "__main__":
    write(sys.argv[1])
