"""Posteriors of a hundred parameters whose models give their gradients."""

from dataclasses import replace

import numpy as np
from scipy import stats

from exact.target import Target, in_box
from exact.tools import LOG_2PI, log_normal, numbered


def normal(dim=100):
    """Correlated, with axes that span a factor of ten. Every wall is over 14 widths away."""
    rng = np.random.default_rng(15)
    mean, widths = rng.uniform(-3, 3, dim), np.geomspace(0.05, 0.5, dim)
    turn = stats.ortho_group.rvs(dim, random_state=rng)
    precision, top = turn.T / widths**2 @ turn, -np.log(widths).sum() - dim * LOG_2PI / 2
    target = in_box(
        *np.outer([-10, 10], np.ones(dim)),
        lambda x: top - ((x - mean) @ precision * (x - mean)).sum(axis=1) / 2,
        lambda rng, n: mean + rng.standard_normal((n, dim)) * widths @ turn,
        mass=1.0,
    )
    return replace(target, gradient=lambda x: (mean - x) @ precision, modes=1)


def funnel(dim=101, reach=100.0):
    """A standard normal log variance, and effects in a box that cuts off under 1e-9 of the mass."""

    def gradient(x):
        pulls = x[:, 1:] * np.exp(-x[:, :1])
        return np.column_stack([(pulls * x[:, 1:] - 1).sum(axis=1) / 2, -pulls])

    def draw(n, rng):
        z = rng.standard_normal((n, dim))
        return np.hstack([z[:, :1], np.exp(z[:, :1] / 2) * z[:, 1:]])

    return Target(
        log_likelihood=lambda x: log_normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(axis=1),
        priors={"log_variance": stats.norm()} | numbered("x", [(-reach, reach)] * (dim - 1)),
        log_z=-(dim - 1) * np.log(2 * reach),
        draw=draw,
        gradient=gradient,
        modes=1,
    )


GRADIENTS = {"gauss100_gradient": normal, "funnel101_gradient": funnel}
