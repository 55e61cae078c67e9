"""The Laplace approximation of a local maximum, which gives it a shape and a mass."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.mixture import Mixture, single
from ptmpi.modes.objective import Objective
from ptmpi.modes.stepwise import conditional_moments

WIDEST = 1.5  # latent widths; the prior's own is 1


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
        off = np.abs(np.log(factor)) > 0.35
        unsized = unsized[off]
        if attempt == 1 or not len(unsized):
            break
        axes[unsized] *= factor[off, None]
    return axes, np.clip(falls, 0.25, 1)


def laplace(objective: Objective, maximum: Floats, value: float, axes: Floats) -> Mixture:
    """A component from the curvature over about one width, which a cusp or a ripple survives."""
    dim, stepwise, mean = objective.space.dim, objective.stepwise, maximum.copy()
    axes, falls = _sized(objective, maximum, value, axes)
    curvature = np.diag(2 * falls)
    first, second = np.triu_indices(len(axes), 1)
    for pairs in np.array_split(np.arange(len(first)), 1 + len(first) // 4096):
        i, j = first[pairs], second[pairs]
        corners = maximum + np.array([axes[i] + axes[j], -axes[i] - axes[j]])
        cross = value - objective(corners).mean(axis=0) - falls[i] - falls[j]
        curvature[i, j] = curvature[j, i] = np.where(np.abs(cross) < 2, cross, 0)
    values, vectors = np.linalg.eigh(curvature)
    axes = vectors.T @ axes / np.sqrt(np.maximum(values, 0.1))[:, None]
    axes, falls = _sized(objective, maximum, value, axes)
    mean[stepwise], widths = conditional_moments(objective, maximum)
    root = np.vstack([axes / np.sqrt(2 * falls)[:, None], widths[:, None] * np.eye(dim)[stepwise]])
    return single(objective.space.wrap(mean), root, dof=dim + 4)


def heated(peaks: Mixture, ratio: float) -> Mixture:
    """The same peaks at `ratio` times their beta, if the likelihood about them is Gaussian."""
    _, widths, axes = np.linalg.svd(peaks.roots)
    precision = np.maximum(ratio / widths**2 + (1 - ratio), 1 / WIDEST**2)
    return replace(peaks, roots=axes / np.sqrt(precision)[..., None])
