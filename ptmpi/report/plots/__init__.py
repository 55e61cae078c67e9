"""Each plot takes a result and returns a Matplotlib figure. They need the extra [report]."""

from ptmpi.report.plots.draws import corner, marginals, trace
from ptmpi.report.plots.fit import fit
from ptmpi.report.plots.run import history, ladder, time_spent

__all__ = ["corner", "fit", "history", "ladder", "marginals", "time_spent", "trace"]
