"""The reading commands on real runs, against exact answers."""

import json
import subprocess
import sys

import numpy as np
import pytest

import ptmpi
from ptmpi.cli.main import main


def log_likelihood(x):
    """Unit-normalised peaks at -5 and 5, with weights 0.75 and 0.25."""
    peaks = np.log([0.75, 0.25]) - (x - [-5, 5]) ** 2 / (2 * 0.3**2)
    return np.logaddexp(*peaks.T) - np.log(0.3 * np.sqrt(2 * np.pi))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same likelihood under priors 20 and 80 wide, so the Bayes factor is 4."""
    folder = tmp_path_factory.mktemp("runs")
    for name, half in (("narrow", 10), ("wide", 40)):
        model = ptmpi.Model(log_likelihood, {"a/b <θ>": (-half, half)}, vectorized=True)
        ptmpi.sample(model, output=folder / name, seed=1, progress=False)
    return folder


def command(capsys, *words):
    assert main([str(word) for word in words]) == 0
    return capsys.readouterr().out


def test_summary_gives_the_modes(runs, capsys):
    assert command(capsys, "summary", runs / "narrow").startswith("Converged")
    data = json.loads(command(capsys, "summary", runs / "narrow", "--json"))
    for mode, weight, centre in zip(data["modes"], (0.75, 0.25), (-5, 5), strict=True):
        assert mode["weight"] == pytest.approx(weight, abs=4 * mode["weight_error"])
        own = mode["intervals"]["a/b <θ>"]
        assert (own["low"], own["high"]) == pytest.approx((centre - 0.3, centre + 0.3), abs=0.08)


def test_compare_gives_the_bayes_factor(runs, capsys):
    data = json.loads(command(capsys, "compare", runs / "wide", runs / "narrow", "--json"))
    other = data["runs"][1]
    assert other["name"] == str(runs / "wide")
    error = other["log_bayes_factor_error"]
    assert other["log_bayes_factor"] == pytest.approx(-np.log(4), abs=4 * error)


def test_writing_into_a_run_s_folder_leaves_the_run_as_it_was(runs, capsys):
    folder = runs / "wide"
    before = {path: path.read_bytes() for path in folder.iterdir()}
    command(capsys, "report", folder)
    for suffix in ("nc", "csv", "txt", "tex"):
        command(capsys, "export", folder, folder / f"out.{suffix}")
    assert main(["export", str(folder), str(next(folder.glob("*.h5")))]) == 2
    assert all(path.read_bytes() == content for path, content in before.items())
    assert "a/b &lt;θ&gt;" in (folder / "report.html").read_text(encoding="utf-8")
    exported = np.loadtxt(folder / "out.txt")[:, 2:]
    np.testing.assert_array_equal(exported, ptmpi.load(folder).samples)


def test_a_search_is_not_passed_off_as_a_posterior(tmp_path, capsys):
    model = ptmpi.Model(log_likelihood, {"x": (-10, 10)}, vectorized=True)
    fit = ptmpi.find_best_fit(model, output=tmp_path, seed=1, progress=False)
    text = command(capsys, "summary", tmp_path)
    assert text.startswith("Search finished")
    assert f"{fit.point[0]:.10g}" in text
    assert "median" not in text
    page = tmp_path / "search.html"
    assert command(capsys, "report", tmp_path, "-o", page) == f"Wrote {page}\n"


def test_a_summary_loads_no_heavy_package(runs):
    script = (
        "import sys, ptmpi; ptmpi.load(sys.argv[1]).summary();"
        "print(sorted({'scipy', 'matplotlib', 'xarray', 'mpi4py'} & set(sys.modules)))"
    )
    words = [sys.executable, "-c", script, str(runs / "narrow")]
    assert subprocess.check_output(words, text=True, timeout=60).strip() == "[]"
