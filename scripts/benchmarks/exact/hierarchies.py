"""Multilevel models."""

import numpy as np
from scipy import stats

from exact.target import Target
from exact.tools import LOG_2PI, log_normal, midpoints, numbered, on_grid, on_line


def centred_schools(groups=8, log_uniform=False, spread=8.0):
    """The centred hierarchical normal model: Rubin's eight schools, or simulated ones. The effects
    have a wide box, and their own density is in the likelihood. Truth: quadrature over ln tau."""
    y, error = (
        np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
        np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
    )
    if groups != 8:
        rng = np.random.default_rng(8)
        error = rng.uniform(8, 16, groups)
        y = rng.normal(5, np.hypot(error, spread))
    prior = stats.loguniform(0.1, 50) if log_uniform else stats.halfcauchy(scale=5)

    def log_likelihood(x):
        return (log_normal(x[:, 2:], x[:, :1], x[:, 1:2]) + log_normal(y, x[:, 2:], error)).sum(
            axis=1
        )

    def given(tau):
        variance = error**2 + tau[:, None] ** 2
        precision = (1 / variance).sum(axis=1) + 1 / 25
        return variance, (y / variance).sum(axis=1) / precision, precision

    def marginal(log_tau):
        variance, mean, precision = given(np.exp(log_tau))
        fit = (
            log_normal(y, 0, variance**0.5).sum(axis=1)
            + mean**2 * precision / 2
            - np.log(25 * precision) / 2
        )
        return fit + prior.logpdf(np.exp(log_tau)) + log_tau

    log_z, one = on_line(marginal, *np.log([0.1, 50] if log_uniform else [1e-7, 200]), 40_000)

    def draw(n, rng):
        tau = np.exp(one(n, rng))
        _, mean, precision = given(tau)
        mu, pull = rng.normal(mean, precision**-0.5), 1 / (1 + (error / tau[:, None]) ** 2)
        return np.column_stack(
            [mu, tau, rng.normal(mu[:, None] + pull * (y - mu[:, None]), error * pull**0.5)]
        )

    return Target(
        log_likelihood=log_likelihood,
        priors={"mu": stats.norm(0, 5), "tau": prior} | numbered("theta", [(-100, 100)] * groups),
        log_z=log_z - groups * np.log(200),
        draw=draw,
    )


def varying_intercepts(group=None, floor=None, y=None):
    """A non-centred multilevel regression, by default on 919 simulated rows in 85 groups.
    Truth: all but the two scales integrate out, and those lie on a grid."""
    if y is None:
        rng = np.random.default_rng(1)
        group = np.append(np.arange(85), rng.choice(85, 834, p=rng.dirichlet([0.6] * 85)))
        floor = 1.0 * (rng.random(919) < 0.17)
        y = rng.normal(1.46, 0.33, 85)[group] - 0.69 * floor + rng.normal(0, 0.76, 919)
    columns = np.column_stack([np.ones(len(y)), floor, y])
    sums = np.column_stack([np.bincount(group, column) for column in columns.T])
    counts, gram = sums[:, 0], columns.T @ columns

    def log_likelihood(x):
        mu, tau, slope, noise = x.T[:4]
        level = mu[:, None] + tau[:, None] * x[:, 4:]
        squares = gram[2, 2] - 2 * slope * gram[1, 2] + slope**2 * gram[1, 1]
        squares = squares + (
            level * (counts * level - 2 * (sums[:, 2] - slope[:, None] * sums[:, 1]))
        ).sum(1)
        return -squares / 2 / noise**2 - len(y) * (np.log(noise) + LOG_2PI / 2)

    def given(tau, noise):
        shrink = tau[:, None] ** 2 / (noise[:, None] ** 2 + counts * tau[:, None] ** 2)
        form = (gram - np.einsum("nj,jk,jl->nkl", shrink, sums, sums, optimize=True)) / noise[
            :, None, None
        ] ** 2
        root = np.linalg.cholesky(form[:, :2, :2] + np.eye(2) / 100)
        return form, root, np.linalg.solve(root, form[:, :2, 2:])

    axes = [midpoints(0.02, 0.8, 780), midpoints(0.6, 0.92, 160)]
    tau, noise = (grid.ravel() for grid in np.meshgrid(*axes, indexing="ij"))
    form, root, white = given(tau, noise)
    table = (
        np.square(white).sum((1, 2))
        - form[:, 2, 2]
        - np.log1p(counts * (tau / noise)[:, None] ** 2).sum(1)
    ) / 2
    table += -np.log(10 * np.einsum("nii->ni", root)).sum(1) - len(y) * (
        np.log(noise) + LOG_2PI / 2
    )
    log_z, scales = on_grid(
        (table + stats.halfnorm.logpdf(tau) + stats.halfnorm.logpdf(noise)).reshape(780, 160), axes
    )

    def draw(n, rng):
        tau, noise = scales(n, rng).T
        _, root, white = given(tau, noise)
        mu, slope = np.linalg.solve(
            root.transpose(0, 2, 1), white + rng.standard_normal(white.shape)
        )[..., 0].T
        left = sums[:, 2] - mu[:, None] * counts - slope[:, None] * sums[:, 1]
        variance = 1 / (1 + counts * (tau / noise)[:, None] ** 2)
        return np.column_stack(
            [
                mu,
                tau,
                slope,
                noise,
                rng.normal((tau / noise**2)[:, None] * left * variance, variance**0.5),
            ]
        )

    priors = {
        "mu": stats.norm(0, 10),
        "tau": stats.halfnorm(),
        "slope": stats.norm(0, 10),
        "noise": stats.halfnorm(),
    }
    return Target(
        log_likelihood=log_likelihood,
        priors=priors | numbered("z", [stats.norm()] * len(counts)),
        log_z=log_z,
        draw=draw,
        modes=1,
    )
