"""Posteriors that lie along thin or curved ridges."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from exact.target import Target
from exact.tools import log_normal, numbered, on_line


def hybrid_rosenbrock(depth=2, arms=2, a=1 / 20, b=5.0):
    """Pagani, Wiegand and Nadarajah: a root, and arms in which each value is normal about the
    square of the last. Truth: ancestral draws; the box holds all but 1e-5 of the density."""
    root_sd, sd = (2 * a) ** -0.5, (2 * b) ** -0.5
    reach = 1 + 4.5 * root_sd
    box = [(2 - reach, reach)] + [(-5, 1.1 * reach ** (2**k)) for k in range(1, depth + 1)] * arms
    parents = [
        0 if k == 0 else 1 + arm * depth + k - 1 for arm in range(arms) for k in range(depth)
    ]

    def log_likelihood(x):
        return log_normal(x[:, 0], 1, root_sd) + log_normal(x[:, 1:], x[:, parents] ** 2, sd).sum(
            axis=1
        )

    def draw(n, rng):
        x = np.empty((n, len(box)))
        x[:, 0] = rng.normal(1, root_sd, n)
        for column, parent in enumerate(parents, start=1):
            x[:, column] = rng.normal(x[:, parent] ** 2, sd)
        return x

    log_z = -np.log(np.ptp(box, axis=1)).sum()
    return Target(
        log_likelihood=log_likelihood, priors=numbered("x", box), log_z=log_z, draw=draw, modes=1
    )


def unidentified_product(factors=2, trials=100_000):
    """Pigeons' toy: half of the trials succeed, with a chance that is a product of uniforms.
    Truth: quadrature over the product t; given t, the logs share ln t as a flat Dirichlet."""

    def of_product(t):
        return trials / 2 * np.log1p(-((2 * t - 1) ** 2))

    width = 6 / trials**0.5
    log_z, one = on_line(
        lambda t: of_product(t) + (factors - 1) * np.log(-np.log(t)) - gammaln(factors),
        0.5 - width,
        0.5 + width,
    )
    return Target(
        log_likelihood=lambda x: trials / 2 * (np.log(2 * x.prod(1)) + np.log(2 - 2 * x.prod(1))),
        priors=numbered("p", [(0, 1)] * factors),
        log_z=log_z,
        draw=lambda n, rng: one(n, rng)[:, None] ** rng.dirichlet(np.ones(factors), n),
        modes=1,
    )


def thin_curve(thickness=1e-3, extra=0):
    """One precise datum, y - sin(2x) = 0, with x ~ N(0, 1) and y in (-2, 2); and perhaps some plain
    parameters. Truth: x keeps its prior, and y is normal about the curve."""

    def draw(n, rng):
        x = rng.standard_normal(n)
        return np.column_stack(
            [x, rng.normal(np.sin(2 * x), thickness), rng.normal(0, 0.1, (n, extra))]
        )

    return Target(
        log_likelihood=lambda x: (
            log_normal(x[:, 1], np.sin(2 * x[:, 0]), thickness)
            + log_normal(x[:, 2:], 0, 0.1).sum(1)
        ),
        priors={"x": stats.norm(), "y": (-2, 2)} | numbered("z", [(-2, 2)] * extra),
        log_z=-(1 + extra) * np.log(4),
        draw=draw,
        modes=1,
    )
