"""What `sample` and `load` return: a run's numbers, and the ways to show them."""

from os import PathLike
from pathlib import Path
from typing import Any

from ptmpi.analysis.posterior import Posterior
from ptmpi.report import export
from ptmpi.report.data import summary_data
from ptmpi.report.document import Section, render_html, render_text
from ptmpi.report.page import write_report
from ptmpi.report.plots import draws, fit, run
from ptmpi.report.sections import summary_sections
from ptmpi.report.verdict import further_reading


class Result(Posterior):
    """A finished, interrupted or running job. Check `converged` before using its figures."""

    def summary(self) -> str:
        """The verdict, the next step, intervals, modes and evidence, as text for a person."""
        more = [Section("More", [further_reading(self)])] if self.thinned.draws else []
        return render_text([*summary_sections(self), *more])

    def to_dict(self) -> dict[str, Any]:
        """The summary, unrounded, as data that strict JSON can hold."""
        return summary_data(self)

    def to_arviz(self) -> Any:
        """The draws as `InferenceData` for ArviZ 0.23, or as a `DataTree` for ArviZ 1."""
        return export.to_arviz(self)

    def export(self, path: str | PathLike[str]) -> list[Path]:
        """Write .nc (ArviZ), .csv, .txt (GetDist) or .tex, and return the files written."""
        return export.export(self, Path(path).expanduser())

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the summary and the plots as one HTML page."""
        return write_report(self, Path(path).expanduser())

    plot_corner = draws.corner
    plot_marginals = draws.marginals
    plot_trace = draws.trace
    plot_fit = fit.fit
    plot_ladder = run.ladder
    plot_history = run.history
    plot_time = run.time_spent

    def __repr__(self) -> str:
        return (
            f"<Result: {self.status}, {len(self.names)} parameters, ess {self.ess:,.0f}, "
            f"{self.evaluations:,} evaluations>"
        )

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return render_html(summary_sections(self))
