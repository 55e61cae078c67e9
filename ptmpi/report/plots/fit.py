"""The data beside the model's predictions."""

from typing import Any

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError
from ptmpi.record import Curve
from ptmpi.report.plots.canvas import GREY, INK, PALETTE, WIDTH, Figure, grid, literal, typeset

BAND = "#d55e00"
MARKERS = "os^Dv"
SERIES_COLOURS = (INK, *PALETTE[:4], PALETTE[5])


def fit(result: Posterior) -> Figure:
    """Each curve's data, the 68% and 95% bands of its predictions, and the best fit's residuals."""
    curves = result.record.curves
    if not curves:
        raise InputError("There is no fit to plot: the model supplied no data and predictions")
    size, heights = (WIDTH, 4.4 * len(curves)), [3, 1] * len(curves)
    figure, axes = grid(2 * len(curves), 1, size, height_ratios=heights)
    for curve, (main, below) in zip(curves, axes.reshape(-1, 2), strict=True):
        main.sharex(below)
        main.tick_params(labelbottom=False)
        draw_band(main, curve)
        draw_data(main, below, curve)
        main.set_title(typeset(curve.title), fontsize=10, loc="left", usetex=False)
        main.set_ylabel(typeset(curve.y_label), usetex=False)
        below.set_xlabel(typeset(curve.x_label), usetex=False)
        below.set_ylabel("residual / error", fontsize=8)
    figure.align_ylabels()
    return figure


def draw_band(axis: Any, curve: Curve) -> None:
    predictions = curve.predictions[np.isfinite(curve.predictions).all(axis=1)]
    if not predictions.size:
        return
    order = np.argsort(curve.grid)
    x = curve.grid[order]
    levels = np.quantile(predictions[:, order], [0.025, 0.16, 0.5, 0.84, 0.975], axis=0)
    axis.fill_between(x, levels[0], levels[4], color=BAND, alpha=0.2, linewidth=0, zorder=3)
    axis.fill_between(x, levels[1], levels[3], color=BAND, alpha=0.35, linewidth=0, zorder=3)
    axis.plot(x, levels[2], color=BAND, linewidth=1, zorder=4)


def draw_data(main: Any, below: Any, curve: Curve) -> None:
    series = np.array(curve.series or [""] * len(curve.x))
    residuals = (curve.y - curve.fitted) / np.where(curve.error > 0, curve.error, np.nan)
    names = list(dict.fromkeys(series.tolist()))
    handles = []
    for index, name in enumerate(names):
        own = series == name
        colour = SERIES_COLOURS[index % len(SERIES_COLOURS)]
        style = {"marker": MARKERS[index % len(MARKERS)], "ms": 2.5, "ls": "", "color": colour}
        x, error = curve.x[own], np.abs(curve.error[own])
        handles.append(main.errorbar(x, curve.y[own], error, elinewidth=0.5, alpha=0.7, **style))
        below.plot(x, residuals[own], alpha=0.7, **style)
    if (finite := residuals[np.isfinite(residuals)]).size:
        spread = f"rms residual: {np.sqrt(np.mean(finite**2)):.2f} errors"
        main.set_title(spread, fontsize=9, loc="right")
    below.axhspan(-1, 1, color=GREY, alpha=0.2, linewidth=0)
    below.axhline(0, color=BAND, linewidth=1)
    if curve.log_y:
        main.set_yscale("log")
        positive = np.concatenate([curve.y[curve.y > 0], curve.fitted[curve.fitted > 0]])
        if positive.size:  # error bars that reach zero must not stretch the axis
            main.set_ylim(positive.min() / 3, positive.max() * 3)
    if len(names) > 1:
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        labels = [f" {literal(name)}" for name in names]
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        main.legend(handles, labels, frameon=False, fontsize=8, **beside)
