"""A prior given as a transform of the unit cube, as nested samplers take it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Bools, Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.model.calls import FAILURES
from ptmpi.model.joint import REACH, JointPrior
from ptmpi.model.priors import THIN_TAIL
from ptmpi.record import Parameter
from ptmpi.space import CIRCLE

Transform = Callable[[Floats], Floats | None]


@dataclass
class UnitCube(JointPrior):
    parameters: tuple[Parameter, ...]
    transform: Transform
    vectorized: bool
    density: Callable[[Floats], Floats] | None = None  # the log density, (n, dim) -> (n,)
    discrete_names: Collection[str] = ()

    def __post_init__(self) -> None:
        self.discrete = np.array([each.name in self.discrete_names for each in self.parameters])
        self.flat = np.zeros_like(self.discrete)

    def to_points(self, latent: Floats) -> Floats:
        cube = to_cube(latent, self.space.periodic)
        # Rounding at the ends could carry a discrete prior past its last value.
        cube[:, self.discrete] = cube[:, self.discrete].clip(THIN_TAIL, 1 - THIN_TAIL)
        inside = ((cube >= 1 / REACH) & (cube < 1)).all(axis=1)
        points = np.full(cube.shape, np.nan)
        with np.errstate(all="ignore"):
            points[inside] = self._transformed(cube[inside])
        return points

    def _transformed(self, cube: Floats) -> Floats:
        """A row on which the transform fails is left without a point, if it is in a thin tail."""
        try:
            return apply_transform(self.transform, cube, self.vectorized)
        except ModelError:
            thin = (np.minimum(cube, 1 - cube) < THIN_TAIL).any(axis=1)
            if not thin.any():
                raise
        if len(cube) == 1:
            return np.full(cube.shape, np.nan)
        return np.vstack([self._transformed(half) for half in np.array_split(cube, 2)])

    def to_latent(self, points: Floats) -> Floats:
        raise InputError("a unit-cube transform has no inverse, so it takes no guess or jumps")

    def log_density(self, points: Floats) -> Floats:
        return self.density(points) if self.density else super().log_density(points)


def to_cube(latent: Floats, periodic: Bools) -> Floats:
    """The prior's quantile of each latent value."""
    turns = np.clip((latent / CIRCLE + 0.5) % 1, 1 / REACH, np.nextafter(1, 0))
    return np.where(periodic, turns, ndtr(latent))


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
