"""Blobs as emcee, dynesty and nautilus return them, spread out into one value for each name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import NEARBY, probe_cube
from ptmpi.model.adapters.common import as_array
from ptmpi.model.calls import Function, WrongReturnError
from ptmpi.model.declaration import read_blobs
from ptmpi.model.model import Model
from ptmpi.model.returns import is_zero


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return ["_".join(map(str, (name, *index))) for index in np.ndindex(shape)]


def with_blobs(
    call: Function,
    priors: Any,
    vectorized: bool,
    options: dict[str, Any],
    derived: Sequence[str] = (),
) -> Model:
    """With `derived`, `call` gives the likelihood's own return value, and those columns."""
    blobs, flag, dtype = (options.pop(key, None) for key in ("blobs", "blob", "blobs_dtype"))
    names = _given_names(flag if blobs is None else blobs, dtype)

    def log_likelihood(x: Any) -> Any:
        returned, columns = call(x) if derived else (call(x), ())
        values = *_spread(returned, names or (), len(as_array(x)) if vectorized else None), *columns
        return values if values[1:] else values[0]

    if names is None:
        own = (lambda x: call(x)[0]) if derived else call
        names = _found_names(_trial_returns(own, priors, vectorized, options))
    return Model(log_likelihood, priors, vectorized, blobs=[*names, *derived], **options)


def _given_names(blobs: Any, blobs_dtype: Any) -> tuple[str, ...] | None:
    """None if the blobs are wanted, but have no names."""
    if blobs is True:
        return None
    if (names := read_blobs(None if blobs is False else blobs, ())) or blobs_dtype is None:
        return names
    try:
        dtype = np.dtype(blobs_dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"blobs_dtype must be a NumPy dtype: {error}") from None
    fields = dtype.names or ()
    return tuple(each for name in fields for each in element_names(name, dtype[name].shape)) or None


def _trial_returns(
    call: Function, priors: Any, vectorized: bool, options: Mapping[str, Any]
) -> Iterator[Any]:
    """For single points that the prior allows: any guesses, and then some near its middle."""
    returns: list[Any] = []

    def recording(x: Any) -> Any:
        returned = call(x)
        returns.append(_rows(returned, 1)[0] if vectorized else returned)
        return -np.inf  # so that a flat prior is not widened, at the cost of more calls

    shaping = options.keys() & {"by_name", "constraints", "log_prior", "guess"}
    model = Model(recording, priors, vectorized, **{key: options[key] for key in shaping})
    for latent in np.vstack([model.guess, NEARBY * ndtri(probe_cube(model.dim))]):
        returns.clear()
        model.evaluate(latent[None], nan_is_zero=True)
        yield from returns


def _found_names(rows: Iterable[Any]) -> tuple[str, ...]:
    """Names for the blobs of the first of some calls that has a likelihood."""
    for row in rows:
        value, *blobs = row if _is_sequence(row) else [row]
        if not _is_void(value):
            if len(blobs) == 1 and isinstance(blobs[0], Mapping):
                return tuple(_by_entry(blobs[0]))
            return tuple(element_names("blob", (len(list(_leaves(blobs, ()))),)))
    raise InputError("no trial point has a likelihood, so name its blobs with blobs=[...]")


def _spread(returned: Any, names: Sequence[str], batch: int | None) -> tuple[Any, ...]:
    """(log_likelihood, *blobs) for one point, or in columns for a `batch` of so many.

    With no `names`, any blobs are dropped.
    """
    if batch is not None:
        if _in_columns(returned, batch) and not names:
            return (returned[0],)
        if not (isinstance(returned, tuple | list) or (names and np.ndim(returned) == 2)):
            return (returned,)
        return tuple(
            zip(*(_spread(row, names, None) for row in _rows(returned, batch)), strict=True)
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


def _by_entry(blob: Mapping[Any, Any]) -> dict[str, Any]:
    """With each array in it spread out, as into flux_0 and flux_1."""
    entries: dict[str, Any] = {}
    for key, value in blob.items():
        entries |= zip(element_names(key, np.shape(value)), np.ravel(value), strict=True)
    return entries


def _leaves(blob: Any, names: Sequence[str]) -> Iterator[Any]:
    if isinstance(blob, Mapping):
        entries = _by_entry(blob)
        blob = [entries[name] for name in names if name in entries] or list(entries.values())
    if not _is_sequence(blob):
        yield blob
        return
    for part in blob:
        yield from _leaves(part, names)
