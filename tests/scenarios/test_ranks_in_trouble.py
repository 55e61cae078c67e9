"""Real jobs under mpirun, with faults on single ranks."""

import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import two_peaks
from jobs import JOB, JOB_FLAGS, MODEL, command, fingerprint, finish, ptmpi, slow, started, wait_for

import ptmpi as package
from ptmpi.store.snapshot import state_numbers


def resumed(output):
    return fingerprint(package.sample(two_peaks.model(), output=output, **JOB))


@pytest.mark.parametrize(("rank", "layout"), [slow(0, "walkers"), (1, "rungs")])
def test_the_likelihood_raises_on_one_rank(output, unbroken, half_done, rank, layout):
    words = ["run", MODEL, "fault=raise", f"rank={rank}", "after=500", *JOB_FLAGS]
    text = ptmpi(*words, "--layout", layout, "--output", output, ranks=3, status=1)
    assert text.count("Traceback") == 1
    assert re.search(r"on fire.*x ?= ?-?\d.*y ?= ?-?\d", text)
    assert package.load(output).status == "failed"
    assert package.load(output).evaluations >= half_done
    assert resumed(output) == unbroken


def test_a_script_prints_one_traceback_too(tmp_path):
    script = "import ptmpi, two_peaks; ptmpi.sample(two_peaks.model('exit', 1, 1000), seed=1)"
    with started([*command(ranks=3)[:-2], "-c", script], cwd=MODEL.parent) as process:
        text = finish(process, 1)
    assert text.count("ptmpi.errors.ModelError") == 1


def test_a_signal_to_the_launcher_saves(output, unbroken):
    words = ["run", MODEL, "delay=0.001", "-o", output, "--checkpoint-every", "0", *JOB_FLAGS]
    with started(command(*words, ranks=2)) as process:
        wait_for(lambda: len(list(output.glob("state-*.h5"))) > 3, process)
        process.send_signal(signal.SIGUSR1)
        text = finish(process, 75)
    assert "ptmpi resume" in text
    assert resumed(output) == unbroken


def test_a_signal_to_one_rank_stops_all(output):
    ptmpi("run", MODEL, "fault=SIGTERM", "rank=1", "-o", output, *JOB_FLAGS, ranks=2, status=75)
    assert package.load(output).status == "stopped"


def test_more_ranks_than_work(output):
    words = ["--walkers", "4", "--layout", "walkers", "--max-evaluations", "2000", "--seed", "1"]
    text = ptmpi("run", MODEL, "-o", output, *words, ranks=5, status=3)
    assert re.search("only 4 of the 5 ranks have work.*raise walkers", text)


def test_bad_input_is_named_once(output):
    for words in (["missing.py"], [MODEL, "--walkers", "many"]):
        text = ptmpi("run", *words, "-o", output, ranks=3, status=2)
        assert text.count("ptmpi: ") == 1
    assert not output.exists()


def test_a_launcher_that_does_not_match_the_library_is_refused(output):
    text = ptmpi("run", MODEL, "-o", output, env={"SLURM_STEP_NUM_TASKS": "4"}, status=2)
    assert "started 4 processes" in text
    assert not output.exists()


THREADS = """
import sys, numpy, ptmpi, threadpoolctl, two_peaks
seen = set()
def likelihood(point):
    if len(seen) < 9:
        seen.add((len(seen), max(each["num_threads"] for each in threadpoolctl.threadpool_info())))
    return two_peaks.log_likelihood(point)
threadpoolctl.threadpool_limits(2)  # as on a machine with several cores
ptmpi.sample(ptmpi.Model(likelihood, two_peaks.PRIORS), max_evaluations=3000)
sys.exit({threads for _, threads in seen} != {int(sys.argv[1])})
"""


@pytest.mark.parametrize(("asked", "expected"), [("", 1), ("2", 2)])
def test_blas_gets_one_thread_a_rank_unless_asked(asked, expected):
    words = [*command(ranks=2)[:-2], "-c", THREADS, str(expected)]
    env = {"OMP_NUM_THREADS": asked, "OPENBLAS_NUM_THREADS": ""}
    with started(words, env, cwd=MODEL.parent) as process:
        finish(process, 0)


FAILS_WHILE_THE_OTHER_HANGS = """
import pathlib, sys, time, ptmpi, two_peaks
rank, others = int(sys.argv[1]), sys.argv[2]
def likelihood(point):
    time.sleep(0.005)
    if pathlib.Path("a run/state-000001.h5").exists():  # both ranks are sampling by now
        if two_peaks.RANK == rank:
            time.sleep(1)
        two_peaks.misbehave("raise" if two_peaks.RANK == rank else others)
    return 0.0
model = ptmpi.Model(likelihood, two_peaks.PRIORS)
"""


def fail_during_a_long_call(output, rank, others):
    (output.parent / "model.py").write_text(FAILS_WHILE_THE_OTHER_HANGS)
    shutil.copy(MODEL, output.parent)
    words = ["run", "model.py", rank, others, "-o", output, "--checkpoint-every=0"]
    return ptmpi(*words, cwd=output.parent, ranks=2, status=1)


def signal_during_a_hang(output, rank, fault):
    words = ["run", MODEL, f"fault={fault}", f"rank={rank}", "-o", output, *JOB_FLAGS]
    named = re.compile(rf"waiting for rank {rank}:|rank {rank} on .* inside the model")
    log = output.with_name("log")
    with log.open("w") as stream, started(command(*words, ranks=2), stderr=stream) as job:
        wait_for(lambda: named.search(log.read_text()), job)
        if rank:  # rank 0 saves while it waits
            wait_for(lambda: max(state_numbers(output)) and package.load(output).evaluations, job)
        job.send_signal(signal.SIGUSR1)
        finish(job, 75)


def in_the_background(scenario, *cases):
    names = [f"{rank}-{fault}" for rank, fault in cases]
    return pytest.mark.parametrize("case", [(scenario, *case) for case in cases], ids=names)


@pytest.fixture(scope="module", autouse=True)
def background(request, tmp_path_factory):
    """These jobs mostly wait for a rank to count as late, so they run beside the tests above."""
    chosen = [
        item.callspec.params["case"]
        for item in request.session.items
        if item.path == request.path and "case" in item.fixturenames
    ]
    with ThreadPoolExecutor(len(chosen) or 1) as pool:
        jobs = {}
        for scenario, rank, fault in chosen:
            output = tmp_path_factory.mktemp("job") / "a run"
            jobs[scenario, rank, fault] = output, pool.submit(scenario, output, rank, fault)
        yield jobs


@in_the_background(fail_during_a_long_call, (1, "hang"), (0, "hang-in-c"))
def test_a_failure_ends_ranks_that_are_inside_a_long_call(background, case):
    output, job = background[case]
    assert job.result().count("Traceback") == 1
    assert ("by force" in job.result()) == ("hang-in-c" in case)
    assert package.load(output).status == "failed"


@in_the_background(signal_during_a_hang, (0, "hang"), (1, "hang"), (1, "hang-in-c"))
def test_a_call_that_never_returns_is_named_and_a_signal_still_saves(background, unbroken, case):
    output, job = background[case]
    job.result()
    assert resumed(output) == unbroken
