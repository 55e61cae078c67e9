"""Compare an adapter's model with single calls of the package that it adapts."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError, ModelError
from ptmpi.model.joint import differing
from ptmpi.model.model import Model
from ptmpi.model.tolerance import TOLERANCE
from ptmpi.model.unit_cube import to_cube

PRIOR_PROBES = 32
LIKELIHOOD_PROBES = 4  # every rank pays two calls for each
# Of the prior's width. No time limit guards these calls, so they stay near the user's own values.
NEARBY = 0.25
NATS = 2 * TOLERANCE  # each of two values may have that error
ROUNDING = 1e-6  # relative, and enough for single precision
QUANTILES = 1e-2  # of a prior's spread: packages lose digits in the tails of a cut normal

RowFunction = Callable[[Floats], Any]


def probe_cube(dim: int) -> Floats:
    return np.random.default_rng(0).random((PRIOR_PROBES, dim))


def looped(single: RowFunction) -> RowFunction:
    return lambda rows: np.array([single(row) for row in rows])


def batched(single: RowFunction, batch: RowFunction, probes: Floats) -> RowFunction:
    """`batch` if it gives what `single` does on each row of `probes`, and otherwise a loop."""
    loop = looped(single)
    # Code written for single values may raise anything on arrays.
    with suppress(Exception), np.errstate(all="ignore"):
        expected, found = loop(probes.copy()), np.asarray(batch(probes.copy()))
        if found.shape == expected.shape and not differing(1.0 * expected, 1.0 * found).any():
            return batch
    return loop


def require_same_transform(model: Model, transform: RowFunction, package: str) -> None:
    """`transform` maps one point of the unit cube, with NaN for a parameter that it cannot."""
    latent = model.space.draw(np.random.default_rng(0), PRIOR_PROBES)
    own = model.to_points(latent)
    theirs = np.array([transform(u) for u in to_cube(latent, model.space.periodic)], dtype=float)
    wrong = differing(own, theirs.reshape(own.shape), QUANTILES) & np.isfinite(theirs)
    for row, column in np.argwhere(wrong):
        raise InputError(
            f"the prior of {model.names[column]!r} gives {own[row, column]:.8g} in ptmpi where "
            f"a single call of {package} gives {theirs[row, column]:.8g}. It must depend on the "
            "one point of the unit cube alone, and on no random numbers"
        )


def require_same_density(
    model: Model, log_density: RowFunction, package: str, *, with_prior: bool
) -> None:
    """`log_density` is the likelihood or, `with_prior`, the posterior but for a constant."""
    draws = model.space.draw(np.random.default_rng(0), LIKELIHOOD_PROBES)
    if len(model.guess):
        draws[0] = 0
        draws = model.guess[0] + NEARBY * draws
    first: tuple[float, float] | None = None if with_prior else (0.0, 0.0)
    for latent in draws:
        try:
            found = model.evaluate(latent[None], nan_is_zero=False)
        except ModelError:
            continue  # the run reports it, or counts it if nan_is_zero
        (point,), (own,) = found.points, found.log_likelihood
        if not np.isfinite(point).all():
            continue
        if with_prior and own > -np.inf:
            own += (model.log_prior(found.points) - model.log_correction(found.points))[0]
        theirs = float(log_density(point))
        if own == theirs == -np.inf:
            continue
        first = first or (own, theirs)
        gap = abs((own - first[0]) - (theirs - first[1]))
        if np.isfinite(gap) and gap <= NATS + ROUNDING * (abs(own) + abs(first[0])):
            continue
        if not np.isclose(theirs, log_density(point), rtol=0, atol=NATS, equal_nan=True):
            return  # the check before the run names a likelihood that does not repeat
        raise InputError(
            f"ptmpi and a single call of {package} disagree at {model.signature.describe(point)}: "
            f"the log density is {own:.8g} against {theirs:.8g}, which no constant explains. "
            "Write this problem as a ptmpi.Model"
        )
