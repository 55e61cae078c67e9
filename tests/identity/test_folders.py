"""Commands on folders that were copied, moved, damaged or badly named."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ptmpi
from ptmpi.cli.main import main

MODEL = """
import numpy as np, ptmpi
def model(data="data.txt", spike="0", start="0"):
    centre = float(open(data).read())
    def function(points):
        return -0.5 * (points[:, 0] - centre) ** 2 + float(spike) * (points[:, 0] == 0.123)
    return ptmpi.Model(function, {"x": (-9, 9)}, True, guess=[float(start)])
"""
SHORT = ["--max-evaluations", "1500", "--seed", "1"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "model.py").write_text(MODEL)
    (tmp_path / "a" / "data.txt").write_text("1")
    monkeypatch.chdir(tmp_path / "a")
    assert main(["run", "model.py", "spike=0", "start=0", "-o", "runs/fit", *SHORT]) == 3
    return tmp_path / "a"


@pytest.mark.parametrize(
    ("place", "run"), [("b", "runs/fit"), ("b/runs", "fit"), (".", "b/runs/fit")]
)
def test_a_copied_project_uses_its_own_data(project, monkeypatch, capsys, place, run):
    copy = shutil.copytree(project, project.with_name("b"))
    (copy / "data.txt").write_text("2")
    monkeypatch.chdir(project.parent / place)
    assert main(["resume", run]) == 2
    said = capsys.readouterr().err
    assert f"loading model.py spike=0 start=0 in {copy}" in said
    assert "changed since" in said
    (copy / "data.txt").write_text("1")
    (project / "data.txt").write_text("2")
    assert main(["resume", run]) == 3


def test_a_run_outside_the_copy_says_whose_data_it_uses(project, monkeypatch, capsys):
    copy = shutil.copytree(project, project.with_name("b"))
    (copy / "data.txt").write_text("2")
    monkeypatch.chdir(copy)
    assert main(["resume", str(project / "runs" / "fit")]) == 3
    assert f" in {project}\n" in capsys.readouterr().err


def test_a_run_that_moved_alone_keeps_its_project(project, monkeypatch):
    shutil.move(project / "runs", project.with_name("runs"))
    monkeypatch.chdir(project.parent)
    assert main(["resume", "runs/fit"]) == 3


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["spike=30", "start=0"], 2),  # which no probe can see
        (["--spike=30"], 2),
        (["start=0", "spike=0.0"], 3),
        (["spike=0", "start=1"], 3),
        (["spike=0", "data=./data.txt"], 3),
    ],
)
def test_another_value_of_an_argument(project, capsys, words, status):
    assert main(["run", "model.py", *words, "-o", "runs/fit", *SHORT]) == status
    assert ("was spike=0, and is now spike=30" in capsys.readouterr().err) == (status == 2)


@pytest.mark.parametrize("name", ["x" * 300, "new/" + "x" * 300, "x/" * 3000, "a\0b"])
def test_a_name_that_no_folder_can_have(project, name):
    model = ptmpi.Model(lambda x: 0.0, {"x": (0, 1)})
    with pytest.raises(ptmpi.InputError, match=r"too long|null"):
        ptmpi.sample(model, output=name)
    with pytest.raises(ptmpi.InputError):
        ptmpi.load(name)
    assert main(["resume", name]) == main(["summary", name]) == 2


def test_a_lost_draws_file_is_made_up_for(output, capsys, monkeypatch):
    monkeypatch.setattr("ptmpi.run.checkpointer.UNSAVED_BYTES", 0)  # a file for each round
    model = ptmpi.Model(
        lambda points: -0.5 * (points**2).sum(1), dict.fromkeys("ab", (-9, 9)), True
    )
    job = {"output": output, "seed": 1, "ess": 10_000}
    whole = ptmpi.sample(model, **job)
    rounds = {draws.round: draws for draws in whole.record.read_draws()}
    count, files = len(whole.samples), sorted(Path(output).glob("draws-*.h5"))
    for path in files[len(files) // 4 : -1]:
        path.unlink()
    with pytest.warns(UserWarning, match="only those draws are lost"):
        left = ptmpi.load(output)
    assert left.evaluations == whole.evaluations
    assert all(np.array_equal(d.points, rounds[d.round].points) for d in left.record.read_draws())
    assert left.ess / whole.ess == pytest.approx(len(left.samples) / count, rel=0.05)
    assert not left.converged

    again = ptmpi.sample(model, **job)
    assert "only those draws are lost" in capsys.readouterr().err
    assert again.converged
    assert again.ess >= job["ess"]
    assert again.ess <= len(again.samples)  # so the lost draws count for nothing
    assert again.evaluations < 2 * whole.evaluations
    assert np.array_equal(ptmpi.load(output).samples, again.samples)
