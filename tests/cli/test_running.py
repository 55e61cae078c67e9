import os
import pty
import re
import subprocess
import sys
from dataclasses import fields

import pytest
import two_peaks
from jobs import MODEL, command, fingerprint, ptmpi, started

import ptmpi as package
from ptmpi.cli import flags
from ptmpi.cli.main import main
from ptmpi.options import Options
from ptmpi.settings import Settings


def call(*words):
    return main([str(word) for word in words])


def test_every_keyword_has_a_flag():
    keywords = {field.name for cls in (Settings, Options) for field in fields(cls)}
    assert keywords == {"output", *flags.RUNNING, *flags.SHAPING}


def test_help_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "ptmpi", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "exit status" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "mpi4py", "h5py"))


def test_one_process_never_starts_mpi(output):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "SLURM_NTASKS": "8"}
    text = ptmpi("run", MODEL, "-o", output, "--max-evaluations=3000", env=env, status=3)
    assert "ptmpi.run" in text
    assert "mpi4py.MPI" not in text


@pytest.mark.slow
def test_the_demonstration_leaves_nothing_behind(tmp_path):
    assert "python -m ptmpi run" in ptmpi(cwd=tmp_path, status=0)
    assert not list(tmp_path.iterdir())


def test_run_finish_and_extend_with_each_change_of_phase_logged_once(output, capsys):
    assert call("run", MODEL, "-o", output, "--seed", 1, "--max-time", 0) == 75
    assert call("resume", output, "--max-evaluations", 5000) == 3
    assert call("resume", output, "--max-evaluations", "none") == 0
    first = fingerprint(output)
    assert call("run", MODEL, "-o", output) == 0
    assert fingerprint(output) == first
    wanted = round(3 * package.load(output).ess)
    assert call("resume", output, "--ess", wanted) == 0
    assert package.load(output).ess >= wanted
    printed, events = capsys.readouterr(), package.load(output).record.outcome.events
    assert package.load(output).summary() in printed.out
    logged = re.findall(r"entering (\w+) after ([\d,]+) evaluations: (.+)", printed.err)
    assert len(events) > 1
    assert logged == [(each.phase, f"{each.evaluations:,}", each.reason) for each in events]


def test_resume_keeps_the_settings(output):
    words = ["--moves", "mixture=2,dream", "--walkers", 12, "--seed", 2**100]
    assert call("run", MODEL, "-o", output, *words, "--max-evaluations", 3000) == 3
    assert call("resume", output) == 3
    assert call("resume", output, "--max-evaluations", "5,000") == 3
    assert package.load(output).seed == 2**100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--walkers", "1e9"], "walkers"),
        (["--rungs", "0"], "rungs"),
        (["--walkers", "65536", "--rungs", "1000"], "GiB"),
        (["--ess", "none"], "never end"),
        (["--max-time", "soon"], "not a time"),
        (["--moves", "teleport"], "teleport"),
        (["--layout", "rings"], "rings"),
        (["--max-evals", "5"], "--max-evals"),
        (["colour=red"], "colour"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(output, capsys, monkeypatch, words, cause):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    assert call("run", MODEL, "-o", output, *words) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not output.exists()


def test_what_cannot_be_resumed(output, capsys):
    assert call("resume", output) == 2
    package.sample(two_peaks.model(), output=output, max_time=0)
    assert call("resume", output) == 2
    assert "run its script again" in capsys.readouterr().err


def test_a_misspelt_keyword_gets_a_hint():
    with pytest.raises(package.InputError, match="try max_evaluations"):
        package.sample(two_peaks.model(), max_evaluation=5)


def test_check(capsys):
    assert call("check", MODEL) == 0
    assert "Estimated cost" in capsys.readouterr().out
    assert call("check", MODEL, "fault=nan", "after=500") == 1
    assert call("check", MODEL, "shift=-inf") == 1
    assert "-inf at all" in capsys.readouterr().err


def test_a_terminal_gets_a_bar(output):
    screen, terminal = pty.openpty()
    with started(command("run", MODEL, "-o", output), stderr=terminal):
        shown = b""
        while b"evaluations" not in shown:
            shown += os.read(screen, 100)
        assert b"\r[...." in shown
    os.close(screen)
    os.close(terminal)
