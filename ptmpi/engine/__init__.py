"""The sampler as pure functions of its state. It knows nothing of MPI, files or the clock."""

from ptmpi.engine.judging.outcome import glance, report
from ptmpi.engine.restart import from_restart, to_restart
from ptmpi.engine.reviewing import begin, review
from ptmpi.engine.state.grid import Grid, Place
from ptmpi.engine.state.plan import Plan
from ptmpi.engine.state.run import Run, affordable_steps
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.settings import Settings
from ptmpi.engine.state.trace import Leg, join
from ptmpi.engine.steps.advancing import advance

__all__ = [
    "Grid",
    "Leg",
    "Place",
    "Plan",
    "Run",
    "Sampler",
    "Settings",
    "advance",
    "affordable_steps",
    "begin",
    "from_restart",
    "glance",
    "join",
    "report",
    "review",
    "to_restart",
]
