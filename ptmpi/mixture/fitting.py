"""Expectation-maximisation for a mixture of a given size, from few and correlated points."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.mixture.density import Mixture, log_student, log_sum_exp
from ptmpi.noise import KN
from ptmpi.space import Space

TAILS = np.array([3.0, 4, 6, 9, 14, 22, 35, 60, 100, 200, 400])
SMALLEST_VARIANCE = 1e-30  # of the prior's: near the rounding error of a latent point


@dataclass(frozen=True)
class Sample:
    """Weighted points. Weights count independent draws, so they sum to the effective size."""

    latent: Floats  # (n, dim)
    weights: Floats  # (n,)
    half: Bools  # (n,); the two halves come from separate populations

    def select(self, rows: Ints | Bools) -> "Sample":
        return Sample(self.latent[rows], self.weights[rows], self.half[rows])


def fewest_points(dim: int) -> float:
    """The effective points that a component needs before they may reshape it."""
    return dim / 2 + 4


def responsibilities(mixture: Mixture, squared_radii: Floats) -> Floats:
    terms = mixture.log_terms(squared_radii)
    shares = np.exp(terms - terms.max(axis=0))
    return np.asarray(shares / shares.sum(axis=0))


def denoised_root(covariance: Floats, count: float) -> Floats:
    """A square root of `covariance`, with the correlations that noise could explain evened out.

    Only eigenvalues within the Marchenko-Pastur band about the median move, and they move in
    the logarithm. Linear shrinkage would fatten the thin directions of a narrow ridge.
    """
    dim = len(covariance)
    scales = np.sqrt(np.maximum(np.diag(covariance), SMALLEST_VARIANCE))
    values, vectors = np.linalg.eigh(covariance / scales / scales[:, None])
    logs = np.log(np.maximum(values, 1e-15))
    noise = dim / count
    bulk = np.abs(logs - logs[dim // 2]) < 2.4 * np.sqrt(noise) + noise
    level = np.log(np.exp(logs[bulk]).mean())
    spread = np.square(logs[bulk] - level).sum()
    kept = max(0.0, 1 - (bulk.sum() - 1) * noise / max(spread, 1e-300))
    logs[bulk] = level + kept * (logs[bulk] - level)
    return np.asarray(np.exp(logs / 2)[:, None] * vectors.T * scales)


def maximise(
    mixture: Mixture, sample: Sample, shares: Floats, squared_radii: Floats, space: Space
) -> Mixture:
    """Refit each component to its share of the points. One with too few keeps its shape."""
    shares = shares * sample.weights
    counts = shares.sum(axis=1)
    pulls = shares * ((mixture.dof + space.dim) / (mixture.dof + squared_radii))
    means, roots = mixture.means.copy(), mixture.roots.copy()
    memory = fewest_points(space.dim) / 2  # keeps a covariance from few points invertible
    for k in np.flatnonzero(counts >= fewest_points(space.dim)):
        rows = np.flatnonzero(shares[k] > 1e-3 * sample.weights)
        pull = pulls[k, rows] / pulls[k, rows].sum()
        offsets = space.wrap(sample.latent[rows] - means[k])
        shift = pull @ offsets
        offsets = (offsets - shift) * np.sqrt(pull)[:, None]
        old = (memory / (memory + counts[k])) ** 2
        covariance = (1 - old) * (offsets.T @ offsets) + old * (roots[k].T @ roots[k])
        means[k], roots[k] = space.wrap(means[k] + shift), denoised_root(covariance, counts[k])
    return Mixture(np.maximum(counts / counts.sum(), 1e-12), means, roots, mixture.dof)


def improve(mixture: Mixture, sample: Sample, space: Space, passes: int) -> Mixture:
    for _ in range(passes):
        radii = mixture.squared_radii(sample.latent, space)
        mixture = maximise(mixture, sample, responsibilities(mixture, radii), radii, space)
    return mixture


def fit_tails(mixture: Mixture, sample: Sample, space: Space) -> Mixture:
    """Choose the degrees of freedom and a common scale, erring towards heavy tails."""
    sample = sample.select(np.arange(0, len(sample.weights), 1 + len(sample.weights) // 2000))
    radii = mixture.squared_radii(sample.latent, space)
    shares = responsibilities(mixture, radii) * sample.weights
    present = shares > 1e-2 * sample.weights
    radii, shares = radii[present], shares[present] / shares[present].sum()
    tails = TAILS[
        : np.searchsorted(TAILS, KN("NU", 2) * space.dim + KN("NU0", 10), side="right"), None
    ]
    scales = np.ones_like(tails)
    for _ in range(3):
        pulls = shares / (tails + radii / scales)
        scales = (pulls @ radii / pulls.sum(axis=1) / space.dim)[:, None] + 1e-12
    fits = log_student(radii / scales, tails, space.dim) - space.dim * np.log(scales) / 2
    best = np.argmax(fits @ shares)
    scale = np.sqrt(np.clip(scales[best, 0], 0.5, 2))
    return replace(mixture, roots=mixture.roots * scale, dof=np.array(tails[best, 0]))


def log_fit(mixture: Mixture, sample: Sample, space: Space) -> float:
    """The log-likelihood of the sample, counted in effective points."""
    terms = mixture.log_terms(mixture.squared_radii(sample.latent, space))
    return float(sample.weights @ log_sum_exp(terms, axis=0))


def widened(mixture: Mixture, sample: Sample) -> Mixture:
    """Allow for the fit's own error: chains fill what a narrow proposal misses only slowly."""
    dim = mixture.means.shape[1]
    counts = mixture.weights * sample.weights.sum()
    # A component that kept its shape for want of points has been widened already.
    extra = np.minimum(KN("W", 4) * dim / counts, KN("WC", 1.3) * np.sqrt(2 / dim)) * (
        counts >= fewest_points(dim)
    )
    return replace(mixture, roots=mixture.roots * np.sqrt(1 + extra)[:, None, None])
