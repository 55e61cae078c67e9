"""Parallel HDF5: every rank writes its own block of the walkers into the state file."""

from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np

from ptmpi.store.codec import Array
from ptmpi.walkers import Block


def is_parallel() -> bool:
    return bool(h5py.get_config().mpi)


def write_block(comm: object, path: Path, block: Block, arrays: Mapping[str, Array]) -> None:
    """Fill part of existing [rung, walker, ...] datasets. Every rank of `comm` must call this."""
    with h5py.File(path, "r+", driver="mpio", comm=comm) as file:
        file.attrs["driver"] = np.bytes_(file.driver)
        for name, array in arrays.items():
            file[name][block.index] = array


def holds(path: Path, arrays: Mapping[str, Array]) -> bool:
    """Whether the blocks add up to these arrays, as this node sees the file."""
    with path.open("rb") as handle, h5py.File(handle, "r") as file:
        return all(np.array_equal(file[name], array, True) for name, array in arrays.items())
