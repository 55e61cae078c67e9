"""Runs that another version stored: they open, and continue to the right answer."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from stored_runs import LEFT_WEIGHT, LOG_EVIDENCE, RUNS, SMALL, model, run

import ptmpi
from ptmpi.cli.resuming import stored_keywords
from ptmpi.identity import source
from ptmpi.settings import Settings
from ptmpi.store import format_1
from ptmpi.store.reading import read_snapshot

# As 0.1.0 read them: the phase, the evaluations, and the number and the sum of the draws.
STORED = {
    "unstarted": ("anneal", 0, 0, 0),
    "first-batch": ("anneal", 512, 0, 0),
    "anneal": ("anneal", 881, 0, 0),
    "warm-up": ("warm-up", 1649, 0, 0),
    "sampling": ("sampling", 8770, 4096, 745.8165673390616),
    "finished": ("sampling", 10_962, 6144, 1354.795794571042),
    "boosted": ("warm-up", 4403, 2048, 594.8273833038045),
    "boosted-finished": ("sampling", 65_902, 6144, 1290.4551020271465),
    "search": ("anneal", 881, 0, 0),
    "search-finished": ("warm-up", 4391, 0, 0),
}
FINISHED = [name for name in RUNS if name.endswith("finished")]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(Path(__file__).parent / "format_1.tar.xz", folder)
    return folder


@pytest.fixture
def stored(originals, tmp_path):
    return lambda name: shutil.copytree(originals / name, tmp_path / name)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.h5")}


def assert_right(result):
    assert result.converged, result.summary()
    error = np.sqrt(LEFT_WEIGHT * (1 - LEFT_WEIGHT) / min(result.ess, 2000))
    assert (result.samples < -1).mean() == pytest.approx(LEFT_WEIGHT, abs=4.5 * error)
    assert abs(result.log_evidence - LOG_EVIDENCE) < min(4.5 * result.log_evidence_error, 0.15)


@pytest.mark.parametrize("name", RUNS)
def test_format_1_opens_whole(originals, name):
    result = ptmpi.load(originals / name)
    found = result.record.outcome.phase, result.evaluations, len(result.samples)
    assert (*found, pytest.approx(result.samples.sum(), rel=1e-12)) == STORED[name]
    assert result.converged == (name in FINISHED)
    assert result.summary()


@pytest.mark.parametrize("name", [name for name in RUNS if name not in FINISHED])
def test_format_1_continues(stored, name, capsys):
    result = run(name, model(), stored(name), max_time=None)
    assert "since the last save: continuing from" in capsys.readouterr().err
    assert result.evaluations > STORED[name][1]
    if name == "search":
        assert result.finished
        assert result.point == pytest.approx([2], abs=1e-3)
    else:
        assert_right(result)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_is_reported_as_stored(stored, name, capsys):
    before = contents(folder := stored(name))
    for guess in (None, [2.1], [-9.0]):  # each may be the one that it was started with
        assert run(name, model(guess=guess), folder).evaluations == STORED[name][1]
        said = capsys.readouterr().err
        assert said.count("by an earlier version's checks") == (name != "search-finished")
    assert contents(folder) == before


def test_the_ess_that_is_advised_has_a_format_1_run_checked_again(stored, capsys):
    old = run("finished", model(), folder := stored("finished"))
    ess = int(re.search(r"an ess above ([\d,]+)", capsys.readouterr().err)[1].replace(",", ""))
    assert old.converged
    assert run("finished", model(), folder, ess=ess + 1).evaluations > old.evaluations
    assert run("finished", model(), folder).converged
    assert "earlier version's checks" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("first-batch", {"cut": 10}, "in place of -inf"),
        ("anneal", {"shift": 0.5}, "the log-likelihood is"),
        ("finished", {"shift": 0.1}, "the log-likelihood is"),
        ("finished", {"cut": 10}, "zero on 0% of the prior"),
        ("finished", {"scale": 2.1}, "derived parameter scaled"),
        ("search-finished", {"shift": 0.5}, "the log-likelihood is"),
    ],
)
def test_format_1_refuses_another_model(stored, name, change, words):
    before = contents(folder := stored(name))
    with pytest.raises(ptmpi.InputError, match=words):
        run(name, model(**change), folder)
    assert contents(folder) == before


@pytest.mark.parametrize("version", ["format 1", "this one"])
def test_a_guess_at_a_missed_peak_is_searched(stored, output, version):
    folder = stored("finished") if version == "format 1" else output
    assert len(run("finished", model(spike=True), folder).modes) == 2
    result = run("finished", model(spike=True, guess=[-8.0]), folder)
    assert result.converged
    assert (result.samples < -7).mean() == pytest.approx(0.5, abs=4.5 * 0.5 / np.sqrt(200))


def test_format_1_keeps_its_settings(stored):
    folder = stored("boosted")
    kept = stored_keywords(read_snapshot(folder, pytest.fail))
    assert (kept["method"], kept["walkers"], kept["seed"]) == ("dynamic-temperature", 8, 1)
    assert "target_acceptance" not in kept
    with pytest.raises(ptmpi.InputError, match="method was dynamic-temperature"):
        ptmpi.sample(model(), output=folder, **SMALL)


def test_an_interrupted_extension_still_shows_the_stored_result(stored):
    folder = stored("finished")
    old, files = ptmpi.load(folder), contents(folder)
    samples, counts = old.samples, [old.evaluations]
    for _ in range(8):
        assert run("finished", model(), folder, ess=8000, max_time=0).status == "stopped"
        shown = ptmpi.load(folder)
        assert np.array_equal(shown.samples, samples)
        assert shown.log_evidence == old.log_evidence
        counts.append(shown.evaluations)
    assert all(np.diff(counts) > 0)
    unbroken = shutil.copytree(folder, folder.with_name("copy"))
    assert run("finished", model(), folder).converged  # the first request is still met
    assert ptmpi.load(folder).converged

    new = run("finished", model(), folder, ess=8000)
    assert_right(new)
    assert new.ess >= 8000
    assert not np.isin(samples, new.samples).mean() > 0.1  # the old draws are not mixed in
    assert np.array_equal(new.samples, run("finished", model(), unbroken, ess=8000).samples)
    assert files["draws-000001.h5"] == contents(folder)["draws-000001.h5"]


def test_other_code_continues_from_the_restart(output, monkeypatch, capsys):
    first = run("finished", model(), output)
    monkeypatch.setattr(source, "source_hash", lambda package: "another")
    assert np.array_equal(run("finished", model(), output).samples, first.samples)
    assert not capsys.readouterr().err
    second = run("finished", model(), output, ess=2 * first.ess)
    assert "continuing from the stored walkers" in capsys.readouterr().err
    assert_right(second)
    assert second.record.outcome.first_kept_round > first.record.outcome.first_kept_round


def test_other_code_does_not_pass_over_a_new_guess(output, monkeypatch):
    first = run("finished", model(guess=[2.0]), output)
    monkeypatch.setattr(source, "source_hash", lambda package: "another")
    assert run("finished", model(guess=[2.0]), output).evaluations == first.evaluations
    assert run("finished", model(guess=[[2.0], [-4.0]]), output).evaluations > first.evaluations


def test_a_new_setting_and_a_new_default_strand_no_job(output, monkeypatch):
    run("finished", model(), output, max_time=0)

    @dataclass(frozen=True)
    class Later(Settings):
        swap_every: int | None = 2
        novelty: int = 7

    for module in ("request", "resuming"):
        monkeypatch.setattr(f"ptmpi.run.{module}.Settings", Later)
    assert_right(run("finished", model(), output))
    with pytest.raises(ptmpi.InputError, match="novelty was 7"):
        run("finished", model(), output, novelty=8)


def test_events_from_before_a_restart_are_kept_once(output, monkeypatch):
    def events(budget):
        result = run("finished", model(), output, ess=None, max_evaluations=budget)
        return result.record.outcome.events

    old = events(8000)
    monkeypatch.setattr("ptmpi.run.resuming.cache_key", lambda model, settings: "other code")
    continued, last = events(16_000), events(24_000)
    assert old == continued[: len(old)] != continued == last[: len(continued)]
    assert len(set(last)) == len(last)


def test_the_source_hash_follows_the_numerical_code_alone(tmp_path):
    def hash_of(files):
        package = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, text in files.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(text)
        return source.source_hash(package)

    assert all((Path(ptmpi.__file__).parent / name).is_dir() for name in source._NOT_NUMERICAL)
    first = hash_of({"engine/a.py": "LEAN = 4", "report/b.py": "1"})
    assert hash_of({"phases/deep/a.py": "LEAN = 4", "report/b.py": "2"}) == first
    assert hash_of({"engine/a.py": "LEAN = 3", "report/b.py": "1"}) != first
    assert hash_of({"engine/a.py": "LEAN = 4", "new/report/b.py": "1"}) != first


@pytest.mark.parametrize(
    ("prior", "shape"),
    [
        ("uniform(-10, 10)", "value"),
        ("loguniform(1, 10)", "log"),
        ("loguniform(1, 10) with a knee at 2", ""),
        ("symmetricloguniform(1, 10)", ""),
    ],
)
def test_format_1_tells_a_prior_s_shape_by_its_description(originals, prior, shape):
    (parameter,) = ptmpi.load(originals / "finished").record.job.parameters
    assert parameter.uniform_in == "value"
    assert format_1._with_shape(replace(parameter, prior=prior)).uniform_in == shape
