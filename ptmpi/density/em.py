"""Expectation-maximisation for a mixture of a given size, from few and correlated points."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, log_student
from ptmpi.space import Space

TAILS = np.array([3.0, 4, 6, 9, 14, 22, 35, 60, 100, 200, 400])  # degrees of freedom to try
FEWEST_TO_MOVE = 4  # effective points; a component with fewer stays as it is
SMALLEST_VARIANCE = 1e-30  # of the prior's: near the rounding error of a latent point


def fewest_points(dim: int) -> float:
    """The effective points that a component needs before they may reshape it."""
    return 1.5 * dim + 3


def _denoised(covariance: Floats, count: float, guide: Floats) -> tuple[float, Floats]:
    """How far `covariance` is from the shape with root `guide`, and its denoised root."""
    dim, whitener = len(covariance), np.linalg.inv(guide)
    values, vectors = np.linalg.eigh(whitener.T @ covariance @ whitener)
    logs = np.log(np.maximum(values, 1e-15 * values[-1] + 1e-100))
    distance, ratio = float(logs.var()), min(dim / count, 0.7)
    # The variance of the log eigenvalues under noise alone, and their band, widened by 15%.
    noise, edges = ratio / (1 - 0.8 * ratio), 2.3 * np.log(1 + np.sqrt(ratio) * np.array([-1, 1]))
    centred = logs - logs[dim // 2] + np.log(1 - ratio / 3)
    bulk = (centred > edges[0]) & (centred < edges[1])
    bulk[dim // 2] = True
    level = np.log(np.exp(logs[bulk]).mean())
    spread = np.square(logs[bulk] - logs[bulk].mean()).sum()
    kept = max(0.0, 1 - (bulk.sum() - 1) * noise / max(spread, 1e-300))
    logs[bulk] = level + kept * (logs[bulk] - level)
    # An eigenvalue outside the band is itself exaggerated by the noise.
    logs[~bulk] -= np.clip(centred[~bulk], -ratio, ratio)
    return distance, np.asarray(np.exp(logs / 2)[:, None] * vectors.T @ guide)


def denoised_root(covariance: Floats, count: float, old: Floats | None = None) -> Floats:
    """A square root of `covariance`, less what noise could explain of its difference from a
    simpler shape: no correlation, or the `old` root, whichever is nearer.

    Eigenvalues within the Marchenko-Pastur band shrink towards their mean, in the logarithm.
    Linear shrinkage would fatten the thin directions of a narrow ridge.
    """
    guides = [np.diag(np.sqrt(np.maximum(np.diag(covariance), SMALLEST_VARIANCE)))]
    fits = [
        _denoised(covariance, count, guide) for guide in guides + ([] if old is None else [old])
    ]
    # The old root has usually seen some of the same points, so it must be clearly nearer.
    return fits[-1][1] if fits[0][0] > 1.1 * fits[-1][0] else fits[0][1]


def _shift_and_scale(
    root: Floats, offsets: Floats, pull: Floats, count: float
) -> tuple[Floats, Floats]:
    """The shift and root of a component with too few points to reshape it: only what is clear."""
    dim, whitened = len(root), np.linalg.solve(root.T, offsets.T).T
    shift = pull @ whitened
    spread = pull @ np.square(whitened - shift).sum(axis=1) / dim * count / (count - 1)
    trust = max(0.0, 1 - 1.5 * dim * spread / count / (shift @ shift + 1e-300))
    growth = np.clip(spread, 0.3, 3) ** (count / (count + 4) / 2)
    return trust * shift @ root, root * growth


def maximise(
    mixture: Mixture, sample: WeightedSample, shares: Floats, squared_radii: Floats, space: Space
) -> Mixture:
    """The M step: refit each component to its share of the points."""
    counts, shares = sample.counts(shares), shares * sample.weights
    masses = shares.sum(axis=1)
    pulls = shares * ((mixture.dof + space.dim) / (mixture.dof + squared_radii))
    means, roots = mixture.means.copy(), mixture.roots.copy()
    memory = fewest_points(space.dim) / 5  # keeps a covariance from few points invertible
    for k in np.flatnonzero(counts >= FEWEST_TO_MOVE):
        rows = np.flatnonzero(shares[k] > 1e-3 * sample.weights)
        if not len(rows):
            continue
        pull = pulls[k, rows] / pulls[k, rows].sum()
        offsets = space.wrap(sample.latent[rows] - means[k])
        if counts[k] < fewest_points(space.dim):
            shift, roots[k] = _shift_and_scale(roots[k], offsets, pull, counts[k])
        else:
            shift = pull @ offsets
            offsets = (offsets - shift) * np.sqrt(pull)[:, None]
            old = (memory / (memory + counts[k])) ** 2
            covariance = (1 - old) * (offsets.T @ offsets) + old * (roots[k].T @ roots[k])
            roots[k] = denoised_root(covariance, counts[k], roots[k] if space.dim > 12 else None)
        means[k] = space.wrap(means[k] + shift)
    return Mixture(np.maximum(masses / masses.sum(), 1e-12), means, roots, mixture.dof)


def improve(mixture: Mixture, sample: WeightedSample, space: Space, passes: int) -> Mixture:
    for _ in range(passes):
        radii = mixture.squared_radii(sample.latent, space)
        mixture = maximise(mixture, sample, mixture.responsibilities(radii), radii, space)
    return mixture


def fit_tails(mixture: Mixture, sample: WeightedSample, space: Space) -> Mixture:
    """Choose the degrees of freedom and a common scale, erring towards heavy tails."""
    sample = sample.thinned(2000)
    radii = mixture.squared_radii(sample.latent, space)
    shares = mixture.responsibilities(radii) * sample.weights
    present = shares > 1e-2 * sample.weights
    radii, shares = radii[present], shares[present] / shares[present].sum()
    tails = TAILS[: np.searchsorted(TAILS, 2 * space.dim + 10, side="right"), None]
    scales = np.ones_like(tails)
    for _ in range(3):
        pulls = shares / (tails + radii / scales)
        scales = (pulls @ radii / pulls.sum(axis=1) / space.dim)[:, None] + 1e-12
    fits = log_student(radii / scales, tails, space.dim) - space.dim * np.log(scales) / 2
    best = np.argmax(fits @ shares)
    scale = np.sqrt(np.clip(scales[best, 0], 0.5, 2))
    return replace(mixture, roots=mixture.roots * scale, dof=np.array(tails[best, 0]))


def log_fit(mixture: Mixture, sample: WeightedSample, space: Space) -> float:
    """The weighted log-likelihood of the sample."""
    return float(sample.weights @ mixture.log_density(sample.latent, space))


def widened(mixture: Mixture, counts: Floats) -> Mixture:
    """Allow for the fit's own error: chains fill what a narrow proposal misses only slowly."""
    dim = mixture.means.shape[1]
    # A component that kept its shape for want of points has been widened already.
    extra = np.minimum(4 * dim / (counts + 1e-9), np.sqrt(2 / dim)) * (counts >= fewest_points(dim))
    return replace(mixture, roots=mixture.roots * np.sqrt(1 + extra)[:, None, None])
