"""A prior given as a transform of the unit cube, as nested samplers take it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.model.calls import FAILURES
from ptmpi.model.joint import REACH, JointPrior
from ptmpi.record import Parameter
from ptmpi.space import CIRCLE

Transform = Callable[[Floats], Floats | None]


@dataclass
class UnitCube(JointPrior):
    parameters: tuple[Parameter, ...]
    transform: Transform
    vectorized: bool
    density: Callable[[Floats], Floats] | None = None  # the log density, (n, dim) -> (n,)

    def __post_init__(self) -> None:
        self.discrete, self.flat = np.zeros((2, len(self.parameters)), bool)

    def to_points(self, latent: Floats) -> Floats:
        turning = [parameter.periodic for parameter in self.parameters]
        cube = np.where(turning, (latent / CIRCLE + 0.5) % 1, ndtr(latent))
        inside = np.clip(cube, 1 / REACH, np.nextafter(1, 0))
        return apply_transform(self.transform, inside, self.vectorized)

    def to_latent(self, points: Floats) -> Floats:
        raise InputError("a unit-cube transform has no inverse, so it takes no guess or jumps")

    def log_density(self, points: Floats) -> Floats:
        return self.density(points) if self.density else super().log_density(points)


def apply_transform(transform: Transform, cube: Floats, vectorized: bool) -> Floats:
    """(n, dim) -> (n, dim)"""
    if vectorized and len(cube):
        return _call(transform, cube)
    return np.reshape([_call(transform, row) for row in cube], cube.shape)


def _call(transform: Transform, cube: Floats) -> Floats:
    edited = cube.copy()
    try:
        returned = transform(edited)
        # MultiNest's transforms work in place and return nothing.
        points = np.array(edited if returned is None else returned, dtype=float, ndmin=1)
    except FAILURES as error:
        raise ModelError(
            f"the prior transform raised {type(error).__name__} ({error}) at {_first(cube)}"
        ) from error
    if points.shape != cube.shape:
        raise ModelError(f"the prior transform turned shape {cube.shape} into {points.shape}")
    undefined = np.isnan(points).any(axis=-1)
    if undefined.any():
        raise ModelError(f"the prior transform returned NaN at {_first(cube[undefined])}")
    return points


def _first(cube: Floats) -> str:
    return f"u={np.atleast_2d(cube)[0].tolist()}"
