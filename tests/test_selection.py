"""`select`, on models whose evidences are known."""

import re
from argparse import ArgumentTypeError
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import fingerprint, ptmpi, slow
from scipy import stats
from synthetic_records import annealing, normal_points, result_of

import ptmpi as package
from ptmpi.cli import values
from ptmpi.cli.main import main
from ptmpi.report.comparison import ranked
from ptmpi.report.optional import require
from ptmpi.selection import in_order
from ptmpi.store.selection import Selection

SOURCE = """
import numpy as np
import ptmpi

DATA = np.array([0.8, 0.25, 0.0])

def model(means="1", name=""):
    "The first few of three means are free, and the rest are zero."
    count = int(means)

    def log_likelihood(x):
        misfit = ((x - DATA[:count]) ** 2).sum(axis=1) + (DATA[count:] ** 2).sum()
        return -misfit / (2 * 0.1**2)

    return ptmpi.Model(log_likelihood, {f"m{i}": (-1, 2) for i in range(count)}, vectorized=True)
"""
exec(SOURCE, FILE := {})
means = FILE["model"]
SHORT = {"ess": None, "max_evaluations": 6000, "progress": False}


@pytest.fixture
def model_file(tmp_path):
    (tmp_path / "means.py").write_text(SOURCE)
    return tmp_path / "means.py"


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr(package.Result, "report", lambda self, path: path.write_text(""))


def test_the_probabilities_are_the_exact_ones():
    odds = np.cumprod(1 / 3 / stats.norm.pdf(0, FILE["DATA"], 0.1))
    comparison = package.select(means, [3, 1, 2], seed=1, progress=False)
    assert comparison.converged
    assert list(comparison.results) == [1, 2, 3]
    assert comparison.results[2].record.outcome.events[0].phase == "Warmup"
    for run in comparison.runs:
        # Each log evidence aims for an error of 0.015, and this is four errors of a ratio.
        assert run.probability == pytest.approx(odds[int(run.name) - 1] / odds.sum(), rel=0.08)
        assert 0 < run.probability_error < 0.02 * run.probability


def test_no_probability_is_given_while_a_value_has_no_evidence():
    comparison = ranked({0: result_of(normal_points()), 1: annealing()}, "planets")
    assert np.isnan(comparison.runs[0].probability)
    assert "planets=1 has no evidence. Not finished." in str(comparison)
    assert "0 unknown" in " ".join(str(comparison).split())
    figure = comparison.plot()
    require("matplotlib.pyplot").close(figure)
    assert figure.axes[0].get_yticklabels()[1].get_text() == "1 (no evidence)"


def test_the_errors_of_probabilities_match_a_simulation():
    logs, errors = np.array([0, -0.5, -2]), np.array([0.02, 0.05, 0.1])
    runs = [
        result_of(normal_points(1, 2, 4), log_evidence=value, log_evidence_error=error)
        for value, error in zip(logs, errors, strict=True)
    ]
    odds = np.exp(np.random.default_rng(0).normal(logs, errors, (20_000, 3)))
    spread = (odds / odds.sum(axis=1, keepdims=True)).std(axis=0)
    found = [run.probability_error for run in package.compare(runs).runs]
    assert found == pytest.approx(spread, rel=0.03)


def test_a_stopped_selection_resumes_to_the_same_bits_in_any_order(output, no_reports):
    stopped = package.select(means, [1, 2], output=output, max_time=0, **SHORT)
    assert "Not run yet: 2." in stopped.notices
    resumed = package.select(means, [1, 2], output=output, **SHORT)
    whole = package.select(means, [2, 1], seed=resumed.results[1].seed, **SHORT)
    assert not whole.converged
    assert "Do not quote" in str(whole)
    assert "value=2" in str(whole)
    for value in (1, 2):
        assert fingerprint(resumed.results[value]) == fingerprint(whole.results[value])


