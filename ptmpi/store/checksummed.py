"""HDF5 files that are either whole and unchanged, or known not to be.

A file is written under a temporary name, synced, and renamed. Its user block, which HDF5 leaves
alone, holds the length and CRC-32 of all the rest, so damage is found before HDF5 reads a byte.
"""

import io
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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


def write(
    path: Path, sections: Mapping[str, object], fill: Callable[[Path], None] | None = None
) -> int:
    """Write each value as a group of that name, and return the file's checksum.

    `fill` may write into the temporary file's datasets before its checksum is taken.
    """
    try:
        with replacing(path, path.with_name(path.name + TEMPORARY)) as temporary:
            # HDF5 does not recover well from a full disk, so it only ever grows a file in memory.
            temporary.write_bytes(_image(sections).getbuffer())
            if fill is not None:
                fill(temporary)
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


def _image(sections: Mapping[str, object]) -> io.BytesIO:
    image = io.BytesIO()
    with h5py.File(image, "w", userblock_size=_HEADER_BYTES) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, value in sections.items():
            arrays: dict[str, Array] = {}
            text = json.dumps(encode(value, arrays, name))
            group = file.create_group(name)
            group.create_dataset("json", data=np.frombuffer(text.encode(), np.uint8))
            for path, array in arrays.items():
                group.create_dataset(path.removeprefix(f"{name}/"), data=array)
    return image


def _measure(file: BinaryIO) -> tuple[int, bytes]:
    """The checksum of what follows the header, and the header that goes with it."""
    file.seek(_HEADER_BYTES)
    checksum = 0
    while piece := file.read(1 << 20):
        checksum = zlib.crc32(piece, checksum)
    header = f"ptmpi bytes={file.tell()} crc32={checksum:08x}\n"
    return checksum, header.encode().ljust(_HEADER_BYTES, b"\0")
