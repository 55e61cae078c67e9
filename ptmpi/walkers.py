"""The states of walkers, and the block of them that one rank owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Index = int | slice | NDArray[Any] | tuple[Any, ...]


@cache
def _getter(cls: type) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*(field.name for field in fields(cls)))


def fieldwise[Arrays: DataclassInstance](function: Callable[..., Any], *parts: Arrays) -> Arrays:
    """A dataclass whose every field is `function` of that field in each of the parts."""
    cls: type = type(parts[0])
    joined: Arrays = cls(*map(function, *map(_getter(cls), parts), strict=True))
    return joined


def concatenate[Arrays: DataclassInstance](parts: Sequence[Arrays]) -> Arrays:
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
    gradient: Floats  # (..., dim), of `log_likelihood` in the latent space; (..., 0) if unknown
    blobs: Floats  # (..., blobs)

    @staticmethod
    def plain(latent: Floats, points: Floats, log_likelihood: Floats) -> Walkers:
        """With no gradient and no blobs."""
        none = latent[..., :0]
        return Walkers(latent, points, log_likelihood, np.zeros(log_likelihood.shape), none, none)

    def __getitem__(self, index: Index) -> Walkers:
        return fieldwise(lambda array: array[index], self)

    def __setitem__(self, index: Index, states: Walkers) -> None:
        for name, array in vars(self).items():
            if array.size:
                array[index] = getattr(states, name)

    def __len__(self) -> int:
        return len(self.log_likelihood)

    def reshape(self, *shape: int) -> Walkers:
        leading, shape = self.log_likelihood.ndim, self.log_likelihood.reshape(shape).shape
        return fieldwise(lambda array: array.reshape(shape + array.shape[leading:]), self)

    def packed(self) -> Floats:
        """One buffer, (rungs, walkers, values of a state)."""
        return np.dstack(list(vars(self).values()))

    def unpacked(self, buffer: Floats) -> Walkers:
        """Views of a buffer that was packed from states of the same model as these."""
        dim = self.latent.shape[-1]
        latent, points, rest = buffer[..., :dim], buffer[..., dim : 2 * dim], buffer[..., 2 * dim :]
        end = 2 + self.gradient.shape[-1]
        return Walkers(
            latent, points, rest[..., 0], rest[..., 1], rest[..., 2:end], rest[..., end:]
        )