@pytest.mark.parametrize("ranks", [slow(1), slow(3)])
def test_the_command(model_file, output, ranks):
    words = ["select", model_file, "--over", "means=2,1", "-o", output, "--seed=1"]
    ptmpi(*words, "--max-time=0", status=75, ranks=ranks)
    text = ptmpi("resume", output, status=0, ranks=ranks)
    assert text.count("evidence against") == 1
    in_python = package.select(means, [1, 2], seed=1, progress=False)
    assert str(in_python).replace("value", "means") in text
    assert "<img" in (output / "means=2" / "report.html").read_text()


def test_text_stays_text(model_file, output, no_reports, capsys):
    names = ["../<b>$x^$", "a b"]
    words = ["select", model_file, f"--over=name={','.join(names)}", "-o", output, "--ess=none"]
    assert main([*map(str, words), "--max-evaluations=3000", "--max-time=0"]) == 75
    assert main(["summary", str(output)]) == 0
    assert "Not run yet: a b." in capsys.readouterr().out
    assert main(["resume", str(output)]) == 3
    table = capsys.readouterr().out
    assert names[0] in table
    assert main(["summary", str(output)]) == 0
    assert capsys.readouterr().out == table
    page = (output / "report.html").read_text()
    assert "<b>" not in page
    links = [unquote(link) for link in re.findall(r'href="([^#"][^"]*)"', page)]
    assert sorted(output / link for link in links) == sorted(output.glob("*/report.html"))
    assert len(links) == 2


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text() | st.integers(), min_size=2, max_size=6, unique_by=str), st.randoms())
def test_order_and_folders(given_values, random):
    assert in_order(random.sample(given_values, len(given_values))) == in_order(given_values)
    folders = {Selection("value", []).folder_name(str(value)) for value in given_values}
    assert len(folders) == len(given_values)
    assert all(Path(each).name == each and len(each.encode()) < 256 for each in folders)


def test_values_as_typed():
    key, found = values.choice("planets=10:8,-1, gp")
    assert (key, in_order(found)) == ("planets", ["-1", "8", "9", "10", "gp"])
    for text in ("planets", "planets=", "a=1,,2", "=1,2", "a=1-3", "a=1:5:2"):
        with pytest.raises(ArgumentTypeError):
            values.choice(text)


@pytest.mark.parametrize(
    ("function", "choices", "cause"),
    [
        (means, [1, 1.0], "twice"),
        (means, [1], "from 2"),
        (means, range(10**12), "to 1000"),
        (means, [[1], [2]], "dictionary"),
        (means, [0, 1], "with value=0, the model has no free parameter"),
        (means, [lambda: 1, lambda: 2], "dictionary"),
        (means, "12", "list of values"),
        (lambda p: package.Model(sum, {"x": p}), {"a": (0, 1), "b": package.Flat()}, "b has no ev"),
    ],
)
def test_bad_choices_are_refused_before_any_run(function, choices, cause, output):
    with pytest.raises(package.InputError, match=cause):
        package.select(function, choices, output=output)
    assert not output.exists()


def test_a_folder_of_other_things_is_refused(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(package.InputError, match=r"holds 'report\.html'"):
        package.select(means, [1, 2], output=tmp_path)


def test_a_refused_selection_leaves_the_stored_one(model_file, output, no_reports, capsys):
    def select(*words):
        return main(["select", str(model_file), *words, f"-o{output}", "--max-evaluations=100"])

    assert select("--over=means=2:3") == 3
    table = capsys.readouterr().out
    assert select("--over=name=a,b") == 2
    assert "holds runs over means, not name" in capsys.readouterr().err
    model_file.write_text(SOURCE.replace("0.8", "0.5"))
    assert select("--over=means=1:3") == 2
    assert not (output / "means=1").exists()
    assert "changed since" in capsys.readouterr().err
    assert main(["summary", str(output)]) == 0
    assert capsys.readouterr().out == table


def test_its_folder_is_not_mistaken_for_a_run(output, no_reports):
    package.select(means, [1, 2], output=output, **SHORT | {"max_evaluations": 100})
    with pytest.raises(package.InputError, match=r"runs of select: name one, as in .*value=1"):
        package.load(output)
