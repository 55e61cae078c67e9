"""The probability and the evidence of each of several runs."""

from typing import TYPE_CHECKING

from ptmpi.errors import InputError
from ptmpi.report.plots.canvas import GREY, PALETTE, literal
from ptmpi.report.plots.layout import WIDTH, Figure, grid

if TYPE_CHECKING:
    from ptmpi.report.comparison import Comparison


def evidences(comparison: Comparison) -> Figure:
    """Each run's probability and log Bayes factor, with one standard error."""
    if not comparison.runs:
        raise InputError("There is nothing to plot: no run has an evidence")
    runs = {run.name: run for run in comparison.runs}
    height = min(1.2 + 0.3 * len(comparison.names), 30)
    figure, ((left, right),) = grid(1, 2, (WIDTH, height), margins=None, sharey=True)
    labels = []
    for row, name in enumerate(comparison.names):
        run = runs.get(name)
        doubt = " (no evidence)" if run is None else "" if run.converged else " (not converged)"
        labels.append(literal(name) + doubt)
        if run:
            colour = PALETTE[0] if run.converged else GREY
            left.barh(row, run.probability, xerr=run.probability_error, color=colour)
            factor, error = run.log_bayes_factor, run.log_bayes_factor_error
            right.errorbar(factor, row, xerr=error, marker="o", color=colour)
    left.set_yticks(range(len(labels)), labels, usetex=False)
    left.set_ylabel(literal(comparison.over), usetex=False)
    left.set(xlabel="probability", xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
    if comparison.runs[-1].log_bayes_factor < -10:  # or the poor runs would hide the close ones
        right.set_xscale("symlog")
    right.set_xlabel("log Bayes factor against the best")
    right.grid(color=GREY, alpha=0.3)
    return figure
