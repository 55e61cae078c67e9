"""What `sample` and `load` return: a run's numbers, and the ways to show them."""

from ptmpi.analysis.posterior import Posterior
from ptmpi.report.data import summary_data
from ptmpi.report.document import Section, render_html, render_text
from ptmpi.report.export import export, to_arviz
from ptmpi.report.methods import methods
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

    to_dict = summary_data
    methods = methods
    to_arviz = to_arviz
    export = export
    report = write_report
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

    __str__ = summary

    def _repr_html_(self) -> str:
        return render_html(summary_sections(self))
