"""Small posteriors with exact answers, and the verdict on a run of one."""

from functools import cache

import numpy as np
from exact import Target, make, shapes
from exact.errors import EXACT_DRAWS, compare
from exact.tools import log_normal, numbered
from scipy import special

import ptmpi
from ptmpi.policy import POLICY


@cache
def _with_draws(build, *arguments):
    target = make(build) if isinstance(build, str) else build(*arguments)
    return target, target.draw(EXACT_DRAWS, np.random.default_rng(99))


def judged(case, **keywords):
    """Whether a run is "right", "wrong" or "unconverged", and the figures behind that.

    A case is a name in `exact`, or a tuple of a function and its arguments.
    """
    target, exact = _with_draws(*([case] if isinstance(case, str) else case))
    result = ptmpi.sample(target.model(), progress=False, **keywords)
    if not result.converged:
        return "unconverged", [c.name for c in result.checks if c.passed is False]
    errors = compare(target, exact, result) | {"squared": None, "calls": result.evaluations}
    return "wrong" if errors["wrong"] else "right", errors


def switch_off(monkeypatch, *names):
    """Each name is a switch of the policy, or one of its default kernels."""
    for name in names:
        if name in POLICY.kernels:
            monkeypatch.setattr(POLICY, "kernels", tuple(k for k in POLICY.kernels if k != name))
        else:
            monkeypatch.setattr(POLICY, name, False)


def peaks(centres, widths):
    """Normal peaks, well inside a box."""
    rng, dim = np.random.default_rng(0), len(centres[0])
    parts = [
        shapes.placed(shapes.normal(dim), centre, width * np.ones(dim), rng)
        for centre, width in zip(centres, widths, strict=True)
    ]
    return shapes.boxed(parts, [1] * len(parts), dim, mass=1.0)


def spike(dim, width):
    return peaks([np.zeros(dim)] * 2, [1, width])


def exchangeable(dim):
    """A peak for each order of the parameters."""
    means = np.linspace(-8, 8, dim)
    return Target(
        lambda x: log_normal(np.sort(x), means, 0.1).sum(axis=1),
        numbered("x", [(-10, 10)] * dim),
        special.gammaln(dim + 1) - dim * np.log(20),
        lambda n, rng: rng.permuted(rng.normal(means, 0.1, (n, dim)), axis=1),
    )


def skewed(dim):
    """Independent asymmetric Laplace parameters, each at another place in its prior."""
    peak = np.linspace(-5, -4, dim)
    return Target(
        lambda x: -np.maximum(x - peak, 20 * (peak - x)).sum(axis=1),
        numbered("x", [(-9, 9)] * dim),
        dim * np.log(1.05 / 18),
        lambda n, rng: peak + rng.exponential(1, (n, dim)) - rng.exponential(0.05, (n, dim)),
    )


def funnel(dim, spread):
    def log_likelihood(x):
        return log_normal(x[:, 0], 0, spread) + log_normal(x[:, 1:], 0, np.exp(x[:, :1])).sum(1)

    def draw(n, rng):
        scale = rng.normal(0, spread, (n, 1))
        return np.hstack([scale, np.exp(scale) * rng.standard_normal((n, dim - 1))])

    box = np.array([6 * spread] + [3 * np.exp(3.5 * spread)] * (dim - 1))
    return Target(
        log_likelihood, numbered("x", zip(-box, box, strict=True)), -np.log(2 * box).sum(), draw
    )


def needles(count, width):
    """Peaks of equal mass, whose basins are too small for most of the particles to start in."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(-9, 9, (count, 4))

    def squares(x):
        return np.square(x).sum(1)[:, None] - 2 * x @ centres.T + np.square(centres).sum(1)

    return Target(
        lambda x: -squares(x).min(axis=1) / 2 / width**2,
        numbered("x", [(-10, 10)] * 4),
        np.log(count * (2 * np.pi * width**2) ** 2 / 20**4),
        lambda n, rng: rng.normal(centres[rng.integers(count, size=n)], width),
        lambda x: squares(x).argmin(axis=1),
    )


def cusp_beside_normal(dim, width):
    """Half of the mass is in a narrow Student-t, whose tails give it a wide basin."""
    rng = np.random.default_rng(0)
    wide = shapes.placed(shapes.normal(dim), np.full(dim, -4.0), np.ones(dim), rng)
    narrow = shapes.placed(shapes.student(dim, 10), np.full(dim, 4.0), np.full(dim, width), rng)
    return shapes.boxed([wide, narrow], [1, 1], dim, mass=1.0)


def _with_a_needle(centres):
    """Equal peaks with wide basins, but for the last, which has next to none."""
    rng, dim = np.random.default_rng(0), centres.shape[1]
    bases = [shapes.student(dim, 10)] * (len(centres) - 1) + [shapes.normal(dim)]
    parts = [
        shapes.placed(base, centre, np.full(dim, 0.004), rng)
        for base, centre in zip(bases, centres, strict=True)
    ]
    return shapes.boxed(parts, [1] * len(parts), dim, mass=1.0)


def fourth_corner():
    """The needle completes a parallelogram, whose sides follow no parameter's axis."""
    sides = np.array([[1.0, 0.5, -0.7, 0.3], [0.4, -0.9, -0.2, 0.8]]) / 3
    return _with_a_needle(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) @ sides)
