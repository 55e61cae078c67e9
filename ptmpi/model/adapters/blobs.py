"""Blobs as emcee, dynesty and nautilus return them, spread out into one value for each name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ptmpi.errors import InputError
from ptmpi.model.calls import WrongReturnError
from ptmpi.model.declaration import read_blobs
from ptmpi.model.returns import is_zero


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return ["_".join(map(str, (name, *index))) for index in np.ndindex(shape)]


def blob_names(blobs: Any, blobs_dtype: Any) -> tuple[str, ...] | None:
    """None if the blobs are wanted, but have no names."""
    if blobs is True:
        return None
    if (names := read_blobs(blobs, ())) or blobs_dtype is None:
        return names
    try:
        dtype = np.dtype(blobs_dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"blobs_dtype must be a NumPy dtype: {error}") from None
    fields = dtype.names or ()
    return tuple(each for name in fields for each in element_names(name, dtype[name].shape)) or None


def found_names(returns: Iterable[Any], batch: int | None) -> tuple[str, ...]:
    """Names for the blobs of the first of some calls that has a likelihood."""
    for returned in returns:
        row = returned if batch is None else _rows(returned, batch)[0]
        value, *blobs = row if _is_sequence(row) else [row]
        if not _is_void(value):
            if len(blobs) == 1 and isinstance(blobs[0], Mapping):
                return tuple(map(str, blobs[0]))
            return tuple(element_names("blob", (len(list(_leaves(blobs, ()))),)))
    raise InputError("no trial point has a likelihood, so name its blobs with blobs=[...]")


def spread(returned: Any, names: Sequence[str], batch: int | None) -> tuple[Any, ...]:
    """(log_likelihood, *blobs) for one point, or in columns for a `batch` of so many.

    With no `names`, any blobs are dropped.
    """
    if batch is not None:
        if _in_columns(returned, batch) and not names:
            return (returned[0],)
        if not (isinstance(returned, tuple | list) or (names and np.ndim(returned) == 2)):
            return (returned,)
        return tuple(
            zip(*(spread(row, names, None) for row in _rows(returned, batch)), strict=True)
        )
    if not (isinstance(returned, tuple | list) or (names and _is_sequence(returned))):
        returned = [returned]
    if not names or _is_void(returned[0]):  # an early return may have anything for blobs
        return (returned[0], *[np.nan] * len(names))
    if len(blobs := list(_leaves(returned[1:], names))) != len(names):
        raise WrongReturnError(f"{len(blobs)} blob values for the names {', '.join(names)}")
    return (returned[0], *blobs)


def _in_columns(returned: Any, batch: int) -> bool:
    """nautilus returns a tuple of columns, and emcee a list of rows."""
    return isinstance(returned, tuple) and np.shape(returned[0]) == (batch,)


def _rows(returned: Any, batch: int) -> Any:
    return list(zip(*returned, strict=True)) if _in_columns(returned, batch) else returned


def _is_sequence(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.void):
        return value.ndim > 0 or bool(value.dtype.names)
    return isinstance(value, tuple | list)


def _is_void(value: Any) -> bool:
    number = np.asarray(value, float)
    return bool((is_zero(number) | np.isnan(number)).all())


def _leaves(blob: Any, names: Sequence[str]) -> Iterator[Any]:
    if isinstance(blob, Mapping):
        blob = [blob[name] for name in names if name in blob] or list(blob.values())
    if not _is_sequence(blob):
        yield blob
        return
    for part in blob:
        yield from _leaves(part, names)
