import csv
import errno
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_records import (
    AWKWARD_NAMES,
    annealing,
    normal_points,
    parameter,
    result_of,
    two_modes,
)

from ptmpi.errors import InputError, StorageError
from ptmpi.report import export
from ptmpi.report.optional import require
from ptmpi.result import Result


@pytest.fixture
def awkward():
    points = normal_points(len(AWKWARD_NAMES), 4, 100)
    columns = [parameter(name) for name in AWKWARD_NAMES]
    return result_of(points, columns, derived={"mode": points.sum(axis=-1)})


def open_getdist(root):
    return pytest.importorskip("getdist").loadMCSamples(str(root), no_cache=True)


def test_csv_holds_the_exact_draws_under_harmless_names(awkward, tmp_path):
    (path,) = awkward.export(tmp_path / "draws.csv")
    with path.open(encoding="utf-8", newline="") as file:
        head, *rows = csv.reader(file)
    names = ["'=A1" if name == "=A1" else name for name in AWKWARD_NAMES]
    assert head == [*names, "mode", "log_likelihood", "log_prior", "mode_", "walker"]
    table = np.array(rows, float)
    np.testing.assert_array_equal(table[:, : len(names)], awkward.samples)
    np.testing.assert_array_equal(table[:, head.index("log_likelihood")], awkward.log_likelihood)
    np.testing.assert_array_equal(table[:, -1], np.repeat(np.arange(4), 100))


def test_rows_that_repeat_are_all_written(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 7)
    result = result_of(normal_points(2, 4, 20).repeat(3, axis=1))
    (path,) = result.export(tmp_path / "draws.CSV")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(table[:, :2], result.samples)


def test_arviz_opens_the_netcdf_file(awkward, tmp_path):
    arviz = require("arviz")
    (path,) = awkward.export(tmp_path / "draws.nc")
    for data in (arviz.from_netcdf(str(path)), awkward.to_arviz()):
        assert len(arviz.summary(data)) == len(AWKWARD_NAMES) + 1
        for column, name in enumerate(AWKWARD_NAMES):
            values = data.posterior[{"a/b": "a_b", "chain": "chain_"}.get(name, name)]
            assert (values.dims, values.attrs["long_name"]) == (("chain", "draw"), name)
            np.testing.assert_array_equal(values, awkward.chains[..., column])
        np.testing.assert_array_equal(np.ravel(data.sample_stats["lp"]), awkward.log_likelihood - 1)
        assert data.posterior.attrs["log_evidence"] == awkward.log_evidence


def test_getdist_opens_the_text_files_and_can_set_their_labels(awkward, tmp_path):
    awkward.export(tmp_path / "run.v2.txt")
    samples = open_getdist(tmp_path / "run.v2")
    np.testing.assert_array_equal(samples.samples[:, :-1], awkward.samples)
    np.testing.assert_array_equal(samples.loglikes, 1 - awkward.log_likelihood)
    found = samples.getParamNames()
    assert found.list() == [name.replace(" ", "_").replace("*", "_") for name in AWKWARD_NAMES] + [
        "mode"
    ]
    assert found.getDerivedNames() == ["mode"]
    parser = require("matplotlib.mathtext").MathTextParser("path")
    assert all(parser.parse(each.latexLabel()).width > 0 for each in found.names)


def test_getdist_gets_the_bounds(tmp_path):
    two_modes().export(tmp_path / "run.txt")
    ranges = open_getdist(tmp_path / "run").ranges
    assert (ranges.getLower("period"), ranges.getUpper("period")) == (1, 100)
    assert ranges.periodic == {"phase"}


