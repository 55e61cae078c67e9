"""What the plots share: figures, colours, and labels that keep users' text as text."""

from typing import TYPE_CHECKING, Any, cast

from ptmpi.record import Parameter
from ptmpi.report.document import printable
from ptmpi.report.optional import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Figure
else:
    Figure = Any  # Matplotlib is imported only when a plot is made

# The Okabe-Ito colours, which readers with colour blindness can tell apart.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
GREY, INK = "#999999", "#222222"
WIDTH = 9.0  # inches


def new_figure(size: tuple[float, float], layout: str) -> Figure:
    """Made through pyplot, so that `show` and notebooks display it."""
    return cast(Figure, require("matplotlib.pyplot").figure(figsize=size, layout=layout))


def grid(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, shaped (rows, columns)."""
    figure = new_figure(size, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for axis in axes.flat:
        set_style(axis)
    return figure, axes


def set_style(axis: Any) -> None:
    axis.spines[["top", "right"]].set_visible(False)
    axis.tick_params(labelsize=8)


def mode_colour(number: int) -> str:
    return PALETTE[number - 1] if 1 <= number <= len(PALETTE) else GREY


def literal(text: str) -> str:
    return printable(text).replace("$", r"\$")


def typeset(text: str) -> str:
    """A label keeps its mathematics between dollar signs, if Matplotlib can set that."""
    if "$" not in text:
        return literal(text)
    try:
        require("matplotlib.mathtext").MathTextParser("path").parse(printable(text))
    except ValueError:
        return literal(text)
    return printable(text)


def axis_label(parameter: Parameter) -> str:
    named = parameter.label == parameter.name
    label = literal(parameter.name) if named else typeset(parameter.label)
    return f"{label} ({typeset(parameter.unit)})" if parameter.unit else label
