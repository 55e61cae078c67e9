"""Decide which column of a table holds the time, velocity, error and instrument."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ptmpi.errors import InputError

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_VELOCITY = "(rv|vel|velocity|radialvelocity|mnvel|vrad|v)"
_ERROR = "(e|s|d|err|error|errors|sig|sigma|unc|uncertainty)"
# Matched against a name in lower case, without its unit or punctuation.
ROLES = {
    "time": "t|time|times|epoch|date|[bhmr]{0,2}jd[b]?(tdb|utc)?\\d*",
    "velocity": _VELOCITY,
    "error": f"{_VELOCITY}{_ERROR}|{_ERROR}{_VELOCITY}|e|err|errors?|sig|sigma|unc|uncertainty",
    "instrument": "tel|telescope|ins|inst|instr|instrument|spectrograph|observatory|dataset",
}
MEASURED = ("time", "velocity", "error")


def choose_columns(table: Any, wanted: Mapping[str, str]) -> dict[str, str]:
    """The table's name for each role. There may be no instrument."""
    names = list(table.colnames)
    chosen = {
        role: _find(role, key, names) for role, key in wanted.items() if key not in ("", "none")
    }
    bare = all(re.fullmatch(r"\d+(\(.*\))?", name) for name in names)
    if bare and not set(MEASURED) <= set(chosen):
        chosen = _by_position(table) | chosen
    for role in ROLES:
        if role in chosen or (role not in MEASURED and wanted.get(role) == "none"):
            continue
        spare = [name for name in names if name not in chosen.values()]
        found = [name for name in spare if _role(name) == role]
        if len(found) == 1:
            chosen[role] = found[0]
        elif found or role in MEASURED:
            raise InputError(f"say which column is the {role}, with {role}=NAME: {_listed(names)}")
        else:
            chosen |= _unnamed_instrument(table, spare, bare)
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"one column has two roles: {chosen}")
    return chosen


def names_columns(cells: Iterable[str]) -> bool:
    return len({_role(cell) for cell in cells} - {None}) >= 2


def names_another_order(cells: list[str]) -> bool:
    return any(_role(cell) not in (None, role) for cell, role in zip(cells, MEASURED, strict=False))


def cells_of(column: Any) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in column.tolist()]


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _role(name: str) -> str | None:
    plain = re.sub(r"[(\[].*|[ _]([kc]?m[ _/]?s(-1)?|d|days)$|[\W_]", "", name.lower())
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, plain)), None)


def _find(role: str, key: str, names: list[str]) -> str:
    def squeezed(name: str) -> tuple[str, str]:
        plain = name.lower().replace(" ", "")
        return plain, re.sub(r"[(\[].*", "", plain)

    found = [key] if key in names else [n for n in names if squeezed(key)[0] in squeezed(n)]
    if len(found) == 1:
        return found[0]
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return names[int(key) - 1]
    raise InputError(f"{role}={key} picks out no column: {_listed(names)}")


def _by_position(table: Any) -> dict[str, str]:
    first = cells_of(table.columns[0])
    counts = all(map(str.isdecimal, first)) and int(first[-1]) - int(first[0]) == len(first) - 1
    if len(table.columns) < 3 or (counts and len(table.columns) > 3):
        raise InputError(
            "with no header, the first columns must be time, velocity and error, or be chosen as "
            "in time=2 velocity=3 error=4"
        )
    return dict(zip(MEASURED, table.colnames, strict=False))


def _unnamed_instrument(table: Any, spare: list[str], bare: bool) -> dict[str, str]:
    """Fitting several instruments as one gives a wrong answer, so look for repeated labels."""
    for name in spare:
        cells = cells_of(table[name])
        labels = set(cells) - {""}
        words = not any(is_number(label.replace(",", ".")) for label in labels)
        if bare and labels and words and name == spare[0]:
            return {"instrument": name}
        if 1 < len(labels) <= len(cells) / 3 and (words or all(map(str.isdecimal, labels))):
            raise InputError(
                f"column {name!r} may name instruments: say instrument={name} or instrument=none"
            )
    return {}


def _listed(names: list[str]) -> str:
    return f"the columns are {', '.join(names)}"
