"""The draws in other programs' formats."""

import csv
import re
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.report.document import printable
from ptmpi.report.files import Content, write_files
from ptmpi.report.latex import getdist_label, interval_table
from ptmpi.report.optional import require
from ptmpi.report.verdict import headline, verdict

ROWS_AT_ONCE = 4096


def export(result: Posterior, path: str | PathLike[str]) -> list[Path]:
    """Write .nc (ArviZ), .csv, .txt (GetDist) or .tex, and return the files written."""
    path = Path(path).expanduser()
    if (suffix := path.suffix.lower()) not in (".nc", ".csv", ".txt", ".tex"):
        raise InputError(f"Cannot tell the format of {path}: end it with .nc, .csv, .txt or .tex")
    require_draws(result)
    contents: dict[Path, Content]
    if suffix == ".nc":
        require("h5netcdf")
        contents = {path: partial(data_tree(result).to_netcdf, engine="h5netcdf")}
    elif suffix == ".csv":
        contents = {path: partial(write_csv, result)}
    elif suffix == ".txt":
        contents = getdist_files(result, path)
    else:
        contents = {path: interval_table(result)}
    return write_files(result.record.job, contents)


def require_draws(result: Posterior) -> None:
    if not any(draws.mode.size for draws in result.record.read_draws()):
        raise InputError(f"There are no draws to export. {verdict(result)}")


def value_columns(result: Posterior) -> list[Floats]:
    return [*result.samples.T, *result.derived.values()]


def allowed_names(names: Iterable[str], forbidden: str, taken: Iterable[str] = ()) -> list[str]:
    """Names with `_` for each match of `forbidden`, and more of them until all differ.

    A name that needs no change keeps its spelling, whatever comes before it.
    """
    names = list(names)
    cleaned = [re.sub(forbidden, "_", printable(name)) or "_" for name in names]
    used = set(taken)
    for index in sorted(range(len(names)), key=lambda index: cleaned[index] != names[index]):
        while cleaned[index] in used:
            cleaned[index] += "_"
        used.add(cleaned[index])
    return cleaned


def write_rows(columns: list[Any], delimiter: str, path: Path) -> None:
    """Append the columns with 17 digits, which read back as the same floats."""
    row = delimiter.join(["%.17g"] * len(columns)) + "\n"
    with path.open("a", encoding="ascii") as file:
        for start in range(0, len(columns[0]), ROWS_AT_ONCE):
            block = np.column_stack([column[start : start + ROWS_AT_ONCE] for column in columns])
            # Digits take nearly all the time, and each rejected move repeats a row.
            is_new = np.concatenate([[True], (block[1:] != block[:-1]).any(axis=1)])
            lines = (row * int(is_new.sum()) % tuple(block[is_new].ravel().tolist())).splitlines(
                True
            )
            file.write("".join([lines[number - 1] for number in is_new.cumsum().tolist()]))


def write_csv(result: Posterior, path: Path) -> None:
    walkers, length, _ = result.chains.shape
    extras = {
        "log_likelihood": result.log_likelihood,
        "log_prior": result.log_prior,
        "mode": result.mode_numbers,
        "walker": np.repeat(np.arange(walkers), length),
    }
    # A spreadsheet would run a cell that starts with one of these as a formula.
    names = [re.sub(r"^(?=\s*[=+\-@])", "'", each.name) for each in result.columns]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(allowed_names([*names, *extras], "\0"))
    write_rows([*value_columns(result), *extras.values()], ",", path)


def getdist_files(result: Posterior, path: Path) -> dict[Path, Content]:
    names = allowed_names((each.name for each in result.columns), r"[\s*?]")
    labels, ranges = "", ""
    for name, each, values in zip(names, result.columns, value_columns(result), strict=True):
        derived = each in result.record.job.derived
        labels += f"{name}{'*' if derived else ''}\t{getdist_label(each)}\n"
        # GetDist would cut off any draws outside a stored range.
        low = -np.inf if (values < each.low).any() else each.low
        high = np.inf if (values > each.high).any() else each.high
        ends = (repr(float(end)) if np.isfinite(end) else "N" for end in (low, high))
        ranges += f"{name} {' '.join(ends)}{' periodic' if each.periodic else ''}\n"
    minus_log_posterior = -(result.log_likelihood + result.log_prior)
    columns = [np.ones(len(result.samples)), minus_log_posterior, *value_columns(result)]
    return {
        path: partial(write_rows, columns, " "),
        path.with_suffix(".paramnames"): labels,
        path.with_suffix(".ranges"): ranges,
    }


def data_tree(result: Posterior) -> Any:
    """The draws as an `xarray.DataTree` with ArviZ's groups."""
    xarray = require("xarray")
    shape = result.chains.shape[:2]
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}

    def variable(values: Any, **attributes: str) -> Any:
        return (tuple(coords), values.reshape(shape), attributes)

    # In HDF5 a slash separates groups, and a lone dot is the group itself.
    names = allowed_names((each.name for each in result.columns), r"/|^\.$", coords)
    posterior = {
        name: variable(values, long_name=each.name, units=each.unit)
        for name, each, values in zip(names, result.columns, value_columns(result), strict=True)
    }
    statistics = {
        "lp": variable(result.log_likelihood + result.log_prior),
        # ArviZ would take the name log_likelihood to mean one term for each observation.
        "total_log_likelihood": variable(result.log_likelihood),
        "mode": variable(result.mode_numbers),
    }
    about = {
        "inference_library": "ptmpi",
        "verdict": headline(result),
        "seed": str(result.seed),
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
    }
    about = {key: value for key, value in about.items() if value is not None}
    groups = {"posterior": posterior, "sample_stats": statistics}
    return xarray.DataTree.from_dict(
        {group: xarray.Dataset(content, coords, about) for group, content in groups.items()}
    )


def to_arviz(result: Posterior) -> Any:
    """The draws as the `DataTree` that ArviZ reads."""
    require_draws(result)
    return data_tree(result)
