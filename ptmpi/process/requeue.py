"""What outlasts a stopped job in its process, and whether a job script should requeue it."""

import os
from dataclasses import dataclass, field
from signal import Signals

from ptmpi.errors import ModelError
from ptmpi.process.signals import Reason


@dataclass
class ProcessHistory:
    signal: Signals | None = None  # a SIGUSR1 or SIGTERM, which asks the whole script to end
    has_gained: bool = False  # whether any of its jobs has added evaluations to a save


history = ProcessHistory()


@dataclass(frozen=True, order=True)
class Hang:
    """What was stuck when a job had to stop. Two are equal if they are in the same place."""

    message: str = field(compare=False)
    arguments: tuple[float, ...] = ()  # of the call, if its rank could tell
    ranks: tuple[int, ...] = ()  # or else those that did not answer


def refuse_requeue(reason: Reason, hang: Hang | None = None) -> None:
    """For a job that got no further: raise if its next try would end the same way.

    Job scripts requeue on status 75. That must not follow a stuck call, or the time limit of a job
    that SLURM has already requeued.
    """
    is_requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    if hang and reason is not Reason.SIGINT:
        raise ModelError(
            f"stopped by {reason.value}, and another try would get no further: {hang.message}"
        )
    if is_requeued and reason in (Reason.SIGUSR1, Reason.TIME_LIMIT) and not history.has_gained:
        raise ModelError(
            "the job used up its time with nothing gained, so another try would not help: give it "
            "a longer time limit, or a shorter notice with --signal"
        )
