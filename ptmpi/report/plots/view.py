"""Which parameters a plot shows, and on what scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptmpi.analysis.bounds import is_log_uniform
from ptmpi.analysis.intervals import unwrap
from ptmpi.analysis.modes import telling_parameters
from ptmpi.analysis.posterior import Posterior
from ptmpi.analysis.scan import Sample
from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.errors import InputError
from ptmpi.record import Parameter
from ptmpi.report.plots.canvas import PALETTE, axis_label


@dataclass(frozen=True)
class Column:
    """One parameter as it is drawn: angles unwrapped, and wide log-uniform ones as log10."""

    label: str
    values: Floats
    limits: tuple[float, float]


@dataclass(frozen=True)
class View:
    columns: list[Column]
    modes: Ints  # each draw's mode number

    @cached_property
    def groups(self) -> dict[int, Bools]:
        """The draws of each colour. Modes past the palette join the unlisted draws, as 0."""
        crowded = self.modes.max() > self.modes.min()
        numbers = np.where(crowded & (self.modes > len(PALETTE)), 0, self.modes)
        present = sorted(np.unique(numbers).tolist(), key=lambda number: number == 0)
        return {number: numbers == number for number in present}


def view(
    result: Posterior, names: Sequence[str] | None, most: int, mode: int | None = None
) -> View:
    """The thinned draws of `names`, or of up to `most` parameters, in all modes or in one."""
    sample = pick_sample(result, mode)
    known = [each.name for each in result.columns]
    names = [names] if isinstance(names, str) else list(names or notable_names(result, most))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"This run has no parameter {unknown[0]!r}. It has: {', '.join(known)}")
    # Until the warm-up ends no modes are listed, and all draws are shown as one.
    modes = result.number_modes(sample.mode) if result.modes else np.ones_like(sample.mode)
    indices = map(known.index, names)
    return View([column(sample.values[:, i], result.columns[i], modes) for i in indices], modes)


def pick_sample(result: Posterior, mode: int | None) -> Sample:
    sample, modes = result.scan.sample, result.record.outcome.modes
    if mode is not None:
        if not 1 <= mode <= len(modes):
            raise InputError(f"There is no mode {mode}: this run's are numbered 1 to {len(modes)}")
        sample = result.scan.by_mode[modes[mode - 1].label]
    if not len(sample.values):
        raise InputError("There are no draws to plot")
    return sample


def notable_names(result: Posterior, most: int) -> list[str]:
    """All names if they fit. Else those that part modes, press on a bound, or correlate most."""
    known = [each.name for each in result.columns]
    if len(known) <= most:
        return known
    parameters = result.record.job.parameters
    values = result.scan.sample.values[:, : len(parameters)]
    ranks = values[:: len(values) // 4000 + 1].argsort(axis=0).argsort(axis=0)
    correlation = np.abs(np.atleast_2d(np.corrcoef(ranks.T))) if len(ranks) > 1 else np.eye(1)
    np.fill_diagonal(correlation, 0)
    wanted = [
        *telling_parameters(parameters, result.modes)[: most // 2],
        *[each.name for each in result.prior_effects if each.bound is not None][: most // 4],
        *(known[index] for index in np.argsort(-correlation.max(axis=0), kind="stable")),
        *known,
    ]
    return sorted(list(dict.fromkeys(wanted))[:most], key=known.index)


def column(values: Floats, parameter: Parameter, modes: Ints) -> Column:
    label = axis_label(parameter)
    values = np.where(np.isfinite(values), unwrap(values, parameter), np.nan)
    bounds = np.array([-np.inf, np.inf] if parameter.periodic else [parameter.low, parameter.high])
    if is_log_uniform(parameter) and values.max() > 100 * values.min():
        label, values, bounds = f"log10 {label}", np.log10(values), np.log10(bounds)
    # Far tails are left out, but each mode is shown however light it is.
    finite = ~np.isnan(values)
    ends = [
        np.quantile(values[finite & (modes == number)], [0.002, 0.998])
        for number in np.unique(modes[finite])
    ]
    low, high = (float(np.min(ends)), float(np.max(ends))) if ends else (0.0, 0.0)
    margin = max(0.08 * (high - low), 1e-13 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    # Stopping at a bound keeps the bin beside it from looking half empty.
    low, high = np.clip([low - margin, high + margin], *bounds).tolist()
    return Column(label, values, (low, high))
