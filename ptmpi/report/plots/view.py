"""Which parameters a plot shows, and on what scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.analysis.discrete import MOST_WHOLE_NUMBERS
from ptmpi.analysis.intervals import unwrap
from ptmpi.analysis.modes import require_mode, separating_parameters
from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError
from ptmpi.record import Parameter
from ptmpi.report.plots.canvas import PALETTE, axis_label


@dataclass(frozen=True)
class Column:
    """One parameter as it is drawn: angles unwrapped, and wide log-uniform ones as log10."""

    label: str
    values: Floats
    limits: tuple[float, float]
    is_whole: bool = False  # a few whole numbers, each of which gets a bin


@dataclass(frozen=True)
class View:
    columns: list[Column]
    groups: dict[int, Bools]  # the draws of each colour, by mode number; 0 has all the others


def view(
    result: Posterior, names: Sequence[str] | None, most: int, mode: int | None = None
) -> View:
    """The thinned draws of `names`, or of up to `most` parameters, in all modes or in one."""
    require_mode(mode, result.modes)
    sample = result.thinned.sample if mode is None else result.thinned.by_mode[mode]
    if not len(sample.values):
        raise InputError("There are no draws to plot" + (f" in mode {mode}" if mode else ""))
    known = [each.name for each in result.columns]
    given = [names] if isinstance(names, str) else [] if names is None else list(names)
    names = given or notable_names(result, most)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"This run has no parameter {unknown[0]!r}. It has: {', '.join(known)}")
    # Until the warm-up ends no modes are listed, and all draws are shown as one.
    numbers = sample.mode if result.modes else np.ones_like(sample.mode)
    if np.ptp(numbers):
        numbers = np.where(numbers > len(PALETTE), 0, numbers)
    groups = {n: numbers == n for n in sorted(np.unique(numbers).tolist(), key=lambda n: n == 0)}
    indices = map(known.index, names)
    return View([column(sample.values[:, i], result.columns[i], groups) for i in indices], groups)


def notable_names(result: Posterior, most: int) -> list[str]:
    """All names if they fit, else those that separate modes, press on a bound or correlate."""
    known = [each.name for each in result.columns]
    if len(known) <= most:
        return known
    parameters = result.record.job.parameters
    values = result.thinned.sample.values[:, : len(parameters)]
    ranks = values[:: len(values) // 4000 + 1].argsort(axis=0).argsort(axis=0)
    correlation = np.abs(np.atleast_2d(np.corrcoef(ranks.T))) if len(ranks) > 1 else np.eye(1)
    np.fill_diagonal(correlation, 0)
    wanted = [
        *separating_parameters(parameters, result.modes)[: most // 2],
        *[each.name for each in result.prior_effects if each.bound is not None][: most // 4],
        *(known[index] for index in np.argsort(-correlation.max(axis=0), kind="stable")),
        *known,
    ]
    return sorted(list(dict.fromkeys(wanted))[:most], key=known.index)


def column(values: Floats, parameter: Parameter, groups: dict[int, Bools]) -> Column:
    label = axis_label(parameter)
    values = np.where(np.isfinite(values), unwrap(values, parameter), np.nan)
    if (values % 1 == 0).all() and np.abs(values).max() <= MOST_WHOLE_NUMBERS:
        return Column(label, values, (values.min() - 0.5, values.max() + 0.5), is_whole=True)
    bounds = np.array([-np.inf, np.inf] if parameter.periodic else [parameter.low, parameter.high])
    if parameter.uniform_in == "log" and values.max() > 100 * values.min():
        label, values, bounds = f"log10 {label}", np.log10(values), np.log10(bounds)
    # Far tails are left out, but each colour is shown however light it is.
    parts = (values[inside & ~np.isnan(values)] for inside in groups.values())
    ends = [np.quantile(part, [0.002, 0.998]) for part in parts if part.size]
    # Stopping at a bound keeps the bin beside it from looking half empty.
    low, high = np.clip(whole_range(np.ravel(ends)), *bounds).tolist()
    return Column(label, values, (low, high))


def whole_range(values: Floats) -> tuple[float, float]:
    """Limits of an axis that holds every finite value, with a margin."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    margin = max(0.08 * (high - low), 1e-13 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    return low - margin, high + margin
