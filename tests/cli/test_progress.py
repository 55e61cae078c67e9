"""The lines of progress, against a posterior whose figures are known."""

import re

import numpy as np
import pytest
import two_peaks
from jobs import fingerprint

import ptmpi
from ptmpi.record import Event, Outcome
from ptmpi.run.progress import Progress
from ptmpi.run.progress_line import describe
from ptmpi.settings import Settings

LOG_EVIDENCE = np.log((1 + np.exp(-1)) * np.pi / 8 / 400)


def figures(pattern, lines):
    return [float(found[1]) for line in lines if (found := re.search(pattern, line))]


def test_every_phase_informs_and_none_changes_the_run(monkeypatch, capsys):
    def log_likelihood(x):
        return np.nan if x[1] < -5 else two_peaks.log_likelihood(x)

    model = ptmpi.Model(log_likelihood, two_peaks.PRIORS)
    quiet = ptmpi.sample(model, seed=1, nan_is_zero=True, progress=False)
    monkeypatch.setattr(Progress, "is_due", lambda self, phase: True)
    assert fingerprint(ptmpi.sample(model, seed=1, nan_is_zero=True)) == fingerprint(quiet)
    lines = capsys.readouterr().err.splitlines()
    smc, warm, kept = (
        [line for line in lines if f" {phase}: " in line and "best ln L" in line]
        for phase in ("anneal", "warm-up", "sampling")
    )
    assert max(figures(r"provisional ln Z above (\S+);", smc)) < LOG_EVIDENCE + 0.3
    for own in (warm, kept):
        assert figures(r"provisional ln Z (\S+);", own)[-1] == pytest.approx(LOG_EVIDENCE, abs=0.3)
        assert "2 modes so far" in own[-1]
        assert figures(r"best ln L (\S+),", own)[-1] == pytest.approx(0, abs=0.02)
    assert "waiting for beta to rise" in smc[0]
    assert "mode search" in warm[0]
    assert any("the replicate's beta" in line for line in warm)
    assert "waiting for the checks of" in kept[0]
    # The count grows within the attempts too, where no step is taken.
    searching = [line.replace(",", "") for line in warm if "mode search" in line]
    assert len(set(figures(r"(\d+) NaN", searching))) > 2


@pytest.mark.parametrize(
    ("phase", "keywords", "ending"),
    [
        ("sampling", {}, "about 30.0 s to that ESS"),
        ("sampling", {"max_evaluations": 6000}, "the budget lasts about 10.0 s"),
        ("warm-up", {"ess": None, "max_evaluations": 9000}, "about 40.0 s left"),
        ("warm-up", {}, "waiting for the first points"),
    ],
)
def test_the_time_left(phase, keywords, ending):
    outcome = Outcome("running", phase, 5000, ess=500, events=(Event(4000, "Sampling", ""),))
    assert describe(outcome, None, Settings(seed=0, **keywords), rate=100).endswith(ending)
