"""The Laplace approximation of a local maximum, which gives it a shape and a mass."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.mixture import Mixture, single
from ptmpi.modes.bfgs import climb
from ptmpi.modes.objective import Objective
from ptmpi.modes.stepwise import conditional_moments

ILL_CONDITIONED = 0.1  # a curvature, in the axes tried, that finite differences do not resolve
MOST_PASSES = 6
NEWTON_STEPS = 12  # reach a true maximum in good axes, while a neck would rise for ever
SIZE_TOLERANCE = 0.35  # in the log of an axis, which leaves the fall within a factor of two
WIDEST = 1.5  # latent widths; the prior's own is 1
THINNEST = 4e-15  # latent, about ten times the rounding of a point


def _sized(
    objective: Objective, maximum: Floats, value: float, axes: Floats
) -> tuple[Floats, Floats]:
    """Scale each axis until the posterior falls by about a half along it; return the falls too."""
    axes, falls, unsized = axes.copy(), np.ones(len(axes)), np.arange(len(axes))
    for attempt in range(8, 0, -1):
        sides = value - objective(maximum + np.array([axes[unsized], -axes[unsized]]))
        # Against a wall or a cliff, the open side sets the width.
        lopsided = sides.max(axis=0) > 10 * np.abs(sides.min(axis=0)) + 5
        falls[unsized] = np.where(lopsided, np.abs(sides.min(axis=0)), sides.mean(axis=0))
        factor = np.sqrt(0.5 / np.clip(falls[unsized], 5e-3, 5e3))
        factor = np.minimum(factor, WIDEST / np.linalg.norm(axes[unsized], axis=1))
        off = np.abs(np.log(factor)) > SIZE_TOLERANCE
        unsized = unsized[off]
        if attempt == 1 or not len(unsized):
            break
        axes[unsized] *= factor[off, None]
    return axes, np.clip(falls, 0.25, 1)


def _cross_terms(
    objective: Objective, top: Floats, value: float, axes: Floats, falls: Floats
) -> Floats:
    """The curvature between each pair of axes: from 2 n gradients, or else from n^2 values."""
    if objective.gradient:
        cross = (objective.slopes(top - axes) - objective.slopes(top + axes)) @ axes.T / 2
        # Slopes and falls give one curvature only if the peak is Gaussian.
        scales = np.sqrt(2 * falls / np.maximum(np.diag(cross), falls))
        return np.asarray((cross + cross.T) / 2 * np.outer(scales, scales))
    cross, (first, second) = np.zeros((len(axes),) * 2), np.triu_indices(len(axes), 1)
    for pairs in np.array_split(np.arange(len(first)), 1 + len(first) // 4096):
        i, j = first[pairs], second[pairs]
        corners = top + np.array([axes[i] + axes[j], -axes[i] - axes[j]])
        cross[i, j] = cross[j, i] = value - objective(corners).mean(axis=0) - falls[i] - falls[j]
    return cross


def _principal_axes(
    objective: Objective, top: Floats, value: float, axes: Floats
) -> tuple[Floats, float]:
    """Axes that whiten the curvature over about one width, which a cusp or a ripple survives.

    Returns too how nearly the given axes did so: the least curvature, where all should be 1.
    """
    axes, falls = _sized(objective, top, value, axes)
    cross = _cross_terms(objective, top, value, axes, falls)
    curvature = np.where(np.abs(cross) < 2, cross, 0)
    np.fill_diagonal(curvature, 2 * falls)
    values, vectors = np.linalg.eigh(curvature)
    axes = vectors.T @ axes / np.sqrt(np.maximum(values, ILL_CONDITIONED))[:, None]
    axes, falls = _sized(objective, top, value, axes)
    return axes / np.sqrt(2 * falls)[:, None], float(values.min(initial=1))


def _resolvable(root: Floats) -> Floats:
    """With no axis so thin that rounding moves its draws, which would inflate their weights."""
    _, widths, directions = np.linalg.svd(root)
    return root if widths[-1] > THINNEST else np.maximum(widths, THINNEST)[:, None] * directions


def laplace(
    objective: Objective, top: Floats, value: float, axes: Floats, passes: int = MOST_PASSES
) -> Mixture:
    """A Student-t for the maximum `top`, from finite differences that start along `axes`.

    While the peak proves ill-conditioned, each pass climbs on in the new axes, and measures again.
    """
    dim, stepwise, log_mass = objective.space.dim, objective.stepwise, -np.inf
    for left in reversed(range(passes)):
        axes, least = _principal_axes(objective, top, value, axes)
        before, log_mass = log_mass, value + np.linalg.slogdet(axes[:, objective.smooth])[1]
        if not left or least > ILL_CONDITIONED or log_mass < before + 0.5:
            break
        to_top = np.ones(1, dtype=bool)
        higher = climb(objective, top[None], to_top, axes[None].copy(), most_steps=NEWTON_STEPS)
        top, value = higher.latent[0], higher.value[0]
    mean = top.copy()
    # At a typical point, since at the maximum an unused parameter is zero, and harms no other step.
    mean[stepwise], widths = conditional_moments(objective, top + 0.7 * axes.sum(axis=0))
    root = np.vstack([axes, widths[:, None] * np.eye(dim)[stepwise]])
    return single(objective.space.wrap(mean), _resolvable(root), dof=dim + 4)
