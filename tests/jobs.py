"""Start real ptmpi processes, and compare the runs that they leave."""

import hashlib
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import ptmpi as package
from ptmpi.process.requeue import history
from ptmpi.record import Effort

MODEL = Path(__file__).parent / "scenarios" / "two_peaks.py"
JOB = {"seed": 3, "ess": None, "max_evaluations": 30_000}
HALF = JOB["max_evaluations"] // 2  # past the warm-up, which takes most of the job's time
JOB_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in JOB.items()]


def slow(*values):
    """A case that is close to another, or long, and so runs only with --slow."""
    return pytest.param(*values, marks=pytest.mark.slow)


def command(*words, ranks=1):
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, sys.executable, "-m", "ptmpi", *map(str, words)]


def ptmpi(*words, status, ranks=1, **keywords):
    """Run a command to its end, insist on its status, and return all that it printed."""
    with started(command(*words, ranks=ranks), **keywords) as process:
        return finish(process, status)


@contextmanager
def started(words, env=(), **keywords):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, env=os.environ | dict(env), **streams | keywords) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status):
    text = process.communicate(timeout=300)[0].decode()
    assert process.returncode == status, f"status {process.returncode}, not {status}:\n{text}"
    return text


def forget_signals():
    """As in a new process: after SIGUSR1 or SIGTERM, `sample` would stop at once."""
    history.signal = None


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()[0].decode()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def fingerprint(run):
    """A digest of every figure of a result, or of a folder's, apart from its timings."""
    result = run if isinstance(run, package.Result) else package.load(run)
    outcome = asdict(replace(result.record.outcome, effort=Effort()))
    digest = hashlib.sha256(json.dumps(outcome, default=lambda array: array.tolist()).encode())
    assert len(result.samples)
    for array in (result.samples, result.log_likelihood, *result.weighted()):
        digest.update(array.tobytes())
    return digest.hexdigest()
