"""Plots of the draws, coloured by mode. They use the summary's thinned sample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Floats
from ptmpi.report.optional import require
from ptmpi.report.plots.canvas import INK, WIDTH, grid, mode_colour
from ptmpi.report.plots.view import Column, View, view

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_CORNER, MOST_MARGINALS, MOST_TRACES = 8, 60, 8
MOST_DOTS = 2000  # for each mode in a corner panel
FEWEST_FOR_CONTOURS = 500
TRACE_DOTS = 12_000


def corner(
    result: Posterior, names: Sequence[str] | None = None, mode: int | None = None
) -> "Figure":
    """Histograms, and pairs with 68% and 95% contours. `mode` shows that mode alone, enlarged."""
    shown = view(result, names, MOST_IN_CORNER, mode)
    count = len(shown.columns)
    side = min(2.2 + 1.5 * count, 1.4 * max(count, 8))
    figure, axes = grid(count, count, (side, side) if count > 1 else (6.0, 3.4))
    for (row, place), axis in np.ndenumerate(axes):
        x, y = shown.columns[place], shown.columns[row]
        if place > row:
            axis.remove()
            continue
        if place == row:
            draw_histogram(axis, x, shown)
        else:
            draw_pair(axis, x, y, shown)
        label_edges(axis, x, y, bottom=row == count - 1, left=place == 0 and row > 0)
        axis.tick_params(axis="x", labelrotation=45 if count > 2 else 0)
    figure.align_labels()
    add_legend(figure, result, shown, "upper right" if count > 1 else "outside right upper")
    return figure


def label_edges(axis: Any, x: Column, y: Column, *, bottom: bool, left: bool) -> None:
    """Only the outer panels carry ticks, which are most of the cost of drawing."""
    for side, column, outer in ((axis.xaxis, x, bottom), (axis.yaxis, y, left)):
        if outer:
            label_axis(side, column)
        else:
            side.set_ticks([])


def label_axis(side: Any, column: Column, ticks: int = 4) -> None:
    """Ticks in full digits: a shared offset such as +4.23 is easily missed."""
    locator = require("matplotlib.ticker").MaxNLocator(ticks)
    low, high = column.limits
    places = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
    digits = int(np.ceil(np.log10(max(abs(low), abs(high)) / (high - low)))) + 3
    side.set_ticks(places, [f"{tick:.{max(digits, 5)}g}" for tick in places])
    side.set_label_text(column.label, fontsize=9, usetex=False)


def draw_histogram(axis: Any, column: Column, shown: View) -> None:
    edges = np.linspace(*column.limits, int(np.clip(np.sqrt(len(column.values)) / 2, 15, 60)) + 1)
    below = np.zeros(len(edges) - 1)
    for number, inside in shown.groups.items():
        above = below + np.histogram(column.values[inside], edges)[0]
        axis.stairs(above, edges, baseline=below, fill=True, color=mode_colour(number), alpha=0.8)
        below = above
    axis.set(xlim=column.limits, ylim=(0, 1.05 * max(below.max(), 1)), yticks=[])
    axis.spines["left"].set_visible(False)


def draw_pair(axis: Any, x: Column, y: Column, shown: View) -> None:
    finite = ~np.isnan(x.values + y.values)
    for number, group in shown.groups.items():
        inside = finite & group
        across, up, colour = x.values[inside], y.values[inside], mode_colour(number)
        resolved = can_contour(across, x) and can_contour(up, y)
        dots = np.random.default_rng(0).permutation(len(across))[:MOST_DOTS]
        size, alpha = (1.5, 0.25) if resolved else (3, 0.5)
        axis.plot(across[dots], up[dots], "o", ms=size, mew=0, color=colour, alpha=alpha, zorder=0)
        if resolved and number:
            draw_contours(axis, across, up, (x, y), colour)
    axis.set(xlim=x.limits, ylim=y.limits)


def can_contour(values: Floats, column: Column) -> bool:
    """Whether a mode has enough distinct draws, and is wide enough on this axis."""
    distinct = np.unique(values[:: len(values) // 10_000 + 1])
    if len(distinct) < FEWEST_FOR_CONTOURS:
        return False
    low, high = np.quantile(distinct, [0.16, 0.84])
    return bool(high - low > (column.limits[1] - column.limits[0]) / 50)


def draw_contours(axis: Any, x: Floats, y: Floats, columns: Sequence[Column], colour: str) -> None:
    extent = [
        (max(values.min(), column.limits[0]), min(values.max(), column.limits[1]))
        for values, column in zip((x, y), columns, strict=True)
    ]
    require("corner").hist2d(
        x,
        y,
        ax=axis,
        range=extent,
        bins=int(np.clip(len(x) ** (1 / 3), 16, 40)),
        smooth=0.7,
        levels=(0.68, 0.95),
        color=colour,
        plot_datapoints=False,
        plot_density=False,
        no_fill_contours=True,
        quiet=True,
        contour_kwargs={"linewidths": 1.1},
    )


def add_legend(figure: "Figure", result: Posterior, shown: View, place: str) -> None:
    if len(result.modes) < 2:
        return
    patch = require("matplotlib.patches").Patch
    labels = {0: "other draws"}
    labels |= {
        mode.number: f"mode {mode.number}: {100 * mode.weight:.3g}%" for mode in result.modes
    }
    handles = [patch(color=mode_colour(number), label=labels[number]) for number in shown.groups]
    columns = 4 if "center" in place else 1
    figure.legend(handles=handles, loc=cast(Any, place), frameon=False, fontsize=9, ncols=columns)


def marginals(
    result: Posterior, names: Sequence[str] | None = None, mode: int | None = None
) -> "Figure":
    """A histogram for each parameter."""
    shown = view(result, names, MOST_MARGINALS, mode)
    across = min(len(shown.columns), 5)
    rows = -(-len(shown.columns) // across)
    figure, axes = grid(rows, across, (min(WIDTH, 3.0 * across), 0.6 + 1.25 * rows))
    for axis, column in zip(axes.flat, shown.columns, strict=False):
        draw_histogram(axis, column, shown)
        label_axis(axis.xaxis, column, ticks=3)
    for axis in axes.flat[len(shown.columns) :]:
        axis.remove()
    add_legend(figure, result, shown, "outside upper center")
    return figure


def trace(result: Posterior, names: Sequence[str] | None = None) -> "Figure":
    """Every walker's draws in order, with a line through the first walker's."""
    shown, scan = view(result, names, MOST_TRACES), result.scan
    likelihood = Column("log-likelihood", scan.sample.log_likelihood, (0, 0))
    columns = [*shown.columns, likelihood]
    every = len(shown.modes) // TRACE_DOTS + 1
    groups = {n: scan.as_chains(inside)[:, ::every] for n, inside in shown.groups.items()}
    # Each walker is shifted by part of a step, so that its dots do not hide another's.
    step, walker = (
        np.arange(scan.as_chains(shown.modes)[:, ::every].shape[1]),
        np.arange(scan.walkers),
    )
    steps: Floats = (step + walker[:, None] / scan.walkers) * every * scan.sample.stride
    figure, axes = grid(len(columns), 1, (WIDTH, 0.9 + 1.15 * len(columns)), sharex=True)
    for axis, column in zip(axes.flat, columns, strict=True):
        values = scan.as_chains(column.values)[:, ::every]
        for number, inside in groups.items():
            colour = mode_colour(number)
            axis.plot(steps[inside], values[inside], "o", ms=2, mew=0, color=colour, alpha=0.45)
        axis.plot(steps[0], values[0], color=INK, linewidth=0.7, alpha=0.8)
        axis.ticklabel_format(useOffset=False)
        axis.yaxis.get_offset_text().set_fontsize(8)
        axis.set_ylabel(column.label, fontsize=9, usetex=False)
    axes[-1, 0].set_xlabel("draw of each walker", fontsize=9)
    figure.align_ylabels()
    add_legend(figure, result, shown, "outside upper center")
    return figure
