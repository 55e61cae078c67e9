"""Read a reflectivity curve, and refuse one whose meaning would be a guess."""

import re
from collections.abc import Mapping

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.columns import ERROR, SIGMA, Columns, is_bare
from ptmpi.examples.curve_formats import read_curve_tables
from ptmpi.examples.table import Table, choose_datasets, reading

WIDTHS = {"fwhm": 1.0, "sigma": float(np.sqrt(8 * np.log(2)))}  # factors to a FWHM
PERCENT = re.compile(r"((?=.*[1-9])\d*\.?\d+)%")
_Q = "(qz?|x|momentumtransfer)"
_R = "(r|rqz?|ref|refl|reflectivity|reflectance|i|intensity|y|countsper.*)(up|down|[ud]{2})?"
_WIDTH = "(fwhm|1?sigma|sd)?"
_PER = r"(1 ?/ ?|inv(erse)?[ _.]*|per[ _])({0})|({0})[ ${{^*(]*-1[}}$]*|(?<=[(\[_])({0})(?=[)\]]|$)"
COLUMNS = Columns(
    {
        "q": _Q,
        "r": _R,
        "dr": f"({ERROR}{_R}|{_R}{ERROR}|(?![sd]$){ERROR}){_WIDTH}",
        "dq": f"({ERROR}{_Q}q?|{_Q}{ERROR}|{_Q}?(res|resolution|fwhm)){_WIDTH}",
        "spin": "spin|spinstate|pol|polari[sz]ation|state|crosssection|contrast|dataset",
    },
    {"1/angstrom": (1.0, _PER.format("(angstroms?|ang|aa?|å)")), "1/nm": (0.1, _PER.format("nm"))},
)
# In 1/Å. Reflectivity is lost in the background below it, so a larger Q is probably in 1/nm.
MOST_Q = 1.0
# No measurement has errors this many times its signal, but columns in another order do.
MOST_RELATIVE_ERROR = 5.0
MOST_RELATIVE_WIDTH = 1.0
# Overlapping angles repeat a few values of Q. Above this share, the curve itself is repeated.
MOST_REPEATS = 1 / 3


def read_curve(
    path: str, columns: Mapping[str, str], unit: str, resolution: str, dataset: str
) -> tuple[Floats, str]:
    """Q in 1/Å, R, dR and the FWHM of Q, shape (4, m); and a summary of what was read."""
    if not (resolution.lower() in ("", *WIDTHS) or PERCENT.fullmatch(resolution)):
        raise InputError(f"resolution must be fwhm, sigma or such as 5%, not {resolution!r}")
    with reading(path):
        tables, is_orso = read_curve_tables(path, COLUMNS)
        if PERCENT.fullmatch(resolution):
            columns = {**columns, "dq": "none"}
        elif is_orso:
            resolution = ""
        tables = [part for table in tables for part in _datasets(table, columns)]
        chosen = choose_datasets(tables, dataset)
        parts = [_interpret(table, columns, unit, resolution) for table in chosen]
    summary = []
    for table, (values, lines) in zip(chosen, parts, strict=True):
        empty = len(table.rows) - values.shape[1]
        name = f", dataset {table.name} of {len(tables)}" * (len(tables) > 1)
        left_out = f", and {empty} with no counts left out" * bool(empty)
        summary += [f"{path}{name}: {values.shape[1]} rows{left_out}", *lines]
    return np.hstack([values for values, _ in parts]), "\n".join(summary)


def _datasets(table: Table, wanted: Mapping[str, str]) -> list[Table]:
    """Part the curves under one header: by a column of labels, or where Q starts again."""
    chosen = COLUMNS.choose(table, wanted)
    q = table.numbers(chosen["q"])
    steps = np.sign(np.diff(q))
    restarts = (steps * steps.sum() < 0) & (np.diff(table.lines) > 1)
    if "spin" in chosen:
        labels = np.array(table.words(chosen["spin"]))
    elif not restarts.any() and len(set(q)) < (1 - MOST_REPEATS) * len(q):
        labels = np.array([np.sum(q[: row + 1] == value) for row, value in enumerate(q)])
    else:
        labels = np.cumsum(np.r_[1, restarts])
    names = np.unique(labels)
    return [table.take(labels == name, str(name)) for name in names] if names[1:].size else [table]


def _interpret(
    table: Table, wanted: Mapping[str, str], unit: str, resolution: str
) -> tuple[Floats, list[str]]:
    chosen = COLUMNS.choose(table, wanted)
    in_order = list(map(chosen.get, COLUMNS.required)) == [0, 1, 2] and not wanted.get("dq")
    if is_bare(table) and in_order and len(table.headings) > 3:
        chosen["dq"] = 3
    table = table.take((table.numbers(chosen["r"]) != 0) | (table.numbers(chosen["dr"]) != 0))
    if not len(table.rows):
        raise InputError("no row has counts: R and dR are all zero")
    q, r = table.positive(chosen["q"], "Q"), table.numbers(chosen["r"])
    dr = table.positive(chosen["dr"], "dR")
    for heading in (table.headings[chosen[role]] for role in ("r", "dr")):
        if re.search(r"%|log|\bln\b|rel|/ ?r|fwhm|[*^]", heading.lower()):
            raise InputError(f"column {heading!r} must hold plain R or its standard deviation")
    doubt = f"Q = {q.max():g} is too large for 1/Å" * bool(q.max() > MOST_Q)
    heading = table.headings[chosen["dq"]].lower() if "dq" in chosen else "%"
    relative = re.search(r"%|/ ?q", heading)
    scaled = [chosen["q"]] if relative else [chosen["q"], chosen["dq"]]
    factors = COLUMNS.factors(table, scaled, unit, doubt)
    q *= factors[0]
    if percent := PERCENT.fullmatch(resolution):
        dq, line = q * float(percent[1]) / 100, f"  dQ: {resolution} of Q, as a FWHM"
    elif "dq" in chosen:
        kind = resolution.lower() or _stated_width(table, heading)
        dq = table.positive(chosen["dq"], "dQ")
        dq *= q / (100 if "%" in heading else 1) if relative else factors[1]
        dq *= WIDTHS[kind]
        line = table.describe(chosen["dq"], "dQ", dq, f"1/Å as a FWHM (read as {kind})")
    else:
        raise InputError("no column holds dQ: give its FWHM, as in resolution=5%, or dq=NAME")
    if np.median(dq / q) > MOST_RELATIVE_WIDTH or dr.max() > MOST_RELATIVE_ERROR * r.max():
        raise InputError(
            "dQ exceeds Q, or dR far exceeds R: check their units, or choose the columns as in "
            "q=1 dq=2 r=3 dr=4"
        )
    described = (("Q", q, "1/Å"), ("R", r, ""), ("dR", dr, ""))
    lines = [table.describe(chosen[role.lower()], role, v, u) for role, v, u in described]
    return np.array([q, r, dr, dq]), [*lines, line]


def _stated_width(table: Table, heading: str) -> str:
    if "fwhm" in heading:
        return "fwhm"
    # sQz is ORSO's name for a standard deviation, which reductus files also hold.
    if re.search(rf"{SIGMA}|^(s|sig|sigma|\u03c3)_?q", heading) or '"columns":' in table.preamble:
        return "sigma"
    for line in table.preamble.lower().split("\n"):
        if re.search(rf"(dq|resolution)[^,;(\t]*\(?{SIGMA}", line) and "fwhm" not in line:
            raise InputError(
                f"{line[:60]!r} may describe dQ: say resolution=sigma or resolution=fwhm"
            )
    return "fwhm"
