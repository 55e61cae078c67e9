"""Quadrature, importance sampling and labels, from which the exact answers are made."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

LOG_2PI = np.log(2 * np.pi)


def log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - LOG_2PI / 2


def numbered(stem, priors):
    return {f"{stem}{i}": prior for i, prior in enumerate(priors)}


def midpoints(low, high, count):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def choose(log_weights, n, rng):
    total = np.cumsum(np.exp(log_weights - log_weights.max()).ravel())
    return np.searchsorted(total, rng.random(n) * total[-1])


def choose_in_rows(log_weights, rows, rng):
    """For each of `rows`, a column drawn by that row's weights."""
    total = np.cumsum(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)), axis=1)
    ladder = total / total[:, -1:] + np.arange(len(total))[:, None]
    return np.searchsorted(ladder.ravel(), rows + rng.random(len(rows))) - rows * total.shape[1]


def within_cells(axis, cells, rng):
    return axis[cells] + (axis[1] - axis[0]) * (rng.random(len(cells)) - 0.5)


def on_grid(log_density, axes):
    """The midpoint rule: the log integral, and a sampler that is uniform within each cell."""
    steps = np.array([axis[1] - axis[0] for axis in axes])

    def draw(n, rng):
        cells = np.unravel_index(choose(log_density, n, rng), log_density.shape)
        points = np.column_stack([axis[cell] for axis, cell in zip(axes, cells, strict=True)])
        return points + steps * (rng.random(points.shape) - 0.5)

    return logsumexp(log_density) + np.log(steps).sum(), draw


def on_line(log_density, low, high, count=200_000):
    axis = midpoints(low, high, count)
    log_integral, draw = on_grid(log_density(axis), [axis])
    return log_integral, lambda n, rng: draw(n, rng)[:, 0]


def importance(points, log_weights):
    """The log of the mean weight, a resampler, and the effective size."""
    total = logsumexp(log_weights)
    size = np.exp(2 * total - logsumexp(2 * log_weights))
    return total - np.log(len(points)), lambda n, rng: points[choose(log_weights, n, rng)], size


def in_pieces(function, rows, size=20_000):
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])


def ordering(values):
    return np.argsort(values, axis=1) @ values.shape[1] ** np.arange(values.shape[1])


def binary_code(flags):
    return flags.astype(np.int64) @ 2 ** np.arange(flags.shape[1])


def rotation(dim, seed):
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((dim, dim)))[0]


def one_peak(log_density, centre, widths, last_count=300_000):
    """Importance sampling of an isolated peak, from a Student-t that is refitted four times."""
    rng, shape = np.random.default_rng(0), np.diag(np.square(widths))
    for count in (20_000, 20_000, 20_000, 20_000, last_count):
        proposal = stats.multivariate_t(centre, shape, df=7)
        points = proposal.rvs(count, random_state=rng)
        found = importance(points, in_pieces(log_density, points) - proposal.logpdf(points))
        again = found[1](20_000, rng)
        centre, shape = again.mean(axis=0), np.cov(again.T) + 0.02 * shape
    return found


def grid_then_importance(log_density, low, high, dim, cells, count, flatten):
    """Importance sampling of a symmetric function on a cube, from a flattened grid of it."""
    axis, rng = midpoints(low, high, cells), np.random.default_rng(0)
    index = np.sort(np.indices((cells,) * dim).reshape(dim, -1).T, axis=1) @ cells ** np.arange(dim)
    distinct, back = np.unique(index, return_inverse=True)
    table = log_density(axis[distinct[:, None] // cells ** np.arange(dim) % cells])[back].reshape(
        (cells,) * dim
    )
    for along in range(dim):  # a thin ridge may pass between the centres
        table = np.maximum(table, np.maximum(np.roll(table, 1, along), np.roll(table, -1, along)))
    log_total, propose = on_grid(flatten * table, [axis] * dim)
    points = propose(count, rng)
    cell = tuple(((points - low) / (high - low) * cells).astype(int).T)
    return importance(points, log_density(points) - flatten * table[cell] + log_total)


class LinearModel:
    """y = amplitudes @ basis(theta) + noise, whose normal amplitudes integrate out exactly."""

    def __init__(self, basis, y, noise, mean, sd):
        self.basis, self.y, self.noise, self.mean, self.sd = basis, y, noise, mean, sd

    def _posterior(self, theta):
        design = self.basis(theta) / self.noise
        residual = self.y / self.noise - self.mean * design.sum(axis=1)
        precision = design @ design.transpose(0, 2, 1) + np.eye(design.shape[1]) / self.sd**2
        root = np.linalg.cholesky(precision)
        return residual, root, np.linalg.solve(root, design @ residual[..., None])

    def _marginal(self, theta):
        residual, root, white = self._posterior(theta)
        fit = np.square(white).sum((1, 2)) - np.square(residual).sum(1)
        return fit / 2 - np.log(self.sd * np.einsum("nii->ni", root)).sum(1)

    def marginal(self, theta):
        return in_pieces(self._marginal, theta)

    def completed(self, theta, rng):
        def amplitudes(theta):
            _, root, white = self._posterior(theta)
            return np.linalg.solve(
                root.transpose(0, 2, 1), white + rng.standard_normal(white.shape)
            )[..., 0]

        return np.hstack([theta, self.mean + in_pieces(amplitudes, theta)])

    def log_likelihood(self, theta, amplitudes):
        fitted = np.einsum("nk,nkm->nm", amplitudes, self.basis(theta))
        return -0.5 * np.square((self.y - fitted) / self.noise).sum(axis=1)
