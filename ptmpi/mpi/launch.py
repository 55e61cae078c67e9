"""What the launcher did: whether it started this process, with which others, on which cores."""

import os
import socket
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from ptmpi.errors import InputError
from ptmpi.mpi.communicator import Communicator

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# The innermost launcher comes first: mpirun may itself use srun to reach the nodes.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS_WITHOUT_SIZE = ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE")
_RANKS = ("OMPI_COMM_WORLD_RANK", *_RANKS_WITHOUT_SIZE, "SLURM_PROCID")
_SIZES_ON_THIS_NODE = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")


def connect(comm: Intracomm | None = None) -> Communicator:
    """The ranks of `comm`, or else all that were launched. A lone process never starts MPI."""
    oversubscribed = (_announced(_SIZES_ON_THIS_NODE) or 1) > (os.cpu_count() or 1)
    if comm is None:
        comm = _world(oversubscribed)
    if comm is None or comm.size == 1:
        return Communicator()
    from ptmpi.mpi.library import MpiCommunicator

    return MpiCommunicator(comm, oversubscribed)


def is_first_process() -> bool:
    """Whether this is the process to explain an error that all have. It does not start MPI."""
    return not _announced(_RANKS)


def _world(oversubscribed: bool) -> Intracomm | None:
    if _is_typed_in_srun_shell():
        return None
    launched = _announced(_SIZES)
    hinted = launched is None and any(name in os.environ for name in _RANKS_WITHOUT_SIZE)
    if (launched or 1) == 1 and not hinted and "mpi4py.MPI" not in sys.modules:
        return None
    if oversubscribed:
        # Otherwise MPICH's own waits spin on a core that the awaited rank needs.
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "a launcher started several ranks, but mpi4py finds no MPI library: "
            "load your site's MPI module, or install the extra [mpich]"
        ) from error
    if not MPI.Is_initialized():
        MPI.Init()
    if MPI.COMM_WORLD.size == 1 and (launched or 1) > 1:
        library = MPI.get_vendor()[0]
        raise InputError(
            f"the launcher started {launched} processes, but {library} sees each one alone: use "
            f"the mpirun that belongs to {library}, or srun with --mpi=pmi2 (MPICH) or "
            "--mpi=pmix (Open MPI)"
        )
    return MPI.COMM_WORLD


def _is_typed_in_srun_shell() -> bool:
    """Under `srun -n 4 --pty bash` the tasks are the shells, and a command only inherits from one.

    A further launcher's ranks inherit too. But mpirun adds its own variables, and srun gives its
    tasks a pipe for input.
    """
    task = os.environ.get("SLURM_TASK_PID", "")
    by_mpirun = any(name in os.environ for name in (*_SIZES_ON_THIS_NODE, "MV2_COMM_WORLD_SIZE"))
    if "SLURM_PTY_PORT" not in os.environ or by_mpirun or task == str(os.getpid()):
        return False
    return not Path(f"/proc/{task}/fd/0").is_fifo()


def _announced(names: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def pinning_warning(comm: Communicator) -> str:
    """Called on every rank. On rank 0 it gives a sentence if ranks are pinned together."""
    total = os.cpu_count() or 1
    mine = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(total))
    hosts: dict[tuple[str, int], list[set[int]]] = defaultdict(list)
    for host, cores in comm.gather(((socket.gethostname(), total), mine)):
        hosts[host].append(cores)
    for (name, available), ranks in hosts.items():
        if (used := len(set().union(*ranks))) < min(len(ranks), available):
            return (
                f"{len(ranks)} ranks on {name} are pinned to {used} of its {available} cores, so "
                "they take turns, and the time in the likelihood includes that wait. Ask for a "
                "core for each rank, or lift the binding (mpirun --bind-to none, srun "
                "--cpu-bind=none)"
            )
    return ""
