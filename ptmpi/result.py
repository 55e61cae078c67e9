"""What `sample` and `load` return: a run's numbers, and the ways to show them."""

from ptmpi.analysis.posterior import Posterior
from ptmpi.report.sections import summary_sections
from ptmpi.report.text import render_text


class Result(Posterior):
    """A finished, interrupted or running job. Check `converged` before using its figures."""

    def summary(self) -> str:
        """The verdict, the next step, intervals, modes and evidence, as text for a person."""
        return render_text(summary_sections(self))
