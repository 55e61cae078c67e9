"""The tables in a reflectivity file: ORSO through orsopy, refnx's XML through refnx, or text."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.errors import InputError
from ptmpi.examples.columns import Columns
from ptmpi.examples.table import NUMBER, Table, library_reader
from ptmpi.examples.text_header import COMMENT
from ptmpi.examples.text_table import MISSING, read_tables, read_text


def read_curve_tables(path: str, columns: Columns) -> tuple[list[Table], bool]:
    """The tables, and whether the format is ORSO."""
    from orsopy import fileio
    from refnx.dataset import ReflectDataset

    file = Path(path).expanduser()
    if file.suffix.lower() == ".orb":
        with file.open("rb") as binary, library_reader("ORSO"):
            return [_orso_table(each) for each in fileio.load_nexus(binary)], True
    text = read_text(path)
    if "<REFroot" in text:
        with library_reader("XML"):
            data = np.transpose(ReflectDataset(file).data)
            return [Table.of(["Qz (1/A)", "R", "dR", "dQz (FWHM)"], data)], False
    if "# ORSO reflectivity data file" not in text:
        return read_tables(text, columns), False
    lines = [line.strip() for line in text.split("\n")]
    numbers = _orso_rows(lines)
    with library_reader("ORSO"):
        datasets = fileio.load_orso(io.StringIO("\n".join(lines)))
        if len(datasets) != len(numbers):  # orsopy would join the first two
            raise InputError("each dataset needs a line '# data_set: NAME', and rows")
        return list(map(_orso_table, datasets, numbers, strict=True)), True


def _orso_rows(lines: list[str]) -> list[list[int]]:
    """The line numbers of each dataset. orsopy does not name a row that it cannot read."""
    datasets: list[list[int]] = [[]]
    for number, line in enumerate(lines, 1):
        if line.startswith("# data_set"):
            datasets.append([])
        elif line and not COMMENT.match(line):
            datasets[-1].append(number)
            words, first = line.split(), datasets[-1][0]
            plain = (NUMBER.fullmatch(w) or (MISSING.fullmatch(w) and w.isalpha()) for w in words)
            if not all(plain):
                raise InputError(f"line {number}, {line[:100]!r}, must hold only plain numbers")
            if len(words) != len(lines[first - 1].split()):
                raise InputError(f"lines {first} and {number} differ in their count of columns")
    return list(filter(None, datasets))


def _orso_table(dataset: Any, lines: Sequence[int] = ()) -> Table:
    """A Gaussian FWHM of Q stays one. Any other width becomes a standard deviation."""
    headings, factors = [], []
    for column in dataset.info.columns:
        if not hasattr(column, "error_of"):
            unit, factor = column.unit, 1.0
        elif column.value_is not in (None, "sigma", "FWHM"):
            raise InputError(f"value_is must be sigma or FWHM, not {column.value_is!r}")
        elif column.name.startswith("sQ") and column.distribution in (None, "gaussian"):
            unit, factor = column.value_is or "sigma", 1.0
        else:
            unit, factor = "sigma", column.to_sigma
        headings.append(f"{column.name} ({unit})" if unit else column.name)
        factors.append(factor)
    return Table.of(headings, dataset.data * factors, lines, name=str(dataset.info.data_set))
