"""Parallel HDF5: every rank writes its own parts of some datasets."""

from collections.abc import Mapping
from pathlib import Path

import h5py

from ptmpi.store.codec import Array


def is_parallel() -> bool:
    return bool(h5py.get_config().mpi)


def write_parts(
    comm: object, path: Path, parts: Mapping[str, tuple[tuple[slice, ...], Array] | None]
) -> None:
    """Every rank of `comm` calls this with the same datasets, even if it has no part of them."""
    with h5py.File(path, "r+", driver="mpio", comm=comm) as file:
        for name, part in parts.items():
            dataset = file[name]  # which allocates its space, on all ranks together
            if part is not None and part[1].size:
                dataset[part[0]] = part[1]
