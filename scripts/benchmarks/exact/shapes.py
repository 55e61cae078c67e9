"""Hard posteriors with exact answers, beyond the first seven.

Each is a normalised density in a box, made by bending and mixing simple ones, so it can be drawn
from exactly. The random generator moves and rotates it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from exact.target import Array, Target, in_box


@dataclass(frozen=True)
class Density:
    log_pdf: Callable[[Array], Array]
    draw: Callable[[np.random.Generator, int], Array]


def normal(dim: int) -> Density:
    return Density(
        lambda z: -(np.square(z).sum(axis=1) + dim * np.log(2 * np.pi)) / 2,
        lambda rng, n: rng.standard_normal((n, dim)),
    )


def student(dim: int, dof: float) -> Density:
    law = stats.multivariate_t(np.zeros(dim), df=dof)
    return Density(lambda z: np.atleast_1d(law.logpdf(z)), lambda rng, n: law.rvs(n, rng))


def shell(dim: int, thickness: float) -> Density:
    """A unit sphere whose log radius is normal."""
    log_area = np.log(2) + dim * np.log(np.pi) / 2 - special.gammaln(dim / 2)

    def log_pdf(z: Array) -> Array:
        size = np.log(np.linalg.norm(z, axis=1))
        radial = -((size / thickness) ** 2 + np.log(2 * np.pi)) / 2 - np.log(thickness)
        return radial - dim * size - log_area

    def draw(rng: np.random.Generator, n: int) -> Array:
        z = rng.standard_normal((n, dim))
        return z / np.linalg.norm(z, axis=1)[:, None] * rng.lognormal(0, thickness, (n, 1))

    return Density(log_pdf, draw)


def bent(base: Density, curve: float) -> Density:
    """The second coordinate follows a parabola in the first."""

    def shear(z: Array, by: float) -> Array:
        return z + by * (z[:, :1] ** 2 - 1) * (np.arange(z.shape[1]) == 1)

    return Density(
        lambda z: base.log_pdf(shear(z, -curve)), lambda rng, n: shear(base.draw(rng, n), curve)
    )


def placed(base: Density, centre: Array, widths: Array, rng: np.random.Generator) -> Density:
    """Scaled, turned at random, and moved."""
    root = np.asarray(widths)[:, None] * stats.ortho_group.rvs(len(centre), random_state=rng)
    whitener, log_volume = np.linalg.inv(root), np.log(widths).sum()
    return Density(
        lambda x: base.log_pdf((x - centre) @ whitener) - log_volume,
        lambda rng, n: centre + base.draw(rng, n) @ root,
    )


def boxed(
    parts: Sequence[Density], weights: Sequence[float], dim: int, mass: float | None = None
) -> Target:
    """A mixture, under a uniform prior from -10 to 10."""
    shares = np.array(weights) / np.sum(weights)

    def log_likelihood(x: Array) -> Array:
        terms = np.log(shares)[:, None] + [part.log_pdf(x) for part in parts]
        return np.logaddexp.reduce(terms, axis=0)

    def draw(rng: np.random.Generator, n: int) -> Array:
        counts = rng.multinomial(n, shares)
        return rng.permutation(
            np.vstack([p.draw(rng, c) for p, c in zip(parts, counts, strict=True)])
        )

    return in_box(np.full(dim, -10.0), np.full(dim, 10.0), log_likelihood, draw, mass)


def crowd6(rng: np.random.Generator) -> Target:
    """Twenty modes of unequal weight and width."""
    parts = [
        placed(normal(6), rng.uniform(-8, 8, 6), rng.uniform(0.15, 0.4, 6), rng) for _ in range(20)
    ]
    return boxed(parts, rng.uniform(1, 3, 20).tolist(), 6)


def lattice2(rng: np.random.Generator) -> Target:
    """Thirty-six equal, evenly spaced modes."""
    line = np.linspace(-7.5, 7.5, 6) + rng.uniform(-1, 1)
    parts = [placed(normal(2), np.array([x, y]), np.full(2, 0.1), rng) for x in line for y in line]
    return boxed(parts, [1] * 36, 2)


def crescents6(rng: np.random.Generator) -> Target:
    """Two curved modes, turned so that no parameter lies along the curve."""
    widths = np.array([1, 0.1, 0.2, 0.2, 0.3, 0.3])
    parts = [placed(bent(normal(6), 5), rng.uniform(-5, 5, 6), widths, rng) for _ in range(2)]
    return boxed(parts, [2, 1], 6)


def shells4(rng: np.random.Generator) -> Target:
    """Two thin, hollow spheres."""
    centre = rng.choice([-1, 1], 4) * rng.uniform(2, 4, 4)
    parts = [placed(shell(4, 0.05), side * centre, np.full(4, 2.0), rng) for side in (-1, 1)]
    return boxed(parts, [1, 1], 4)


def heavy8(rng: np.random.Generator) -> Target:
    """Three Student-t modes with two degrees of freedom."""
    widths = np.geomspace(0.03, 0.2, 8)
    parts = [placed(student(8, 2), rng.uniform(-6, 6, 8), widths, rng) for _ in range(3)]
    return boxed(parts, [3, 2, 1], 8)


def corner10(rng: np.random.Generator) -> Target:
    """A correlated Gaussian whose centre lies on three bounds."""
    centre = np.append(10.0 * rng.choice([-1, 1], 3), rng.uniform(-5, 5, 7))
    return boxed([placed(normal(10), centre, np.geomspace(0.1, 0.5, 10), rng)], [1], 10)


def spike10(rng: np.random.Generator) -> Target:
    """Half the mass in a spike fifty times narrower than the base that it stands on."""
    centre, widths = rng.uniform(-3, 3, 10), np.geomspace(0.5, 1, 10)
    parts = [placed(normal(10), centre, widths * size, rng) for size in (1, 0.02)]
    return boxed(parts, [1, 1], 10)


def gauss100(rng: np.random.Generator) -> Target:
    """A hundred correlated parameters, with axes that span a factor of ten."""
    part = placed(normal(100), rng.uniform(-3, 3, 100), np.geomspace(0.05, 0.5, 100), rng)
    return boxed([part], [1], 100, mass=1.0)  # every wall is over 14 widths away


SHAPES = {
    shape.__name__: shape
    for shape in (crowd6, lattice2, crescents6, shells4, heavy8, corner10, spike10, gauss100)
}
