"""Try a model on a few prior draws, before a run or a queue wastes time on it."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import ModelError
from ptmpi.model.model import Evaluation, Model

REPEATS = 4
# Rounding, as from threads or from BLAS on another batch shape, stays far below this.
TOLERANCE = 1e-7


@dataclass(frozen=True)
class ModelReport:
    draws: int
    calls: int  # of those draws, the ones that the constraints allowed
    seconds_per_call: float
    finite_share: float  # of the draws
    nans: int
    best_log_likelihood: float


def check_model(model: Model, *, nan_is_zero: bool, draws: int = 12) -> ModelReport:
    """Raises ModelError if the model fails, or gives two values for one point."""
    # A square batch would hide a sum over the wrong axis.
    count = draws + 1 if draws == len(model.signature.order) else draws
    latent = model.relabel(model.space.draw(np.random.default_rng(0), count))
    start = perf_counter()
    first = model.evaluate(latent, nan_is_zero=nan_is_zero)
    elapsed = perf_counter() - start

    rows = np.argsort(-first.log_likelihood, kind="stable")[:REPEATS]
    start = perf_counter()
    again = [model.evaluate(latent[[row]], nan_is_zero=nan_is_zero) for row in rows]
    repeated = perf_counter() - start
    for row, second in zip(rows, again, strict=True):
        _require_same(model, first.log_likelihood[row], second)

    finite = np.isfinite(first.log_likelihood)
    _try_outputs(model, first.points[rows[finite[rows]]])
    # The first batch may have paid for a compilation or a cache.
    seconds = min(elapsed / max(first.calls, 1), repeated / max(sum(e.calls for e in again), 1))
    best = float(first.log_likelihood.max())
    return ModelReport(len(latent), first.calls, seconds, float(finite.mean()), first.nans, best)


def _require_same(model: Model, value: float, second: Evaluation) -> None:
    other = second.log_likelihood[0]
    if not np.isclose(value, other, rtol=TOLERANCE, atol=TOLERANCE):
        batch = ", and on no other row of the batch" if model.vectorized else ""
        raise ModelError(
            f"the log-likelihood gave two values, {value:.12g} and {other:.12g}, for the one point "
            f"{model.signature.describe(second.points[0])}. It must depend on the parameters "
            f"alone: on no random numbers or earlier calls{batch}"
        )


def _try_outputs(model: Model, points: Floats) -> None:
    """Derived parameters and predictions are first needed long after the start."""
    if len(points):
        model.derive(points)
        model.curves(points[:1], points[0])
