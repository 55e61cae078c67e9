"""Posteriors from stellar astrophysics and magnetic resonance."""

import numpy as np
from scipy import stats

from exact.grids import on_refined_grid, on_star
from exact.target import Target
from exact.tools import log_normal, midpoints, numbered


def isochrone():
    """A star's mass, age, metallicity, distance and extinction, from its spectrum and three
    magnitudes, on homologous tracks. It is either contracting to the main sequence or crossing the
    Hertzsprung gap, which is brief and leaves a thin curved sheet in mass and age. Truth: distance
    and extinction are conjugate, and the rest lie on a grid of equivalent evolutionary phase."""
    # At 2 solar masses, all in log10: age over main-sequence lifetime, temperature and luminosity.
    track = np.array(
        [
            [-4.0, -2.7, -2.35, -2.05, -0.02, 0.0, 0.008, 0.04, 0.06, 0.13, 0.14],
            [3.64, 3.68, 3.76, 3.96, 3.85, 3.89, 3.85, 3.71, 3.62, 3.69, 3.55],
            [1.6, 0.6, 1.15, 1.22, 1.35, 1.48, 1.5, 1.25, 2.4, 1.7, 3.3],
        ]
    )
    masses, ages, metals = (1.0, 6.0), (5.0, 10.1), stats.norm(0, 0.2)
    mass_function = stats.truncpareto(1.35, masses[1] / masses[0], scale=masses[0])
    # The data are log temperature, metallicity, and B, V and K; then come the last two parameters.
    errors = np.array([0.008, 0.1, 0.02, 0.02, 0.02])
    centre, spread = np.array([10.0, 0.6]), np.array([0.15, 0.15])
    design = np.array([[0, 0, 1, 1, 1], [0, 0, 1.32, 1, 0.11]])

    def log_lifetime(mass, metal):
        return 10 - 2.9 * np.log10(mass) + 0.25 * metal

    def predicted(mass, phase, metal):
        scaled = np.log10(mass / 2)
        temperature = np.interp(phase, *track[:2]) + 0.3 * scaled - 0.05 * metal
        bolometric = 4.74 - 2.5 * (np.interp(phase, *track[::2]) + 3.8 * scaled - 0.3 * metal)
        bands = bolometric[:, None] + np.outer(temperature - 3.85, [-3.2, 0, 8]) + [0.3, 0, -0.8]
        return np.column_stack([temperature, metal, bands])

    true = predicted(*np.array([[2.1], [0.024], [0.0]]))[0] + centre @ design
    data = np.random.default_rng(0).normal(true, errors)

    def log_likelihood(x):
        phase = x[:, 1] - log_lifetime(x[:, 0], x[:, 2])
        fit = log_normal(data, predicted(x[:, 0], phase, x[:, 2]) + x[:, 3:] @ design, errors)
        return np.where(phase < track[0, -1], fit.sum(axis=1), -np.inf)

    scatter = stats.multivariate_normal(cov=np.diag(errors**2) + design.T * spread**2 @ design)
    covariance = np.linalg.inv(design / errors**2 @ design.T + np.diag(spread**-2.0))

    def unpacked(points):
        """The log age and the residuals, from the mass, the place in `track` and the metals."""
        mass, place, metal = points.T
        phase = np.interp(place, np.arange(track.shape[1]), track[0])
        residuals = data - centre @ design - predicted(mass, phase, metal)
        return phase + log_lifetime(mass, metal), residuals

    def log_density(points):
        age, residuals = unpacked(points)
        prior = mass_function.logpdf(points[:, 0]) + metals.logpdf(points[:, 2])
        prior += np.log(np.diff(track[0])[points[:, 1].astype(int)] / np.ptp(ages))
        inside = (age > ages[0]) & (age < ages[1])
        return np.where(inside, prior + scatter.logpdf(residuals), -np.inf)

    box = [masses, (0, 10), (-0.6, 0.6)]
    log_z, on_track = on_refined_grid(log_density, box, (100, 250, 24), 2, 25_000)

    def draw(n, rng):
        points = on_track(n, rng)
        points[:, 1], residuals = unpacked(points)
        rest = rng.multivariate_normal(centre, covariance, n)
        return np.hstack([points, rest + residuals / errors**2 @ design.T @ covariance])

    return Target(
        log_likelihood=log_likelihood,
        priors={"mass": mass_function, "log_age": ages, "metallicity": metals}
        | {"modulus": stats.norm(centre[0], spread[0])}
        | {"extinction": stats.norm(centre[1], spread[1])},
        log_z=log_z,
        draw=draw,
        label=lambda x: 1 * (x[:, 1] - log_lifetime(x[:, 0], x[:, 2]) > -1),
    )


def dipolar_couplings(bonds=12, noise=0.5, most=25.0):
    """An axial alignment tensor's magnitude and the cosine of each bond's angle to it, from
    residual dipolar couplings. The magnitude may have either sign, and to change it moves every
    bond across the magic angle. Each sign has a thin curved ridge, which ends where the extreme
    couplings meet the bounds. Truth: given a grid of the magnitude, each cosine lies on a grid."""
    rng = np.random.default_rng(4)
    couplings = rng.normal(8 * (3 * rng.uniform(0.15, 0.9, bonds) ** 2 - 1), noise)

    def log_likelihood(x):
        return log_normal(couplings, x[:, :1] * (3 * x[:, 1:] ** 2 - 1), noise).sum(axis=1)

    magnitude, cosine = midpoints(-most, most, 800), midpoints(0, 1, 500)
    fitted = np.outer(magnitude, 3 * cosine**2 - 1)
    tables = [log_normal(each, fitted, noise) for each in couplings]
    log_mass, draw = on_star(magnitude, cosine, tables)

    return Target(
        log_likelihood=log_likelihood,
        priors={"magnitude": (-most, most)} | numbered("cosine", [(0, 1)] * bonds),
        log_z=log_mass - np.log(2 * most),
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 0),
    )
