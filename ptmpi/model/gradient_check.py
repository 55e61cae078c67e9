"""Check a user's gradient against finite differences.

Differences fail on stiff, noisy, kinked and rounded likelihoods. So a slope counts as wrong only
where the differences agree among themselves, and no size of step agrees with it.
"""

from collections.abc import Callable

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.errors import ModelError
from ptmpi.model.evaluation import Evaluation
from ptmpi.model.model import Model
from ptmpi.model.tolerance import TOLERANCE

STEPS = 4.0 ** -np.arange(1, 14)  # latent
FIRST_STEP = 5  # the index of the one that suits most likelihoods, and then is the only one made
CLOSE, FAR = 0.01, 0.05  # shares of a slope, within which it is right and beyond which it is wrong
ROUNDING = 1e-6  # a share of the value: several float32 spacings
POINTS = 2  # at which a slope must prove right, or wrong

Evaluate = Callable[[Floats], Evaluation]


def _verdicts(evaluate: Evaluate, latent: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """At one point, 1 for a right slope, -1 for a wrong one, and 0 where none can tell.

    Returns too the differences' slopes less the claimed ones.
    """
    here = evaluate(latent[None])
    value, claimed = here.log_likelihood[0], here.gradient[0, columns]
    sides = np.full((len(STEPS), 2, len(columns)), np.nan)  # forward and backward slopes
    axes, is_open = np.eye(len(latent))[columns], np.ones(len(columns), dtype=bool)
    for index in np.argsort(np.abs(np.arange(len(STEPS)) - FIRST_STEP), kind="stable"):
        steps = STEPS[index] * np.array([1, -1])[:, None]
        rows = (latent + steps[..., None] * axes[is_open]).reshape(-1, len(latent))
        rises = evaluate(rows).log_likelihood.reshape(2, -1) - value
        sides[index][:, is_open] = np.where(np.isfinite(rises), rises / steps, np.nan)
        is_open &= ~np.isclose(sides[index].mean(axis=0), claimed, rtol=CLOSE, atol=0)
        if not is_open.any():
            break
    central = sides.mean(axis=1)
    coarse, fine = central[:-1], central[1:]
    doubt = np.abs(coarse - fine) + np.ptp(sides[1:], axis=1)
    floor = (TOLERANCE + ROUNDING * abs(value)) / (2 * STEPS[:-1, None])
    allowed = 4 * doubt + FAR * np.maximum(np.abs(fine), np.abs(claimed)) + floor
    excess = np.nan_to_num(np.abs(fine - claimed) / allowed)
    gaps = (fine - claimed)[excess.argmax(axis=0), np.arange(len(columns))]
    return np.where(is_open, -1.0 * (excess.max(axis=0) > 1), 1), gaps


def check_gradient(model: Model, evaluate: Evaluate, latent: Floats) -> None:
    """Raises ModelError if it is wrong at (n, dim) points, where the likelihood is not zero."""
    right, wrong = np.zeros((2, model.dim))
    for row in latent:
        columns = np.flatnonzero((right < POINTS) & ~model.discrete)
        if not len(columns):
            return
        verdicts, gaps = _verdicts(evaluate, row, columns)
        right[columns] += verdicts > 0
        wrong[columns] += verdicts < 0
        if (refuted := wrong[columns] >= POINTS).any():
            raise _wrong_gradient(model, row, columns[refuted], gaps[refuted])


def _wrong_gradient(model: Model, latent: Floats, columns: Ints, gaps: Floats) -> ModelError:
    # Where a prior depends on earlier parameters, only the last column is sure to be at fault.
    column, points = columns[-1], model.to_points(latent[None])
    given = model.likelihood.split(model.likelihood(points))[1][0, column]
    ends = model.to_points(latent + np.outer([1e-6, -1e-6], np.arange(model.dim) == column))
    found = np.nan_to_num(given, posinf=0, neginf=0) + gaps[-1] * 2e-6 / -np.diff(ends[:, column])
    return ModelError(
        f"value_and_gradient gives a wrong gradient in {', '.join(model.names[c] for c in columns)}"
        f": at {model.signature.describe(points[0])}, it gives {given:.4g} for "
        f"{model.names[column]}, where finite differences give {found[0]:.4g}"
    )
