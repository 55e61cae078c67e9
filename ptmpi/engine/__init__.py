"""The sampler as pure functions of its state. It knows nothing of MPI, files or the clock."""

from ptmpi.engine.advancing import advance
from ptmpi.engine.grid import Grid, Place
from ptmpi.engine.outcome import glance, report
from ptmpi.engine.plan import Plan
from ptmpi.engine.reviewing import begin, review
from ptmpi.engine.run import Run, affordable_steps
from ptmpi.engine.sampler import Sampler
from ptmpi.engine.settings import Settings
from ptmpi.engine.trace import Leg, join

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
    "glance",
    "join",
    "report",
    "review",
]
