"""Expectation-maximisation for a mixture of a given size, from few and correlated points."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, log_student
from ptmpi.space import Space

TAILS = np.array([3.0, 4, 6, 9, 14, 22, 35, 60, 100, 200, 400])  # degrees of freedom to try
FEWEST_TO_MOVE = 4  # effective points; a component with fewer stays as it is
MOST_UNGUIDED = 12  # parameters, past which a covariance is worth shrinking towards the old one
SMALLEST_VARIANCE = 1e-30  # of the prior's: near the rounding error of a latent point


def fewest_points(dim: int) -> float:
    """The effective points that a component needs before they may reshape it."""
    return 1.5 * dim + 3


def _denoised(covariances: Floats, counts: Floats, guides: Floats) -> tuple[Floats, Floats]:
    """How far each covariance is from the shape with its guide's root, and its denoised root."""
    dim, whiteners = covariances.shape[-1], np.linalg.inv(guides)
    values, vectors = np.linalg.eigh(whiteners.mT @ covariances @ whiteners)
    logs = np.log(np.maximum(values, 1e-15 * values[:, -1:] + 1e-100))
    ratio = np.minimum(dim / counts, 0.7)[:, None]
    # The variance of the log eigenvalues under noise alone, and their band, widened by 15%.
    noise, reach = ratio / (1 - 0.8 * ratio), np.sqrt(ratio)
    centred = logs - logs[:, dim // 2, None] + np.log(1 - ratio / 3)
    bulk = (centred > 2.3 * np.log(1 - reach)) & (centred < 2.3 * np.log(1 + reach))
    bulk[:, dim // 2] = True
    size = bulk.sum(axis=1, keepdims=True)

    def mean(each: Floats) -> Floats:
        return np.asarray((each * bulk).sum(axis=1, keepdims=True) / size)

    level, spread = np.log(mean(np.exp(logs))), size * mean(np.square(logs - mean(logs)))
    kept = np.maximum(0, 1 - (size - 1) * noise / np.maximum(spread, 1e-300))
    # An eigenvalue outside the band is itself exaggerated by the noise.
    shrunk = np.where(bulk, level + kept * (logs - level), logs - centred.clip(-ratio, ratio))
    return logs.var(axis=1), np.asarray(np.exp(shrunk / 2)[..., None] * vectors.mT @ guides)


def denoised_roots(covariances: Floats, counts: Floats, old: Floats | None = None) -> Floats:
    """Square roots of (k, dim, dim) covariances, less what noise could explain of their difference
    from a simpler shape: no correlation, or the `old` root, whichever is nearer.

    Eigenvalues within the Marchenko-Pastur band shrink towards their mean, in the logarithm.
    Linear shrinkage would fatten the thin directions of a narrow ridge.
    """
    widths = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), SMALLEST_VARIANCE))
    distance, roots = _denoised(covariances, counts, widths[..., None] * np.eye(widths.shape[1]))
    if old is None:
        return roots
    from_old, others = _denoised(covariances, counts, old)
    # The old root has usually seen some of the same points, so it must be clearly nearer.
    return np.where((distance > 1.1 * from_old)[:, None, None], others, roots)


def denoised_root(covariance: Floats, count: float) -> Floats:
    return np.asarray(denoised_roots(covariance[None], np.array([count]))[0])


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


def _reshaped(roots: Floats, scatters: Floats, counts: Floats) -> Floats:
    dim = roots.shape[-1]
    memory = fewest_points(dim) / 5  # keeps a covariance from few points invertible
    old = np.square(memory / (memory + counts))[:, None, None]
    covariances = (1 - old) * scatters + old * (roots.mT @ roots)
    return denoised_roots(covariances, counts, roots if dim > MOST_UNGUIDED else None)


def maximise(
    mixture: Mixture, sample: WeightedSample, shares: Floats, squared_radii: Floats, space: Space
) -> Mixture:
    """The M step: refit each component to its share of the points."""
    counts, shares = sample.counts(shares), shares * sample.weights
    masses = shares.sum(axis=1)
    pulls = shares * ((mixture.dof + space.dim) / (mixture.dof + squared_radii))
    means, roots, scatters = mixture.means.copy(), mixture.roots.copy(), dict[int, Floats]()
    members = shares > 1e-3 * sample.weights
    for k in np.flatnonzero(counts >= FEWEST_TO_MOVE).tolist():
        (rows,) = members[k].nonzero()
        if not len(rows):
            continue
        pull, offsets = pulls[k].take(rows), space.wrap(sample.latent.take(rows, 0) - means[k])
        pull /= pull.sum()
        if counts[k] < fewest_points(space.dim):
            shift, roots[k] = _shift_and_scale(roots[k], offsets, pull, counts[k])
        else:
            shift = pull @ offsets
            offsets = (offsets - shift) * np.sqrt(pull)[:, None]
            scatters[k] = offsets.T @ offsets
        means[k] += shift
    if reshaped := list(scatters):
        roots[reshaped] = _reshaped(
            roots[reshaped], np.array([*scatters.values()]), counts[reshaped]
        )
    return Mixture(np.maximum(masses / masses.sum(), 1e-12), space.wrap(means), roots, mixture.dof)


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
