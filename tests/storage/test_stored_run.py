"""A run that ptmpi 0.1.0 wrote must keep opened. Never regenerate format_1/."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ptmpi

FOLDER = Path(__file__).parent / "format_1"


def test_a_stored_run_opens():
    """It sampled exp(-(θ - 1)² / 2) on (-10, 10), with the derived parameter 2θ."""
    result = pickle.loads(pickle.dumps(ptmpi.load(FOLDER)))
    assert (result.names, result.seed, result.converged) == (["θ"], 1, True)
    assert (result.evaluations, result.samples.shape) == (10_642, (6144, 1))
    assert result.samples.mean() == pytest.approx(1.013587840806099, rel=1e-12)
    assert np.array_equal(result.derived["twice"], 2 * result.samples[:, 0])
    exact = np.log(np.sqrt(2 * np.pi) / 20)
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error
    assert "θ" in result.summary()


def test_reading_needs_neither_the_engine_nor_a_utf8_terminal():
    words = [sys.executable, "-X", "importtime", "-m", "ptmpi", "summary", FOLDER]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(words, env=env, capture_output=True, text=True, check=True)
    assert "\\u03b8" in done.stdout
    assert "ptmpi.phases" not in done.stderr
