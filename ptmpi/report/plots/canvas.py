"""What the plots share: colours, and labels that keep users' text as text."""

from ptmpi.record import Parameter
from ptmpi.report.document import printable
from ptmpi.report.optional import require

# The Okabe-Ito colours, which readers with colour blindness can tell apart.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
GREY, INK = "#999999", "#222222"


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
