"""HDF5 files that are either whole and unchanged, or known not to be.

A file is written under a temporary name, synced, and renamed. Its user block, which HDF5 leaves
alone, holds the length and CRC-32 of all the rest, so damage is found before HDF5 reads a byte.
"""

import io
import json
import zlib
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from ptmpi.errors import StorageError
from ptmpi.files import replacing
from ptmpi.store.codec import Array, decode, encode

FORMAT_VERSION = 2
TEMPORARY = ".partial"
_HEADER_BYTES = 512


class DamagedError(StorageError):
    """A file is missing, cut short or changed."""


@dataclass(frozen=True)
class Delegated:
    """Arrays that other processes hold, and write into a file before its checksum is taken."""

    keys: Mapping[int, Any]  # what they call each array, by its id
    write: Callable[[Path, dict[str, Any]], None]  # takes the file, and each dataset's key


def write(path: Path, sections: Mapping[str, object], delegated: Delegated | None = None) -> int:
    """Write each value as a group of that name, and return the file's checksum."""
    try:
        with replacing(path, path.with_name(path.name + TEMPORARY)) as temporary:
            # HDF5 does not recover well from a full disk, so it grows the file in memory.
            image, missing = _image(sections, delegated.keys if delegated else ())
            temporary.write_bytes(image.getbuffer())
            if delegated and missing:
                keys = {name: delegated.keys[id(array)] for name, array in missing.items()}
                delegated.write(temporary, keys)
                _require_written(temporary, missing)
            with temporary.open("r+b") as file:
                checksum, header = _measure(file)
                file.seek(0)
                file.write(header)
    except OSError as error:
        reason = error.strerror or error
        raise StorageError(f"could not write {path}: {reason}. Earlier saves are intact") from error
    return checksum


@contextmanager
def verified(path: Path, checksum: int | None = None) -> Iterator[BinaryIO]:
    """Open a file that matches its header, and `checksum` if given."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise DamagedError(f"{path} is missing") from None
    except OSError as error:
        raise StorageError(f"could not read {path}: {error.strerror}") from error
    with file:
        header = file.read(_HEADER_BYTES)
        found, expected_header = _measure(file)
        if header != expected_header or checksum not in (None, found):
            raise DamagedError(f"{path} is damaged")
        yield file


@contextmanager
def opened(path: Path, checksum: int | None = None) -> Iterator[h5py.File]:
    # Reading through the handle that was verified also survives the file's removal.
    with verified(path, checksum) as handle, h5py.File(handle, "r") as file:
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise StorageError(
                f"{path} has format {version}, and this ptmpi reads up to format "
                f"{FORMAT_VERSION}: install a newer one"
            )
        yield file


def read(file: h5py.File, section: str, hint: Any) -> Any:
    tree = json.loads(file[f"{section}/json"][()].tobytes())
    return decode(tree, hint, lambda path: file[path][()])


def _image(
    sections: Mapping[str, object], left_out: Container[int]
) -> tuple[io.BytesIO, dict[str, Array]]:
    """And the arrays whose ids are `left_out`, by the dataset that awaits each.

    An array that appears twice, as the walkers do, is stored once under both names.
    """
    image, missing = io.BytesIO(), {}
    first_names: dict[int, str] = {}
    arrays: dict[str, Array] = {}
    with h5py.File(image, "w", userblock_size=_HEADER_BYTES) as file:
        for name, value in sections.items():
            text = json.dumps(encode(value, arrays, name))
            file[f"{name}/json"] = np.frombuffer(text.encode(), np.uint8)
        for name, array in arrays.items():
            if (first := first_names.setdefault(id(array), name)) != name:
                file[name] = file[first]
            elif id(array) in left_out:
                file.create_dataset(name, array.shape, array.dtype)
                missing[name] = array
            else:
                file[name] = array
        file.attrs["format_version"] = FORMAT_VERSION
        if missing:
            file.attrs["driver"] = np.bytes_("mpio")
    return image, missing


def _require_written(path: Path, arrays: Mapping[str, Array]) -> None:
    with path.open("rb") as handle, h5py.File(handle, "r") as file:
        if not all(np.array_equal(file[name], array, True) for name, array in arrays.items()):
            raise RuntimeError("the parts that other ranks wrote did not all reach the file")


def _measure(file: BinaryIO) -> tuple[int, bytes]:
    """The checksum of what follows the header, and the header that goes with it."""
    file.seek(_HEADER_BYTES)
    checksum = 0
    while piece := file.read(1 << 20):
        checksum = zlib.crc32(piece, checksum)
    header = f"ptmpi bytes={file.tell()} crc32={checksum:08x}\n"
    return checksum, header.encode().ljust(_HEADER_BYTES, b"\0")
