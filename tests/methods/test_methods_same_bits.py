"""Every method gives the same bits on any number of ranks, and across restarts."""

import sys
from pathlib import Path

import method_jobs
import pytest
from jobs import fingerprint, finish, slow, started
from method_jobs import JOBS, MODEL, keywords

import ptmpi


@pytest.fixture(scope="module")
def alone():
    return method_jobs.digests()


@pytest.mark.parametrize(("ranks", "layout"), [(3, "walkers"), slow(2, "rungs")])
def test_on_several_ranks(alone, ranks, layout):
    words = ["mpirun", "-n", str(ranks), sys.executable, method_jobs.__file__, layout]
    with started(words, env={"PYTHONPATH": str(Path(__file__).parents[1])}) as process:
        printed = finish(process, 0)
    assert [printed.count(digest) for digest in alone] == [ranks] * len(alone)


@pytest.mark.parametrize("name", JOBS)
def test_stopped_in_every_phase_and_resumed(alone, name, output):
    whole = keywords(name)
    for share in (0.1, 0.25, 0.45, 0.65, 0.85, 1):
        budget = int(share * whole["max_evaluations"])
        result = ptmpi.sample(MODEL, output=output, **whole | {"max_evaluations": budget})
    assert result.record.outcome.phase == "sampling"
    assert fingerprint(result) == alone[list(JOBS).index(name)]
