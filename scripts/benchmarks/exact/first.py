"""The seven targets on which samplers are raced.

Each has a uniform prior on a box, so that any sampler can run it. The random generator moves,
rotates and rescales it: tune on variant 0, and confirm on others.
"""

import numpy as np
from numpy.typing import NDArray

from exact.target import Array, Target, in_box
from exact.tools import LOG_2PI


def _box(dim: int, half_width: float) -> tuple[Array, Array]:
    return np.full(dim, -half_width), np.full(dim, half_width)


def _rotation(rng: np.random.Generator, dim: int) -> Array:
    return np.linalg.qr(rng.standard_normal((dim, dim)))[0]


def _gaussians(weights: Array, means: Array, roots: Array, half_width: float) -> Target:
    dim = means.shape[1]
    whiten = np.linalg.inv(roots)
    offsets = np.log(weights) - np.linalg.slogdet(roots)[1] - dim * LOG_2PI / 2

    def log_likelihood(x: Array) -> Array:
        z = (x - means[:, None]) @ whiten
        return np.logaddexp.reduce(offsets[:, None] - (z * z).sum(-1) / 2, axis=0)

    def draw(rng: np.random.Generator, n: int) -> Array:
        counts = rng.multinomial(n, weights)
        parts = zip(means, roots, counts, strict=True)
        x = np.vstack([m + rng.standard_normal((c, dim)) @ r for m, r, c in parts])
        return rng.permutation(x)

    return in_box(*_box(dim, half_width), log_likelihood, draw)


def gauss15(rng: np.random.Generator) -> Target:
    """Correlated Gaussian whose axes span a factor of 100."""
    root = np.geomspace(0.01, 1, 15)[:, None] * _rotation(rng, 15)
    return _gaussians(np.ones(1), rng.uniform(-3, 3, (1, 15)), root[None], 10)


def mixture10(rng: np.random.Generator) -> Target:
    """Four distant modes of unequal weight, width and orientation."""
    roots = [
        size * np.geomspace(0.3, 1, 10)[:, None] * _rotation(rng, 10)
        for size in (0.5, 0.6, 0.7, 0.8)
    ]
    weights = np.array([0.4, 0.3, 0.2, 0.1])
    return _gaussians(weights, rng.uniform(-6, 6, (4, 10)), np.array(roots), 10)


def bimodal30(rng: np.random.Generator) -> Target:
    """Two unit Gaussians weighing 1/3 and 2/3, 55 standard deviations apart."""
    corner = 5.0 * rng.choice([-1, 1], 30)
    roots = np.array([np.eye(30)] * 2)
    return _gaussians(np.array([1, 2]) / 3, np.array([-corner, corner]), roots, 10)


def laplace10(rng: np.random.Generator) -> Target:
    """Independent Laplace coordinates: a cusp and heavy tails."""
    centre, scale = rng.uniform(-3, 3, 10), rng.permutation(np.geomspace(0.03, 0.5, 10))

    def log_likelihood(x: Array) -> Array:
        return -(np.abs(x - centre) / scale).sum(-1) - np.log(2 * scale).sum()

    return in_box(*_box(10, 10), log_likelihood, lambda r, n: r.laplace(centre, scale, (n, 10)))


def banana8(rng: np.random.Generator) -> Target:
    """Haario's strongly twisted Gaussian: a long curved ridge."""
    twist = 0.1 * rng.uniform(0.9, 1.1)
    scale = np.array([10.0] + [1.0] * 7)
    low, high = _box(8, 50)
    low[1] = -250

    def log_likelihood(x: Array) -> Array:
        z = x / scale
        z[:, 1] += twist * (x[:, 0] ** 2 - 100)
        return -(z * z).sum(-1) / 2 - 4 * LOG_2PI - np.log(scale).sum()

    def draw(r: np.random.Generator, n: int) -> Array:
        x = r.standard_normal((n, 8)) * scale
        x[:, 1] -= twist * (x[:, 0] ** 2 - 100)
        return x

    return in_box(low, high, log_likelihood, draw)


def funnel10(rng: np.random.Generator) -> Target:
    """Neal's funnel: the first coordinate is the log variance of the rest."""
    spread = 2.0 * rng.uniform(0.9, 1.1)
    low, high = _box(10, 100)
    low[0], high[0] = -10, 10

    def log_likelihood(x: Array) -> Array:
        v = x[:, 0]
        rest = (x[:, 1:] ** 2).sum(-1) * np.exp(-v) + 9 * v
        return -((v / spread) ** 2 + rest) / 2 - 5 * LOG_2PI - np.log(spread)

    def draw(r: np.random.Generator, n: int) -> Array:
        x = r.standard_normal((n, 10))
        x[:, 0] *= spread
        x[:, 1:] *= np.exp(x[:, :1] / 2)
        return x

    return in_box(low, high, log_likelihood, draw)


def loggamma10(rng: np.random.Generator) -> Target:
    """Beaujean and Caldwell's problem: four narrow, skewed modes."""
    centres = np.array([1, 2]) / 3 + rng.uniform(-0.03, 0.03, 2)
    width = 1 / 30
    skewed = np.array([1, 0, 1, 1, 1, 1, 0, 0, 0, 0], dtype=bool)

    def log_density(z: Array, is_skewed: NDArray[np.bool_]) -> Array:
        return np.where(is_skewed, z - np.exp(z), -(z * z + LOG_2PI) / 2) - np.log(width)

    def log_likelihood(x: Array) -> Array:
        upper = log_density((x - centres[1]) / width, skewed)
        lower = log_density((x[:, :2] - centres[0]) / width, skewed[:2])
        return (np.logaddexp(lower, upper[:, :2]) - np.log(2)).sum(-1) + upper[:, 2:].sum(-1)

    def draw(r: np.random.Generator, n: int) -> Array:
        z = np.where(skewed, np.log(r.exponential(size=(n, 10))), r.standard_normal((n, 10)))
        mode = np.ones((n, 10), dtype=int)
        mode[:, :2] = r.integers(2, size=(n, 2))
        return centres[mode] + width * z

    return in_box(np.zeros(10), np.ones(10), log_likelihood, draw)


FIRST = {
    f.__name__: f for f in (gauss15, laplace10, banana8, funnel10, loggamma10, mixture10, bimodal30)
}
