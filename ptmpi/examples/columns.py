"""Decide from a table's headings what each column holds, and in which unit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ptmpi.errors import InputError
from ptmpi.examples.options import read_choice
from ptmpi.examples.table import Table

ERROR = "(e|s|d|err|errors?|sd|std|sig|sigma|unc|uncertainty|delta|\u03b4|\u03c3)"
BRACKETS = r"[(\[][^)\]]*[)\]]"
# What a heading may say in brackets besides a unit.
SIGMA = r"(?<![a-z])(1[ -]?)?(sigma|sig|\u03c3|sd|std|stdev|rms|standard deviation)(?![a-z])"
REMARKS = rf"{SIGMA}|fwhm|[^\w%]|_"


@dataclass(frozen=True)
class Columns:
    """The columns of one kind of table."""

    # Patterns for a heading in lower case, without unit or punctuation. The first three roles
    # are required, and are the first columns of a table with no header.
    roles: Mapping[str, str]
    # By name, the default first: the factor to the default, and a pattern for its spellings.
    units: Mapping[str, tuple[float, str]]

    @property
    def required(self) -> list[str]:
        return list(self.roles)[:3]

    @property
    def spellings(self) -> str:
        return "|".join(spelling for _, spelling in self.units.values())

    def role(self, heading: str) -> str | None:
        unit = rf"[(\[].*|[ _/](in )?({self.spellings}|d|days)$"
        plain = re.sub(rf"{unit}|[\W_]", "", heading.lower())
        return next((role for role, form in self.roles.items() if re.fullmatch(form, plain)), None)

    def roles_in(self, headings: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.role, headings))))

    def units_in(self, text: str) -> list[str]:
        return [
            name
            for name, (_, spelling) in self.units.items()
            if re.search(rf"(?<![^\W\d_])({spelling})(?![a-z])", text.lower())
        ]

    def choose(self, table: Table, wanted: Mapping[str, str]) -> dict[str, int]:
        """The column for each role found. `wanted` gives names, numbers from 1, or "none"."""
        wanted = {role: key for role, key in wanted.items() if key}
        chosen = {
            role: _find(role, key, table)
            for role, key in wanted.items()
            if key != "none" or role in self.required
        }
        if is_bare(table) and not set(self.required) <= set(chosen):
            chosen = self._by_position(table) | chosen
        for role in self.roles:
            if role in chosen or role in wanted:
                continue
            found = [c for c in spare(table, chosen) if self.role(table.headings[c]) == role]
            if len(found) == 1:
                chosen[role] = found[0]
            elif found or role in self.required:
                raise InputError(
                    f"say which column is the {role}, with {role}=NAME or its number: "
                    f"the columns are {', '.join(table.headings)}"
                )
        if len(set(chosen.values())) < len(chosen):
            given = " ".join(f"{role}={column + 1}" for role, column in chosen.items())
            raise InputError(f"one column has two roles: {given}")
        return chosen

    def _by_position(self, table: Table) -> dict[str, int]:
        first, width = table.cells[:, 0].tolist(), len(table.headings)
        whole = all(map(str.isdecimal, first))
        is_index = whole and int(first[-1]) - int(first[0]) in (0, len(first) - 1)
        if width < 3 or (is_index and width > 3):
            example = " ".join(f"{role}={n}" for n, role in enumerate(self.required, 2))
            raise InputError(
                f"with no header, the first columns must be {', '.join(self.required)}, or be "
                f"chosen as in {example}"
            )
        return {role: column for column, role in enumerate(self.required)}

    def factors(self, table: Table, columns: list[int], unit: str, doubt: str) -> list[float]:
        """To the default unit, for a quantity and its error, which has the same unless it says.

        `unit` overrides the header. Where neither gives one, a `doubt` refuses the default.
        """
        factors = {name: factor for name, (factor, _) in self.units.items()}
        if unit:
            return [read_choice("unit", unit, factors)] * len(columns)
        default = next(iter(factors))
        ask = f"say {' or '.join(f'unit={name}' for name in factors)}"
        stated = []
        for heading in (table.headings[column] for column in columns):
            stated.append(next(iter(self.units_in(heading)), ""))
            bracketed = "".join(re.findall(BRACKETS, heading.lower()))
            rest = re.sub(f"{self.spellings}|{REMARKS}", "", bracketed)
            if re.search(r"\d" if stated[-1] else ".", rest):  # a digit is a scale or a power
                raise InputError(f"the unit of column {heading!r} is unknown: convert it, or {ask}")
        if not stated[0]:
            # A unit after a number belongs to that number, as in "gamma = 3.2 km/s".
            text = re.sub(r"\d +\S+", "", table.preamble)
            for name in {*self.units_in(text), *stated} - {default, ""}:
                doubt = f"the header mentions {name}"
            if doubt:
                raise InputError(
                    f"column {table.headings[columns[0]]!r} has no unit, and {doubt}: {ask}"
                )
        return [factors[name or stated[0] or default] for name in stated]


def is_bare(table: Table) -> bool:
    return all(re.fullmatch(r"\d+( \(.*\))?", heading) for heading in table.headings)


def spare(table: Table, chosen: Mapping[str, int]) -> list[int]:
    return [column for column in range(len(table.headings)) if column not in chosen.values()]


def _find(role: str, key: str, table: Table) -> int:
    squeezed = [heading.lower().replace(" ", "") for heading in table.headings]
    plain = key.lower().replace(" ", "")
    found = [column for column, heading in enumerate(table.headings) if heading == key] or [
        column for column, h in enumerate(squeezed) if plain in (h, re.sub(BRACKETS, "", h))
    ]
    if len(found) == 1:
        return found[0]
    if key.isdecimal() and 1 <= int(key) <= len(squeezed):
        return int(key) - 1
    raise InputError(
        f"{role}={key} picks out no column: the columns are {', '.join(table.headings)}"
    )
