"""Posteriors from mass spectrometry and reflectometry."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import choose, log_normal, numbered


def formula(noise=0.0005, drift=0.001):
    """A molecule's numbers of atoms, from its mass, which has a calibration error, and the heights
    of two isotope peaks. Truth: the error is conjugate, and the formulae are enumerated."""
    limits = {"H": 80, "C": 45, "N": 11, "O": 17, "S": 3, "P": 3}
    masses = np.array([1.007825, 12.0, 14.003074, 15.994915, 31.972071, 30.973762])
    isotopes = np.array([[0.012, 1.08, 0.37, 0.04, 0.79, 0], [0, 0, 0, 0.205, 4.47, 0]]).T
    true, errors = np.array([30, 22, 6, 4, 1, 0]), np.array([1.5, 1.5])
    mass, heights = true @ masses + 0.0009, true @ isotopes + [0.8, -1.3]

    def by_isotopes(atoms):
        return log_normal(heights, atoms @ isotopes, errors).sum(axis=1)

    def log_likelihood(x):
        return by_isotopes(x[:, :6]) + log_normal(mass, x[:, :6] @ masses + x[:, 6], noise)

    # Any but the nearest number of hydrogens misses by hundreds of standard errors.
    heavy = np.indices(list(limits.values())[1:]).reshape(5, -1).T
    hydrogens = np.clip(np.rint((mass - heavy @ masses[1:]) / masses[0]), 0, limits["H"] - 1)
    every, total = np.column_stack([hydrogens, heavy]), np.hypot(noise, drift)
    table = by_isotopes(every) + log_normal(mass, every @ masses, total)

    def draw(n, rng):
        atoms = every[choose(table, n, rng)]
        error = rng.normal((mass - atoms @ masses) * (drift / total) ** 2, noise * drift / total)
        return np.column_stack([atoms, error])

    return Target(
        log_likelihood=log_likelihood,
        priors={element: stats.randint(0, limit) for element, limit in limits.items()}
        | {"calibration": stats.norm(0, drift)},
        log_z=logsumexp(table) - np.log(list(limits.values())).sum(),
        draw=draw,
        label=lambda x: x[:, :6].astype(int) @ 100 ** np.arange(6),
    )


def multilayer(noise=0.12, cells=52):
    """Three thicknesses from a reflectivity curve in the Born approximation, with its scale and its
    damping by roughness. The phase is lost, so stacks with the same distances between interfaces
    compete. Truth: the log curve is linear in the last two, and the thicknesses lie on a grid."""
    q, bounds = np.linspace(0.02, 0.15, 30), (20.0, 260.0)
    contrasts, incoherent = np.array([2.0, 1.0, 1.0, 1.96]), 0.6

    def log_fringes(thicknesses):
        angles = thicknesses.cumsum(axis=1)[:, None] * q[:, None]
        real, imaginary = (
            contrasts[0] + np.cos(angles) @ contrasts[1:],
            np.sin(angles) @ contrasts[1:],
        )
        return np.log(real**2 + imaginary**2 + incoherent)

    trends, sd = np.array([q**0, -((q / q[-1]) ** 2)]), 0.3
    y = log_fringes(np.array([[63.0, 171.0, 118.0]]))[0] + [0.1, 0.2] @ trends
    y = np.random.default_rng(0).normal(y, noise)
    law = stats.multivariate_normal(y, sd**2 * trends.T @ trends + noise**2 * np.eye(len(q)))
    log_mass, one = on_refined_grid(
        lambda x: law.logpdf(log_fringes(x)), [bounds] * 3, (cells,) * 3, 6, 8000
    )
    covariance = np.linalg.inv(trends @ trends.T / noise**2 + np.eye(2) / sd**2)

    def draw(n, rng):
        x = one(n, rng)
        mean = (y - log_fringes(x)) @ trends.T @ covariance / noise**2
        return np.hstack([x, mean + rng.multivariate_normal(np.zeros(2), covariance, n)])

    def log_likelihood(x):
        return log_normal(y, log_fringes(x[:, :3]) + x[:, 3:] @ trends, noise).sum(axis=1)

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("thickness", [bounds] * 3)
        | {"log_scale": stats.norm(0, sd), "damping": stats.norm(0, sd)},
        log_z=log_mass - 3 * np.log(np.ptp(bounds)),
        draw=draw,
        label=lambda x: (x[:, :3] // 25).astype(int) @ [1, 16, 256],
    )
