"""Look along each axis from the guess, to size the references of flat priors."""

from collections.abc import Callable

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.calls import UserFunction
from ptmpi.model.flat import PaddedInterval, default_scale

DROP = 12.0  # in log density: five standard deviations of a normal
FURTHEST = 1e12  # in units of the guess
SLIGHT_DROP = 2.0
HALVINGS = 30
OPEN_SIDE = 10.0  # how much further the interval runs on a side with no edge


def reference_within(density: UserFunction, start: Floats, column: int) -> PaddedInterval | None:
    """None if the density has no edge along this axis.

    Edges along an axis need not bound a slanted region, which the reference's tails allow for.
    """
    level = density(start[None])[0] - DROP
    if not np.isfinite(level):
        raise InputError(
            f"log_prior is not finite at {density.signature.describe(start)}: give another guess"
        )
    below, above = (_distance(density, start, column, side, level) for side in (-1.0, 1.0))
    if below == above == np.inf:
        return None
    reach = OPEN_SIDE * (max(min(below, above), abs(start[column])) or 1.0)
    below, above = (reach if side == np.inf else side for side in (below, above))
    return PaddedInterval(start[column] - below, start[column] + above) if below or above else None


def _distance(
    density: UserFunction, start: Floats, column: int, side: float, level: float
) -> float:
    def inside(distance: float) -> bool:
        point = start.copy()
        point[column] += side * distance
        with np.errstate(all="ignore"):
            return bool(density(point[None])[0] > level)

    unit = abs(start[column]) or 1e-12
    near, far = 0.0, unit / 1024
    while inside(far):
        near, far = far, 2 * far
        if far > FURTHEST * max(unit, 1):
            return np.inf
    for _ in range(HALVINGS):
        middle = (near + far) / 2
        near, far = (middle, far) if inside(middle) else (near, middle)
    return near


def wider_scales(
    log_posterior: Callable[[Floats], float], start: Floats, columns: list[int]
) -> dict[int, float]:
    """Scales, by column, for flat priors whose posterior runs past the default on both sides.

    A much narrower reference would split such a posterior into two latent modes. A column that
    needs no widening takes one or two calls.
    """
    level = log_posterior(start) - SLIGHT_DROP if columns else -np.inf
    scales = {}
    for column in columns if np.isfinite(level) else []:
        axis, scale = np.eye(1, len(start), column)[0], default_scale(start[column])
        while scale < FURTHEST and all(
            log_posterior(start + side * scale * axis) > level for side in (-1, 1)
        ):
            scales[column] = scale = 4 * scale
    return scales
