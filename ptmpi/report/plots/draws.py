"""Plots of the draws, coloured by mode. They use the summary's thinned sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.arrays import Floats
from ptmpi.report.optional import require
from ptmpi.report.plots.canvas import INK, mode_colour
from ptmpi.report.plots.layout import (
    DIGIT_WIDTH,
    LINE_HEIGHT,
    WIDTH,
    Figure,
    Margins,
    grid,
    triangle,
)
from ptmpi.report.plots.view import Column, View, view, whole_range

MOST_IN_CORNER, MOST_MARGINALS, MOST_TRACES = 8, 60, 8
MOST_DOTS = 2000  # for each mode in a corner panel
FEWEST_FOR_CONTOURS = 500
TRACE_DOTS = 12_000
LEGEND_COLUMNS = 4
SMOOTHING = 0.7  # bins; more would widen the contours
RIDGE_CORRELATION = 0.5  # below it, square bins resolve a pair, and keep to its bounds


def corner(
    result: Posterior, names: Sequence[str] | None = None, mode: int | None = None
) -> Figure:
    """Histograms, and pairs with 68% and 95% contours. `mode` shows that mode alone, enlarged."""
    shown = view(result, names, MOST_IN_CORNER, mode)
    count = len(shown.columns)
    if count == 1:
        return marginals(result, names, mode)
    side = min(2.2 + 1.5 * count, 1.4 * max(count, 8))
    room = room_for_ticks(shown.columns)
    figure, rows = triangle(count, side, Margins(room, room, 0.15, 0.15, 0.12, 0.12))
    for row, y in enumerate(shown.columns):
        for place, (x, axis) in enumerate(zip(shown.columns, rows[row], strict=False)):
            if place == row:
                draw_histogram(axis, x, shown)
            else:
                draw_pair(axis, x, y, shown)
            if row == count - 1:
                label_axis(axis.xaxis, x, rotation=45)
            if place == 0 and row > 0:
                label_axis(axis.yaxis, y)
    add_legend(figure, result, shown, inside=True)
    return figure


def ticks(column: Column, intervals: int = 4) -> dict[float, str]:
    """Places and their texts, in full digits: a shared offset such as +4.23 is easily missed."""
    low, high = column.limits
    locator = require("matplotlib.ticker").MaxNLocator(intervals, integer=column.is_whole)
    places = locator.tick_values(low, high)
    digits = int(np.ceil(np.log10(max(abs(low), abs(high)) / (high - low)))) + 3
    return {tick: f"{tick:.{max(digits, 5)}g}" for tick in places if low <= tick <= high}


def room_for_ticks(columns: Sequence[Column]) -> float:
    """And for the label beside them."""
    digits = max(len(text) for column in columns for text in ticks(column).values())
    return 0.4 + DIGIT_WIDTH * digits


def label_axis(side: Any, column: Column, intervals: int = 4, rotation: int = 0) -> None:
    texts = ticks(column, intervals)
    slant = {"rotation": rotation, "rotation_mode": "xtick"} if rotation else {}
    side.set_ticks(list(texts), list(texts.values()), **slant)
    side.set_label_text(column.label, fontsize=9, usetex=False)


def draw_histogram(axis: Any, column: Column, shown: View) -> None:
    bins = int(np.clip(np.sqrt(len(column.values)) / 2, 15, 60))
    edges = np.linspace(
        *column.limits, (int(np.ptp(column.limits)) if column.is_whole else bins) + 1
    )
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
    """The smallest regions that hold 68% and 95% of the draws, by a lightly smoothed histogram."""
    from scipy.ndimage import gaussian_filter  # here, since a summary starts sooner without SciPy

    # In shares of each axis. The bins are sheared along a ridge, which square ones would widen.
    (left, right), (bottom, top) = (column.limits for column in columns)
    x, y = (x - left) / (right - left), (y - bottom) / (top - bottom)
    shown = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    x, y = x[shown], y[shown]
    correlation = np.corrcoef(x, y)[0, 1]
    if np.isclose(abs(correlation), 1, rtol=0, atol=1e-12):  # a line has no inside
        return
    slope = correlation * y.std() / x.std() if abs(correlation) > RIDGE_CORRELATION else 0
    counts, *edges = np.histogram2d(x, y - slope * x, int(np.clip(len(x) ** (1 / 3), 16, 40)))
    density = gaussian_filter(counts, SMOOTHING)
    levels = np.quantile(density, [0.05, 0.32], weights=counts, method="inverted_cdf")
    across, up = np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in edges), indexing="ij")
    mesh = left + across * (right - left), bottom + (up + slope * across) * (top - bottom)
    axis.contour(*mesh, density, np.unique(levels), colors=colour, linewidths=1.1)


def add_legend(figure: Figure, result: Posterior, shown: View, inside: bool = False) -> None:
    """Above the panels, or `inside` the empty half of a corner plot."""
    if len(result.modes) < 2:
        return
    patch = require("matplotlib.patches").Patch
    labels = ["other draws", *(f"mode {m.number}: {100 * m.weight:.3g}%" for m in result.modes)]
    handles = [patch(color=mode_colour(number), label=labels[number]) for number in shown.groups]
    place: Any = "upper right" if inside else "upper center"
    columns = 1 if inside else LEGEND_COLUMNS
    figure.legend(handles=handles, loc=place, ncols=columns, frameon=False, fontsize=9)


def room_for_legend(result: Posterior, shown: View) -> float:
    return 0.15 + LINE_HEIGHT * -(-len(shown.groups) // LEGEND_COLUMNS) * (len(result.modes) > 1)


def marginals(
    result: Posterior, names: Sequence[str] | None = None, mode: int | None = None
) -> Figure:
    """A histogram for each parameter."""
    shown = view(result, names, MOST_MARGINALS, mode)
    across = min(len(shown.columns), 5)
    rows = -(-len(shown.columns) // across)
    size = min(WIDTH, 3.0 + 3.0 * across), 1.4 + 1.25 * rows
    margins = Margins(
        left=0.3, top=room_for_legend(result, shown), between_columns=0.35, between_rows=0.55
    )
    figure, axes = grid(rows, across, size, margins)
    for axis, column in zip(axes.flat, shown.columns, strict=False):
        draw_histogram(axis, column, shown)
        label_axis(axis.xaxis, column, intervals=3)
    for axis in axes.flat[len(shown.columns) :]:
        axis.remove()
    add_legend(figure, result, shown)
    return figure


def trace(result: Posterior, names: Sequence[str] | None = None) -> Figure:
    """Every walker's draws in order, with a line through the first walker's."""
    shown, thinned = view(result, names, MOST_TRACES), result.thinned
    likelihood = Column("log-likelihood", thinned.sample.log_likelihood, (0, 0))
    columns = [replace(c, limits=whole_range(c.values)) for c in (*shown.columns, likelihood)]
    every = len(thinned.sample.mode) // TRACE_DOTS + 1
    groups = {n: thinned.as_chains(inside)[:, ::every] for n, inside in shown.groups.items()}
    # Each walker is shifted by part of a step, so that its dots do not hide another's.
    walker, step = np.indices(thinned.as_chains(thinned.sample.mode)[:, ::every].shape)
    steps = np.asarray(step + walker / thinned.walkers) * every * thinned.sample.stride
    margins = Margins(
        room_for_ticks(columns), top=room_for_legend(result, shown), between_rows=0.15
    )
    figure, axes = grid(len(columns), 1, (WIDTH, 0.9 + 1.15 * len(columns)), margins, sharex=True)
    for axis, column in zip(axes.flat, columns, strict=True):
        values = thinned.as_chains(column.values)[:, ::every]
        for number, inside in groups.items():
            colour = mode_colour(number)
            axis.plot(steps[inside], values[inside], "o", ms=2, mew=0, color=colour, alpha=0.45)
        axis.plot(steps[0], values[0], color=INK, linewidth=0.7, alpha=0.8)
        label_axis(axis.yaxis, column)
        axis.set_ylim(column.limits)
    axes[-1, 0].set_xlabel("draw of each walker", fontsize=9)
    add_legend(figure, result, shown)
    return figure
