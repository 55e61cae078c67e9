"""Time each command and each use of a result, on a small run and on ten million stored values.

Usage: python scripts/benchmarks/commands.py [VALUES]
Needs the extras [report] and [arviz]. Commands are timed whole, with Python's start and imports.
Functions are timed on a freshly loaded result, after their packages have been imported.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DIM = 10
MODEL = f"""
import numpy as np
import ptmpi

def log_likelihood(x):
    return -np.sum((x - 0.7 * np.roll(x, 1, axis=1)) ** 2, axis=1) / 2

priors = {{f"x{{i}}": (-20, 20) for i in range({DIM})}}
model = ptmpi.Model(log_likelihood, priors, vectorized=True)
"""
WITHOUT_RUN = ("--help", "check model.py")
ON_RUN = (
    "resume RUN",
    "summary RUN",
    "summary RUN --json",
    "report RUN",
    "export RUN out.nc",
    "export RUN out.csv",
    "export RUN out.txt",
    "export RUN out.tex",
    "compare RUN small",
)
ATTRIBUTES = ("samples", "modes")
METHODS = ("weighted", "summary", "diagnostics", "to_arviz")
PLOTS = ("corner", "marginals", "trace", "ladder", "history", "time")


def time_command(command):
    """Seconds and peak megabytes of one command, which must end with a verdict."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "ptmpi", *command.split()]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(words, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 3):
            log.seek(0)
            sys.exit(f"ptmpi {command} failed:\n{log.read().decode()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{seconds:.2f} s, {megabytes:.0f} MB"


def time_functions(run):
    # Imported late: a child's peak memory starts from its parent's size.
    import matplotlib.pyplot as plt

    import ptmpi

    def timed(function, *arguments):
        start = time.perf_counter()
        function(*arguments)
        return f"{time.perf_counter() - start:.3f} s"

    def draw(result, plot):
        getattr(result, f"plot_{plot}")().canvas.draw()
        plt.close("all")

    rows = {"load()": timed(ptmpi.load, run)}
    rows |= {name: timed(getattr, ptmpi.load(run), name) for name in ATTRIBUTES}
    rows |= {f"{name}()": timed(getattr(ptmpi.load(run), name)) for name in METHODS}
    rows |= {f"plot_{name}()": timed(draw, ptmpi.load(run), name) for name in PLOTS}
    return rows, ptmpi.load(run).samples.size


def main(values):
    Path("model.py").write_text(MODEL)
    rows = {f"ptmpi {command}": (time_command(command), "") for command in WITHOUT_RUN}
    # Somewhat more evaluations than draws: the warm-up and the hot rungs store none.
    budget = f"--ess none --max-evaluations {int(1.5 * values / DIM)}"
    rows["ptmpi run model.py"] = (
        time_command("run model.py --output small --seed 1"),
        time_command(f"run model.py --output large --seed 1 {budget}"),
    )
    for command in ON_RUN:
        times = [time_command(command.replace("RUN", run)) for run in ("small", "large")]
        rows[f"ptmpi {command}"] = times
    time_functions("small")  # loads the packages
    (small, few), (large, many) = time_functions("small"), time_functions("large")
    rows |= {name: (small[name], large[name]) for name in small}
    print(f"| Command or function | {few:,} stored values | {many:,} stored values |")
    print("| --- | --- | --- |")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(float(sys.argv[1]) if len(sys.argv) > 1 else 1e7)
