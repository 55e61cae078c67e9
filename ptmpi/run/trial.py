"""Find out whether the model works in the forked ranks of `processes`."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

from ptmpi.calls.evaluator import Evaluator
from ptmpi.calls.isolation import allowed_draws
from ptmpi.calls.watchdog import LATE_FACTOR
from ptmpi.errors import ModelError
from ptmpi.mpi.collective import collectively
from ptmpi.mpi.communicator import Communicator
from ptmpi.mpi.forks import ForkCommunicator

Say = Callable[[str], None]

_ALONE = (
    "the model does not return in a forked process, so the job runs in one process. It may rely on "
    "threads, as JAX and a Pool do, or on a running subprocess. `ptmpi run --processes` and mpirun "
    "avoid that, by building the model in each process"
)


def collectively_or_alone[T](comm: Communicator, action: Callable[[], T], say: Say) -> T:
    """As `collectively`, but if every forked rank hangs in `action`, rank 0 goes on alone."""
    on_late = comm.on_late

    def timed() -> T:
        start, value = time.monotonic(), action()
        comm.allow(LATE_FACTOR * (time.monotonic() - start))
        return value

    def give_up(late: Collection[int], seconds: float) -> None:
        if not _dismissed(comm, late, say):
            on_late(late, seconds)

    comm.on_late, late_after = give_up, comm.late_after
    try:
        return collectively(comm, timed)
    finally:
        comm.on_late, comm.late_after = on_late, late_after


def try_forks(comm: Communicator, evaluator: Evaluator, say: Say) -> None:
    """Every rank makes the same call, which must not hang or time out in the forks alone."""

    def times_out() -> bool:
        with suppress(ModelError):  # the checks that follow explain it better
            with evaluator.inside_model():
                latent = allowed_draws(evaluator.model)[0]
            evaluator.call(latent[:1], nan_is_zero=True)
        return evaluator.take_counts().timeouts > 0

    if isinstance(comm, ForkCommunicator) and comm.size > 1:
        answers = comm.gather(collectively_or_alone(comm, times_out, say))
        _dismissed(comm, [rank for rank, timed_out in enumerate(answers) if timed_out], say)


def _dismissed(comm: Communicator, stuck: Collection[int], say: Say) -> bool:
    if not isinstance(comm, ForkCommunicator) or not stuck:
        return False
    if are_all := comm.rank == 0 and list(stuck) == list(range(1, comm.size)):
        comm.dismiss()
        say(_ALONE)
    return are_all
