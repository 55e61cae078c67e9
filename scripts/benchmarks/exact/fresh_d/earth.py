"""Posteriors from stratigraphy and geophysics."""

import numpy as np
from scipy import stats

from exact.grids import on_chain, on_refined_grid
from exact.target import Target
from exact.tools import log_normal, midpoints, numbered, rotation


def cyclostratigraphy(layers=26, noise=0.15, cells=2000):
    """The durations of a core's layers, from a proxy that follows precession and obliquity, and a
    rough date at its foot. A skipped cycle shifts every later age. Truth: the ages are a chain on
    a grid."""
    rng, prior = np.random.default_rng(0), stats.lognorm(0.7, scale=4.2)  # in thousands of years

    def forcing(age):
        return np.sin(2 * np.pi * age / 21) + 0.25 * np.sin(2 * np.pi * age / 41 + 1)

    true = prior.rvs(layers, random_state=rng).cumsum()
    proxy, date, date_error = rng.normal(forcing(true), noise), true[-1] + 25, 15.0

    def log_likelihood(x):
        ages = x.cumsum(axis=1)
        dated = log_normal(date, ages[:, -1], date_error)
        return dated + log_normal(proxy, forcing(ages), noise).sum(axis=1)

    axis = midpoints(0, 270, cells)
    sites = log_normal(proxy[:, None], forcing(axis), noise)
    sites[0] += prior.logpdf(axis)
    sites[-1] += log_normal(date, axis, date_error)
    log_z, ages = on_chain(axis, sites, prior.logpdf(axis[:, None] - axis))
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("duration", [prior] * layers),
        log_z=log_z,
        draw=lambda n, rng: np.diff(ages(n, rng), prepend=0),
        label=lambda x: ((x.cumsum(axis=1) - true)[:, 5::10] / 21).round().astype(int) @ [1, 9, 81],
    )


def joint_inversion(dim=20, repeats=(2, 2, 2), scatter=0.01, cells=40):
    """A field's coefficients from three surveys that disagree, each with an unknown noise level and
    a few repeated readings that agree closely. Any one survey may be trusted, or none. Truth: the
    coefficients are conjugate, and the three levels lie on a grid."""
    rng, box, turn = np.random.default_rng(0), [(-7, 1)] * 3, rotation(dim, 1)
    depth = np.linspace(-0.5, 0.5, dim)
    gains, repeats = np.exp([depth, 0 * depth, -depth]), np.array(repeats)
    y = gains * rng.standard_normal(dim) + rng.normal(0, 0.3, (3, dim))

    def log_likelihood(x):
        squares = np.square(y - gains * (x[:, 3:] @ turn)[:, None]).sum(2) + repeats * scatter**2
        return -(squares * np.exp(-2 * x[:, :3]) / 2 + (dim + repeats) * x[:, :3]).sum(axis=1)

    def conditional(levels):
        """The coefficients' mean and precision, along the axes that the surveys measure."""
        weights = np.exp(-2 * levels)
        precision = 1 + weights @ gains**2
        return weights @ (gains * y) / precision, precision

    def marginal(levels):
        mean, precision = conditional(levels)
        peak = log_likelihood(np.hstack([levels, mean @ turn.T]))
        return peak - (mean**2 + np.log(precision)).sum(axis=1) / 2

    log_mass, one = on_refined_grid(marginal, box, (cells,) * 3, 3, 12_000)

    def draw(n, rng):
        levels = one(n, rng)
        mean, precision = conditional(levels)
        return np.hstack([levels, rng.normal(mean, precision**-0.5) @ turn.T])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("log_noise", box) | numbered("c", [stats.norm()] * dim),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum(),
        draw=draw,
        label=lambda x: (x[:, :3] < -2.8) @ [1, 2, 4],
    )
