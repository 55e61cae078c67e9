"""Notice ranks that are pinned to fewer cores than they need and their host has."""

import os
import socket
from collections import defaultdict

from ptmpi.parallel.team import Team


def pinning_warning(team: Team) -> str:
    """Called on every rank. On rank 0 it gives a sentence if ranks are pinned together."""
    total = os.cpu_count() or 1
    mine = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(total))
    hosts: dict[tuple[str, int], list[set[int]]] = defaultdict(list)
    for host, cores in team.gather(((socket.gethostname(), total), mine)):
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
