"""Refuse a job that cannot fit in memory, before it waits or runs."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from ptmpi.errors import InputError

MEMORY_ADVICE = "lower walkers or rungs, or ask for more memory"
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(needed: float) -> None:
    if needed > (available := memory_limit()):
        raise InputError(
            f"this job needs about {needed / 2**30:,.1f} GiB on rank 0, which has "
            f"{available / 2**30:,.1f} GiB: {MEMORY_ADVICE}"
        )


def memory_limit() -> int:
    """Bytes: the least of the machine's, the process's, its cgroups' and the SLURM job's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(path.read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    with suppress(KeyError, ValueError):
        cpus = int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
        limits.append(int(os.environ["SLURM_MEM_PER_CPU"]) * cpus << 20)
    return min(limit for limit in limits if limit > 0)


def _cgroup_limit_files() -> Iterator[Path]:
    """Those of this process's cgroups, v1 or v2, and of all that enclose them."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = PurePath(name.lstrip("/"))
            for level in (group, *group.parents):
                if not controllers:
                    yield _CGROUPS / level / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _CGROUPS / controllers / level / "memory.limit_in_bytes"
