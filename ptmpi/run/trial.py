"""Find out whether the likelihood works in the forked ranks of `processes`."""

from collections.abc import Callable, Collection
from contextlib import suppress

from ptmpi.calls.evaluator import Evaluator
from ptmpi.calls.isolation import allowed_draws
from ptmpi.errors import ModelError
from ptmpi.mpi.collective import collectively
from ptmpi.mpi.forks import ForkCommunicator

_ALONE = (
    "the likelihood does not return in a forked process, so the job runs in one process. It may "
    "rely on threads, as JAX and a Pool do, or on a running subprocess. `ptmpi run --processes` "
    "and mpirun avoid that, by building the model in each process"
)


def try_forks(comm: ForkCommunicator, evaluator: Evaluator, say: Callable[[str], None]) -> None:
    """Every rank makes the same call. If it returns on rank 0 alone, that rank goes on alone."""

    def times_out() -> bool:
        with suppress(ModelError):  # the checks that follow explain it better
            with evaluator.inside_model():
                latent = allowed_draws(evaluator.model)[0]
            evaluator.call(latent[:1], nan_is_zero=True)
        return evaluator.take_counts().timeouts > 0

    def give_up_on(stuck: Collection[int], seconds: float = 0.0) -> None:
        if comm.rank == 0 and comm.size > 1 and list(stuck) == list(range(1, comm.size)):
            comm.dismiss()
            say(_ALONE)
        elif seconds:
            name_late_ranks(stuck, seconds)

    name_late_ranks, comm.on_late = comm.on_late, give_up_on
    answers = comm.gather(collectively(comm, times_out))
    comm.on_late = name_late_ranks
    give_up_on([rank for rank, has_timed_out in enumerate(answers) if has_timed_out])
