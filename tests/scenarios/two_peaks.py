"""A cheap model with two peaks, which misbehaves on request. It stands alone, as a user's does."""

import ctypes
import math
import os
import signal
import sys
import time

import ptmpi

RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ.get("PMI_RANK") or 0)
PRIORS = {"x": (-10, 10), "y": (-10, 10)}


def log_likelihood(point):
    x, y = point.tolist()
    near, far = -8 * ((x - 3) ** 2 + y * y), -8 * ((x + 3) ** 2 + (y - 2) ** 2) - 1
    return max(near, far) + math.log1p(math.exp(-abs(near - far)))


def misbehave(fault):
    match fault:
        case "raise":
            raise ZeroDivisionError("the detector is on fire")
        case "exit":
            sys.exit(0)
        case "nan" | "inf":
            return float(fault)
        case "hang":
            time.sleep(3600)
        case "hang-in-c":  # keeps the interpreter's lock, and ignores signals
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            ctypes.PyDLL(None).sleep(3600)
        case _:
            os.kill(os.getpid(), signal.Signals[fault])
    return 0.0


def model(fault="", rank="0", after="3000", delay="0", shift="0", slow_starts="0"):
    """`fault` strikes once, on `rank`, at its call number `after`."""
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < int(slow_starts):
        delay = "0.005"
    calls, strike, pause, offset = 0, int(after), float(delay), float(shift)
    is_chosen = int(rank) == RANK

    def troubled(point):
        nonlocal calls
        calls += 1
        if pause:
            time.sleep(pause)
        extra = misbehave(fault) if fault and is_chosen and calls == strike else 0.0
        return log_likelihood(point) + extra + offset * is_chosen

    return ptmpi.Model(troubled, PRIORS)
