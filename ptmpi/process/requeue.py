"""What outlasts a stopped job in its process, and whether a job script should requeue it."""

import os
from dataclasses import dataclass

from ptmpi.errors import ModelError
from ptmpi.process.signals import TIME_LIMIT


@dataclass
class ProcessHistory:
    signal: str = ""  # a SIGUSR1 or SIGTERM, which asks the whole script to end
    has_gained: bool = False  # whether any of its jobs has added evaluations to a save


history = ProcessHistory()


def refuse_requeue(reason: str, hang: str = "") -> None:
    """For a job that got no further: raise if its next try would end the same way.

    Job scripts requeue on status 75. That must not follow a stuck call, or the time limit of a job
    that SLURM has already requeued.
    """
    is_requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    if hang and reason != "SIGINT":
        raise ModelError(f"stopped by {reason}, and another try would get no further: {hang}")
    if is_requeued and reason in ("SIGUSR1", TIME_LIMIT) and not history.has_gained:
        raise ModelError(
            "the job used up its time with nothing gained, so another try would not help: give it "
            "a longer time limit, or a shorter notice with --signal"
        )
