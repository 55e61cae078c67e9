"""Figures and the places of their panels. Lengths are in inches."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from ptmpi.report.optional import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Figure
else:
    Figure = Any  # Matplotlib is imported only when a plot is made

WIDTH = 9.0
LINE_HEIGHT = 0.22  # of a label, or of a row in a legend
DIGIT_WIDTH = 0.08  # in a tick's text


@dataclass(frozen=True)
class Margins:
    """Room for texts of known length. To measure them would take longer than all the drawing."""

    left: float = 0.75
    bottom: float = 0.5
    top: float = 0.3
    right: float = 0.3
    between_columns: float = 0.75
    between_rows: float = 0.8

    def spacing(self, rows: int, columns: int, size: tuple[float, float]) -> dict[str, Any]:
        """The keywords of a Matplotlib `GridSpec`."""
        width, height = size
        across = width - self.left - self.right - (columns - 1) * self.between_columns
        down = height - self.bottom - self.top - (rows - 1) * self.between_rows
        return {
            "left": self.left / width,
            "right": 1 - self.right / width,
            "bottom": self.bottom / height,
            "top": 1 - self.top / height,
            "wspace": self.between_columns * columns / across,
            "hspace": self.between_rows * rows / down,
        }

    def place_labels(self, axis: Any) -> None:
        shift = require("matplotlib.transforms").ScaledTranslation
        below = shift(0, LINE_HEIGHT - self.bottom, axis.figure.dpi_scale_trans)
        beside = shift(LINE_HEIGHT - self.left, 0, axis.figure.dpi_scale_trans)
        axis.xaxis.set_label_coords(0.5, 0, axis.transAxes + below)
        axis.yaxis.set_label_coords(0, 0.5, axis.transAxes + beside)


def grid(
    rows: int, columns: int, size: tuple[float, float], margins: Margins | None, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, shaped (rows, columns). With no `margins`, Matplotlib finds them."""
    figure = _new_figure(size, "none" if margins else "constrained")
    spacing = margins.spacing(rows, columns, size) if margins else {}
    axes = figure.subplots(rows, columns, squeeze=False, gridspec_kw=spacing, **options)
    for axis in axes.flat:
        _set_style(axis, margins)
    return figure, axes


def triangle(count: int, side: float, margins: Margins) -> tuple[Figure, list[list[Any]]]:
    """A square figure, and by row its axes on and below the diagonal. Inner scales are hidden."""
    figure = _new_figure((side, side), "none")
    cells = figure.add_gridspec(count, count, **margins.spacing(count, count, (side, side)))
    rows = [
        [figure.add_subplot(cells[row, place]) for place in range(row + 1)] for row in range(count)
    ]
    for row, axes in enumerate(rows):
        for place, axis in enumerate(axes):
            _set_style(axis, margins)
            axis.xaxis.set_visible(row == count - 1)
            axis.yaxis.set_visible(place == 0 and row > 0)
    return figure, rows


def _new_figure(size: tuple[float, float], layout: str) -> Figure:
    """Made through pyplot, so that `show` and notebooks display it."""
    return cast(Figure, require("matplotlib.pyplot").figure(figsize=size, layout=layout))


def _set_style(axis: Any, margins: Margins | None) -> None:
    axis.spines[["top", "right"]].set_visible(False)
    axis.tick_params(labelsize=8)
    if margins:
        margins.place_labels(axis)
