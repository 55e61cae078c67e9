"""Refuse a job that cannot fit in memory, before it waits or runs."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from ptmpi.errors import InputError


def require_memory(needed: float) -> None:
    if needed > (available := memory_limit()):
        raise InputError(
            f"this job needs about {needed / 2**30:,.1f} GiB on rank 0, which has "
            f"{available / 2**30:,.1f} GiB: lower walkers or rungs, or ask for more memory"
        )


def memory_limit() -> int:
    """Bytes: the least of the machine's, the process's, the container's and the SLURM job's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    return min(limit for limit in limits if limit > 0)
