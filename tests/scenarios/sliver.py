"""The two peaks, with something awkward in a sliver of the prior, where the likelihood is zero."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import two_peaks

import ptmpi

LOW, HIGH = 3.7, 3.74


def zero():
    return -np.inf


def forks():
    with multiprocessing.Pool(1) as pool:  # its exit sends SIGTERM
        return pool.apply(float, ["-inf"])  # to call `zero`, it would have to import ptmpi


def terminates():
    process = multiprocessing.Process(target=time.sleep, args=[3600])
    process.start()
    process.terminate()
    process.join()
    return zero()


def runs():
    return float(subprocess.run(["echo", "-inf"], check=True, capture_output=True).stdout)


def swallows():
    try:
        time.sleep(3600)
    except BaseException:
        return 0.0


FAULTS = {
    "zero": zero,
    "fork": forks,
    "terminate": terminates,
    "subprocess": runs,
    "hang": lambda: time.sleep(3600),
    "hang-in-c": lambda: two_peaks.misbehave("hang-in-c"),
    "hang-in-subprocess": lambda: subprocess.run(["sleep", "3600"]),
    "swallow": swallows,
    "segfault": lambda: ctypes.string_at(0),
    "abort": os.abort,
    "exit-in-c": lambda: ctypes.CDLL(None).exit(0),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
}


def model(fault="zero", vectorized="", pause_at="", slow_starts="0", after="0"):
    """`fault` strikes in the sliver, from call `after` on. Once the job has saved twice in the
    folder `pause_at`, calls wait in a subprocess, for the test to send its signal."""
    is_slow = int(os.environ.get("SLURM_RESTART_COUNT", 0)) < int(slow_starts)
    calls = 0

    def log_likelihood(point):
        nonlocal calls
        calls += 1
        if is_slow and calls > 3000:
            subprocess.run(["sleep", "0.2"], check=True)
        if pause_at and calls > 1000 and Path(pause_at, "state-000002.h5").exists():
            subprocess.run(["sh", "-c", 'touch "$0/.paused"; exec sleep 1', pause_at], check=True)
        if LOW < point[0] < HIGH:
            return FAULTS[fault]() if calls > int(after) else zero()
        return two_peaks.log_likelihood(point)

    if vectorized:
        return ptmpi.Model(lambda rows: list(map(log_likelihood, rows)), two_peaks.PRIORS, True)
    return ptmpi.Model(log_likelihood, two_peaks.PRIORS)
