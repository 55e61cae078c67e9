"""The walkers' states, and the part of them that one rank owns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Floats

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Arrays = TypeVar("Arrays", bound="DataclassInstance")
DOWN, UP = -1.0, 1.0  # a state's heading: it last touched the hottest rung, or T=1 after that


def fieldwise(function: Callable[..., Any], *parts: Arrays) -> Arrays:
    """A dataclass whose every field is `function` of that field in each of the parts."""
    names = [field.name for field in fields(parts[0])]
    return replace(parts[0], **{n: function(*(getattr(p, n) for p in parts)) for n in names})


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Dataclasses of arrays, end to end along their first axis."""
    return fieldwise(lambda *arrays: np.concatenate(arrays), *parts)


@dataclass(frozen=True)
class Place:
    rungs: range
    walkers: range

    @property
    def index(self) -> tuple[slice, slice]:
        rungs, walkers = self.rungs, self.walkers
        return slice(rungs.start, rungs.stop), slice(walkers.start, walkers.stop)


@dataclass(frozen=True)
class Grid:
    """Rungs run from the copies of the coldest to the hottest."""

    latent: Floats  # (rungs, walkers, dim)
    points: Floats  # the same in the user's parameters
    log_likelihood: Floats  # (rungs, walkers)
    heading: Floats  # (rungs, walkers)

    def __getitem__(self, index: slice | NDArray[Any] | tuple[Any, ...]) -> "Grid":
        return fieldwise(lambda array: array[index], self)

    def __setitem__(self, index: slice | NDArray[Any] | tuple[Any, ...], cells: "Grid") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(cells, field.name)

    def cut(self, place: Place) -> "Grid":
        return self[place.index]

    def packed(self) -> Floats:
        """One buffer, (rungs, walkers, 2 dim + 2)."""
        return np.dstack([self.latent, self.points, self.log_likelihood, self.heading])

    @staticmethod
    def unpacked(buffer: Floats) -> "Grid":
        latent, points = np.split(buffer[..., :-2], 2, axis=-1)
        return Grid(latent, points, buffer[..., -2], buffer[..., -1])
