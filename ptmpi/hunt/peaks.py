"""Give a summit a shape and a mass, so that it can found a component."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.hunt.terrain import Terrain
from ptmpi.mixture.density import Mixture, log_sum_exp, single
from ptmpi.mixture.fitting import Sample, improve
from ptmpi.space import Space
from ptmpi.tempering.annealing import effective_count, normalised

WIDEST = 1.5  # latent widths; the prior's own is 1


def draw(mixture: Mixture, count: int, space: Space, rng: np.random.Generator) -> Floats:
    """Draws from a single mixture, less those that fall past an angle's cut."""
    component = rng.choice(mixture.size, count, p=mixture.weights / mixture.weights.sum())
    whitened = rng.standard_normal((count, space.dim))
    whitened *= np.sqrt(mixture.dof / rng.chisquare(mixture.dof, (count, 1)))
    offsets = np.empty_like(whitened)
    for k in np.unique(component):
        offsets[component == k] = whitened[component == k] @ mixture.roots[k]
    inside = space.within_a_turn(offsets)
    return space.wrap(mixture.means[component] + offsets)[inside]


def _sized(terrain: Terrain, summit: Floats, height: float, axes: Floats) -> tuple[Floats, Floats]:
    """Scale each axis until the posterior falls by about a half along it; return the falls too."""
    axes, falls, unsized = axes.copy(), np.ones(len(axes)), np.arange(len(axes))
    for attempt in range(8, 0, -1):
        sides = height - terrain.height(summit + np.array([axes[unsized], -axes[unsized]]))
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


def shape(terrain: Terrain, summit: Floats, height: float, axes: Floats) -> Mixture:
    """A component from the curvature over about one width, which a cusp or a ripple survives."""
    dim = terrain.space.dim
    axes, falls = _sized(terrain, summit, height, axes)
    curvature = np.diag(2 * falls)
    first, second = np.triu_indices(dim, 1)
    for pairs in np.array_split(np.arange(len(first)), 1 + len(first) // 4096):
        i, j = first[pairs], second[pairs]
        corners = summit + np.array([axes[i] + axes[j], -axes[i] - axes[j]])
        cross = height - terrain.height(corners).mean(axis=0) - falls[i] - falls[j]
        curvature[i, j] = curvature[j, i] = np.where(np.abs(cross) < 2, cross, 0)
    values, vectors = np.linalg.eigh(curvature)
    axes = vectors.T @ axes / np.sqrt(np.maximum(values, 0.1))[:, None]
    axes, falls = _sized(terrain, summit, height, axes)
    return single(summit, axes / np.sqrt(2 * falls)[:, None], dof=dim + 4)


def weigh(
    terrain: Terrain, peak: Mixture, excess: float, rng: np.random.Generator
) -> tuple[Mixture, float]:
    """The peak refitted to importance draws, and the log of the mass that it adds."""
    space, count = terrain.space, 64 + 6 * terrain.space.dim
    latent = draw(peak, count, space, rng)
    heights = terrain.log_likelihood(latent) + space.log_prior(latent)
    log_weights = heights - peak.log_density(latent, space)
    new = terrain.excess(latent, heights) > excess
    if not new.any():
        return peak, -np.inf
    weights = normalised(log_weights)
    sample = Sample(latent, weights * effective_count(weights), new, heights)
    if sample.weights.sum() > 4 * space.dim:
        peak = replace(improve(peak, sample, space, passes=1), weights=peak.weights)
    return peak, float(log_sum_exp(log_weights[new], axis=0) - np.log(count))


def heated(peaks: Mixture, ratio: float) -> Mixture:
    """The same peaks at `ratio` times their beta, if the likelihood about them is Gaussian."""
    _, widths, axes = np.linalg.svd(peaks.roots)
    precision = np.maximum(ratio / widths**2 + (1 - ratio), 1 / WIDEST**2)
    return replace(peaks, roots=axes / np.sqrt(precision)[..., None])
