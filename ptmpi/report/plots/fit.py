"""The data beside the model's predictions."""

from collections.abc import Sequence
from itertools import chain, cycle, islice
from typing import Any

import numpy as np

from ptmpi.analysis.goodness import scaled_residuals
from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError
from ptmpi.record import Curve
from ptmpi.report.plots.canvas import GREY, INK, PALETTE, literal, typeset
from ptmpi.report.plots.layout import WIDTH, Figure, grid

BAND = "#d55e00"
MARKERS = "os^Dv"
SERIES_COLOURS = (INK, *PALETTE[:4], PALETTE[5])


def fit(result: Posterior) -> Figure:
    """Each curve's data, the 68% and 95% bands of its predictions, and the best fit's residuals."""
    panels = in_panels(result.record.curves)
    if not panels:
        raise InputError("There is no fit to plot: the model supplied no data and predictions")
    rows = [[3, 1] if any(len(curve.x) for curve in panel) else [3] for panel in panels]
    heights = list(chain(*rows))
    size = WIDTH, 1.1 * sum(heights)
    figure, axes = grid(len(heights), 1, size, margins=None, height_ratios=heights)
    unused = iter(axes.flat)
    for panel, own in zip(panels, rows, strict=True):
        draw_panel(panel, *islice(unused, len(own)))
    figure.align_ylabels()
    return figure


def in_panels(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Curves of one series each, such as spin states, share a panel if it has the same texts."""
    panels: dict[object, list[Curve]] = {}
    for number, curve in enumerate(curves):
        texts = (curve.title, curve.x_label, curve.y_label, curve.log_y)
        panels.setdefault(texts if len(set(curve.series)) == 1 else number, []).append(curve)
    return list(panels.values())


def draw_panel(curves: list[Curve], main: Any, below: Any = None) -> None:
    first, shared, legend = curves[0], len(curves) > 1, []
    for curve, colour in zip(curves, cycle(PALETTE if shared else [BAND])):
        line = draw_band(main, curve, colour)
        if len(curve.x):
            legend += draw_data(main, below, curve, [colour] if shared else SERIES_COLOURS)
        elif curve.series:
            legend.append((line, curve.series[0]))
    main.set_title(typeset(first.title), fontsize=10, loc="left", y=1, usetex=False)
    main.set_ylabel(typeset(first.y_label), usetex=False)
    (below or main).set_xlabel(typeset(first.x_label), usetex=False)
    if below:
        main.sharex(below)
        main.tick_params(labelbottom=False)
        below.set_ylabel("residual / error", fontsize=8)
        below.axhspan(-1, 1, color=GREY, alpha=0.2, linewidth=0)
        below.axhline(0, color=GREY if shared else BAND, linewidth=1)
    residuals = np.concatenate([scaled_residuals(curve) for curve in curves])
    if (finite := residuals[np.isfinite(residuals)]).size:
        spread = f"rms residual: {np.sqrt(np.mean(finite**2)):.2f} errors"
        main.set_title(spread, fontsize=9, loc="right", y=1)
    if first.log_y:
        main.set_yscale("log")
        data = np.concatenate([curve.y[curve.y > 0] for curve in curves])
        # Neither error bars nor a fit that reach zero, as a spin flip's may, should stretch it.
        if data.size:
            shown = np.concatenate([data, *(c.fitted[c.fitted > data.min() / 100] for c in curves)])
            main.set_ylim(shown.min() / 3, shown.max() * 3)
    if len(legend) > 1:
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        labels = [f" {literal(name)}" for _, name in legend]
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        main.legend([handle for handle, _ in legend], labels, frameon=False, fontsize=8, **beside)


def draw_band(axis: Any, curve: Curve, colour: str) -> Any:
    """Returns the median's line."""
    predictions = curve.predictions[np.isfinite(curve.predictions).all(axis=1)]
    if not predictions.size:
        return axis.plot([], [], color=colour)[0]
    order = np.argsort(curve.grid)
    x = curve.grid[order]
    levels = np.quantile(predictions[:, order], [0.025, 0.16, 0.5, 0.84, 0.975], axis=0)
    axis.fill_between(x, levels[0], levels[4], color=colour, alpha=0.2, linewidth=0, zorder=3)
    axis.fill_between(x, levels[1], levels[3], color=colour, alpha=0.35, linewidth=0, zorder=3)
    return axis.plot(x, levels[2], color=colour, linewidth=1, zorder=4)[0]


def draw_data(main: Any, below: Any, curve: Curve, colours: Sequence[str]) -> list[tuple[Any, str]]:
    """Returns each series' entry in the legend."""
    series, legend = np.array(curve.series or [""] * len(curve.x)), []
    for name, colour, marker in zip(dict.fromkeys(series.tolist()), cycle(colours), cycle(MARKERS)):
        own = series == name
        style = {"marker": marker, "ms": 2.5, "ls": "", "color": colour, "alpha": 0.7}
        x, error = curve.x[own], np.abs(curve.error[own])
        legend.append((main.errorbar(x, curve.y[own], error, elinewidth=0.5, **style), name))
        below.plot(x, scaled_residuals(curve)[own], **style)
    return legend
