"""The user's likelihood, and what it may return beside its value: a gradient and blobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.model.calls import UserFunction, WrongReturnError, read_array

STAND_IN = -1e10  # a whole number this low stands for a zero likelihood


def is_zero(log_likelihood: Floats) -> Bools:
    return np.asarray((log_likelihood <= STAND_IN) & (log_likelihood == np.floor(log_likelihood)))


@dataclass(frozen=True)
class Likelihood(UserFunction):
    """With a gradient or blobs, a point's value is a row that holds them too, in that order."""

    has_gradient: bool = False
    blobs: tuple[str, ...] = ()

    @cached_property
    def gradient_size(self) -> int:
        return self.has_gradient * len(self.signature.free)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        extra = self.gradient_size + len(self.blobs)
        return (1 + extra,) if extra else ()

    def split(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Values (n,), gradients in the free parameters (n, dim or 0), and blobs (n, blobs)."""
        rows, end = rows if self.shape else rows[:, None], 1 + self.gradient_size
        return rows[:, 0], rows[:, 1:end], rows[:, end:]

    def _read(self, returned: Any, batch: tuple[int, ...]) -> Floats:
        is_row = not batch and isinstance(returned, np.ndarray) and returned.ndim == 1
        if not self.shape:
            try:
                return super()._read(returned, batch)
            except WrongReturnError:
                if isinstance(returned, tuple) and len(returned) > 1:
                    raise WrongReturnError(
                        f"{len(returned)} values (name all but the first with blobs=[...])"
                    ) from None
                raise
        is_sequence = is_row or isinstance(returned, tuple | list)
        first, *rest = returned if is_sequence and len(returned) else [returned]
        rows, values = self.blank(*batch), super()._read(first, batch)
        rows[..., 0] = values
        if (is_zero(values) | np.isnan(values)).all():
            return rows  # an early return need not bring the rest
        wanted = ["gradient"] * self.has_gradient + list(self.blobs)
        if len(rest) != len(wanted):
            raise WrongReturnError(
                f"{1 + len(rest)} value{'s' * bool(rest)} in place of the {1 + len(wanted)} of "
                f"(log_likelihood, {', '.join(wanted)})"
            )
        if self.has_gradient:
            rows[..., 1 : 1 + self.gradient_size] = self._gradient(rest.pop(0), batch)
        for column, (name, blob) in enumerate(zip(self.blobs, rest, strict=True), -len(rest)):
            rows[..., column] = _part(blob, batch, f"the blob {name!r}")
        return rows

    def _gradient(self, given: Any, batch: tuple[int, ...]) -> Floats:
        order, free = self.signature.order, self.signature.free
        if not isinstance(given, Mapping):
            whole = _part(given, (*batch, len(order)), f"the gradient in {', '.join(order)}")
            return whole[..., self.signature.is_free]
        if missing := [name for name in free if name not in given]:
            raise WrongReturnError(f"a gradient without {missing[0]!r}")
        return np.stack([_part(given[n], batch, f"the gradient in {n!r}") for n in free], axis=-1)


def _part(given: Any, shape: tuple[int, ...], what: str) -> Floats:
    try:
        values = read_array(given, "fiub", dimensionless=False)
    except WrongReturnError as wrong:
        raise WrongReturnError(f"{wrong} for {what}") from None
    if values.squeeze().shape != tuple(size for size in shape if size != 1):
        wanted = f"shape {shape}" if shape else "one value"
        raise WrongReturnError(f"shape {values.shape} in place of {wanted} for {what}")
    return values.reshape(shape)
