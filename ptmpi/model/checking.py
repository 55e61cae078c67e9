"""Try a model on a few prior draws, before a run depends on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import ModelError
from ptmpi.model.evaluation import Evaluation
from ptmpi.model.gradient_check import check_gradient
from ptmpi.model.model import Model
from ptmpi.model.returns import is_zero
from ptmpi.model.tolerance import TOLERANCE, Tolerance

REPEATS = 4


@dataclass(frozen=True)
class ModelReport:
    draws: int
    calls: int  # of those draws, the ones that the constraints allowed
    seconds_per_call: float
    finite_share: float  # of the draws
    nans: int
    best_log_likelihood: float


def check_model(model: Model, *, nan_is_zero: bool, draws: int = 12) -> ModelReport:
    """Raises ModelError if the model fails, or gives two values for one point or a wrong slope."""
    # A square batch would hide a sum over the wrong axis.
    count = draws + 1 if draws == len(model.signature.order) else draws
    latent = model.relabel(model.space.draw(np.random.default_rng(0), count))
    evaluate = partial(model.evaluate, nan_is_zero=nan_is_zero)
    start = perf_counter()
    first = evaluate(latent)
    elapsed = perf_counter() - start

    values = first.log_likelihood
    rows, tolerance = np.argsort(-values, kind="stable")[:REPEATS], Tolerance.without_peak(values)
    start = perf_counter()
    again = [evaluate(latent[[row]]) for row in rows]
    repeated = perf_counter() - start
    for row, second in zip(rows, again, strict=True):
        if tolerance.exceeded(values[row], second.log_likelihood[0]):
            both = np.append(values[row], second.log_likelihood)
            raise two_values(model, evaluate, latent[[row, row - 1]], both, tolerance)

    finite = np.isfinite(values)
    _try_outputs(model, first.points[rows[finite[rows]]])
    if model.has_gradient:
        _try_gradient(model, np.vstack([model.guess[:1], latent[rows]]), tolerance)
    # The first batch may have paid for a compilation or a cache.
    seconds = min(elapsed / max(first.calls, 1), repeated / max(sum(e.calls for e in again), 1))
    best = float(values.max())
    return ModelReport(len(latent), first.calls, seconds, float(finite.mean()), first.nans, best)


def two_values(
    model: Model,
    evaluate: Callable[[Floats], Evaluation],
    latent: Floats,
    values: Floats,
    tolerance: Tolerance,
) -> ModelError:
    """Find out why the first of two latent points has given both `values`."""
    x, y = latent[:1], latent[1:]
    _, after_y, second, third = (evaluate(each).log_likelihood for each in (y, x, x, x))
    # Noise that passed the tolerance once need not do so again.
    is_steady = np.allclose(second, third, rtol=0, atol=min(1e-4 * np.ptp(values), TOLERANCE))
    if not is_steady:
        cause = "It changes from call to call: fix the seed of any random numbers inside it"
    elif tolerance.exceeded(after_y, second) or not model.vectorized:
        cause = (
            "It depends on the calls before, as when a cache returns a stale value, or an array "
            "is changed in place: compute it from the parameters alone"
        )
    else:
        cause = "It must depend on no other row of the batch, and on no earlier call"
    return ModelError(
        f"the log-likelihood gave two values, {values[0]:.12g} and {values[1]:.12g}, for the one "
        f"point {model.signature.describe(model.to_points(x)[0])}. {cause}"
    )


def _try_gradient(model: Model, latent: Floats, tolerance: Tolerance) -> None:
    evaluate = partial(model.evaluate, nan_is_zero=True)
    found = evaluate(latent)
    possible = ~is_zero(found.log_likelihood)
    if model.log_likelihood is not model.likelihood.function:
        plain = replace(
            model.likelihood,
            function=model.log_likelihood,
            role="the log-likelihood",
            has_gradient=False,
        )
        points = found.points[possible]
        theirs = plain.values_in(plain(points))
        ours = found.log_likelihood[possible] - model.log_correction(points)
        for row in np.flatnonzero(tolerance.exceeded(ours, theirs))[:1]:
            raise ModelError(
                f"at {model.signature.describe(points[row])}, the log-likelihood is "
                f"{theirs[row]:.12g}, but value_and_gradient gives {ours[row]:.12g}"
            )
    check_gradient(model, evaluate, latent[possible])


def _try_outputs(model: Model, points: Floats) -> None:
    """Derived parameters and predictions are first needed long after the start."""
    if len(points):
        model.derive(points)
        model.curves(points[:1], points[0])