def test_getdist_gets_no_bound_that_the_draws_cross(tmp_path):
    record = two_modes().record
    period, *others = record.job.parameters
    job = replace(record.job, parameters=(replace(period, low=99.0), *others))
    Result(replace(record, job=job), None).export(tmp_path / "run.txt")
    assert (tmp_path / "run.ranges").read_text().startswith("period N 100.0\n")


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.text("a_/ ", max_size=3), max_size=8, unique=True))
def test_mended_names_differ_and_good_ones_are_untouched(names):
    mended = export.allowed_names(names, "/", ["a"])
    assert len({"a", *mended}) == len(names) + 1
    assert not any("/" in name for name in mended)
    good = [name for name in names if name and "/" not in name and name not in ("a", "a_", "a__")]
    assert [mended[names.index(name)] for name in good] == good


def test_latex_has_a_column_for_each_mode_and_admits_doubt(tmp_path):
    (path,) = two_modes(status="unconverged").export(tmp_path / "table.tex")
    text = path.read_text()
    assert r"Weight & $0.693 \pm 0.010$ & $0.307 \pm 0.010$" in text
    assert r"{period (d)} & ${5.00000}^{+0.00103}_{-0.00097}$ & ${2.99999}" in text
    assert "Not converged" in text


@pytest.fixture
def table(tmp_path):
    columns = [parameter(name) for name in [*AWKWARD_NAMES, "[Fe/H]", r"\input{x}"]]
    columns.append(parameter("rho", label=r"$\rho_1$ of 50%", unit="Å⁻²"))
    result = result_of(1e-9 * normal_points(len(columns)), columns)
    return result.export(tmp_path / "table.tex")[0]


def test_latex_keeps_names_as_text_and_labels_as_mathematics(table):
    text = table.read_text(encoding="utf-8")
    assert r"{\textless{}b\textgreater{}} &" in text
    assert r"{$\theta$\_1} &" in text
    assert r"{\textbackslash{}input\{x\}} &" in text
    assert r"{$\rho_1$ of 50\% (Å" in text
    assert r"\times10^{-9}" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_table_compiles(table):
    source = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    (table.parent / "paper.tex").write_text(source)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=table.parent, capture_output=True, timeout=60)
    assert run.returncode == 0, run.stdout[-1000:]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("draws.h5", "end it with"),
        ("missing/draws.csv", "no folder"),
        ("folder.csv", "is a folder"),
        ("data.txt", "input of this run"),
        ("noise.csv", "input of this run"),
        ("x" * 300 + ".csv", "too long"),
    ],
)
def test_a_bad_target_is_refused_and_nothing_changes(tmp_path, name, cause):
    (tmp_path / "folder.csv").mkdir()
    for each in ("data.txt", "noise.csv"):
        (tmp_path / each).write_text("measured")
    result = two_modes(command=("model.py", "data.txt", "noise=noise.csv"), directory=str(tmp_path))
    with pytest.raises(InputError, match=cause):
        result.export(tmp_path / name)
    assert [each.read_text() for each in tmp_path.iterdir() if each.is_file()] == ["measured"] * 2


def test_a_full_disk_leaves_the_earlier_export(tmp_path, monkeypatch):
    (path,) = two_modes().export(tmp_path / "draws.csv")
    before = path.read_bytes()

    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(export, "write_rows", fill_up)
    with pytest.raises(StorageError, match="No space left"):
        two_modes().export(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_run_without_draws_is_not_exported(tmp_path):
    with pytest.raises(InputError, match=r"no draws.*SMC had not reached"):
        annealing().export(tmp_path / "draws.csv")


@pytest.mark.parametrize(
    ("package", "extra", "use"),
    [
        ("xarray", "arviz", lambda result, _: result.to_arviz()),
        ("h5netcdf", "arviz", lambda result, folder: result.export(folder / "draws.nc")),
        (
            "matplotlib.pyplot",
            "report",
            lambda result, folder: result.report(folder / "report.html"),
        ),
        ("matplotlib.pyplot", "report", lambda result, _: result.plot_trace()),
    ],
)
def test_a_missing_package_is_named(monkeypatch, tmp_path, package, extra, use):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"{package} is not installed.*ptmpi\[{extra}\]"):
        use(two_modes(), tmp_path)
