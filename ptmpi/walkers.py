"""The states of walkers, and the block of them that one rank owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Arrays = TypeVar("Arrays", bound="DataclassInstance")
Index = int | slice | NDArray[Any] | tuple[Any, ...]


def fieldwise(function: Callable[..., Any], *parts: Arrays) -> Arrays:
    """A dataclass whose every field is `function` of that field in each of the parts."""
    names = [field.name for field in fields(parts[0])]
    return replace(parts[0], **{n: function(*(getattr(p, n) for p in parts)) for n in names})


def concatenate(parts: Sequence[Arrays]) -> Arrays:
    """Dataclasses of arrays, end to end along their first axis."""
    return fieldwise(lambda *arrays: np.concatenate(arrays), *parts)


@dataclass(frozen=True)
class Block:
    """Some rungs of some walkers."""

    rungs: range
    walkers: range

    @property
    def index(self) -> tuple[slice, slice]:
        rungs, walkers = self.rungs, self.walkers
        return slice(rungs.start, rungs.stop), slice(walkers.start, walkers.stop)


@dataclass(frozen=True)
class Walkers:
    """States of any leading shape. A run's are (rungs, walkers), from the coldest rung."""

    latent: Floats  # (..., dim)
    points: Floats  # the same in the user's parameters
    log_likelihood: Floats  # (...)
    from_prior: Floats  # 1 if the state has been at beta = 0 since it was last at T=1, or else 0

    def __getitem__(self, index: Index) -> "Walkers":
        return fieldwise(lambda array: array[index], self)

    def __setitem__(self, index: Index, states: "Walkers") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(states, field.name)

    def __len__(self) -> int:
        return len(self.log_likelihood)

    def reshape(self, *shape: int) -> "Walkers":
        leading = self.log_likelihood.ndim
        return fieldwise(lambda array: array.reshape(shape + array.shape[leading:]), self)

    def packed(self) -> Floats:
        """One buffer, (rungs, walkers, 2 dim + 2)."""
        return np.dstack([self.latent, self.points, self.log_likelihood, self.from_prior])

    @staticmethod
    def unpacked(buffer: Floats) -> "Walkers":
        latent, points = np.split(buffer[..., :-2], 2, axis=-1)
        return Walkers(latent, points, buffer[..., -2], buffer[..., -1])
