"""Posteriors from astrometry and spectroscopy."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import gammaln, roots_hermitenorm

import ptmpi
from exact.grids import on_refined_grid, on_star
from exact.target import Target
from exact.tools import LinearModel, log_normal, midpoints, numbered


def astrometry(noise=0.04, cells=(100, 12, 60)):
    """A visual binary's orbit from six positions in three campaigns, which many periods can join.
    Truth: the four Thiele-Innes constants are conjugate, and the rest lie on a grid."""
    years = np.array([0, 0.3, 9.6, 9.9, 21.5, 21.9]) - 11
    box = [(np.log(4), np.log(100)), (0, 0.9), (0, 1)]

    def ellipse(x):
        """The two coordinates in the orbit's plane, shape (n, 2, epochs)."""
        e, mean = x[:, 1:2], 2 * np.pi * ((years / np.exp(x[:, :1]) - x[:, 2:3]) % 1 - 0.5)
        anomaly = mean + 0.85 * e * np.sign(mean)
        for _ in range(6):  # Newton's method for Kepler's equation, from Danby's start
            anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        return np.stack([np.cos(anomaly) - e, np.sqrt(1 - e * e) * np.sin(anomaly)], axis=1)

    true = np.array([[0.5, -0.3], [0.2, 0.4]]) @ ellipse(np.array([[np.log(7.3), 0.55, 0.3]]))[0]
    east, north = (
        LinearModel(ellipse, y, noise, 0.0, 0.7)
        for y in np.random.default_rng(0).normal(true, noise)
    )
    observed = np.array([east.y, north.y])

    def log_likelihood(x):
        fitted = x[:, 3:].reshape(-1, 2, 2) @ ellipse(x)
        return -0.5 * np.square((observed - fitted) / noise).sum(axis=(1, 2))

    log_mass, one = on_refined_grid(
        lambda x: east.marginal(x) + north.marginal(x), box, cells, 4, 6000
    )

    def draw(n, rng):
        x = one(n, rng)
        return np.hstack([east.completed(x, rng), north.completed(x, rng)[:, 3:]])

    return Target(
        log_likelihood=log_likelihood,
        priors={"log_period": box[0], "eccentricity": box[1], "phase": ptmpi.Periodic(0, 1)}
        | numbered("constant", [stats.norm(0, 0.7)] * 4),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum(),
        draw=draw,
        label=lambda x: np.rint(22 / np.exp(x[:, 0])).astype(int),
    )


def excitons(noise=0.025):
    """The site energies and couplings of a chain of five pigments, from its five lines. Chains with
    one spectrum form a thin curved sheet, which two close lines pinch. Truth: under Dumitriu and
    Edelman's priors the eigenvalues have a known law, and the eigenvectors' first entries are
    uniform on a sphere."""
    lines = np.array([-2.6, -0.9, -0.7, 1.1, 2.9])
    size, sites = len(lines), np.arange(len(lines))
    i, j = np.triu_indices(size, 1)

    def log_likelihood(x):
        matrix = np.zeros((len(x), size, size))
        matrix[:, sites, sites], matrix[:, sites[1:], sites[:-1]] = x[:, :size], x[:, size:]
        return log_normal(lines, np.linalg.eigvalsh(matrix), noise).sum(axis=1)

    # The sorted eigenvalues' law is a standard normal times Vandermonde's determinant.
    def vandermonde(values):
        return (values[:, j] - values[:, i]).prod(axis=1)

    centre, sd = lines / (1 + noise**2), noise / np.hypot(1, noise)
    nodes, weights = (np.array(list(product(each, repeat=size))) for each in roots_hermitenorm(3))
    mean = np.average(vandermonde(centre + sd * nodes), weights=weights.prod(axis=1))
    log_z = np.log(mean) + log_normal(lines, 0, np.hypot(1, noise)).sum()
    log_z += gammaln(size + 1) - (gammaln(1.5 + sites / 2) - gammaln(1.5)).sum()

    def draw(n, rng):
        values = rng.normal(centre, sd, (4 * n + 200, size))
        values = values[rng.uniform(0, 3 * mean, len(values)) < vandermonde(values)][:n, :, None]
        basis = np.linalg.qr(rng.standard_normal((n, size, 1)) * values**sites)[0]  # of Lanczos
        matrix = basis.transpose(0, 2, 1) @ (values * basis)
        return np.hstack([matrix[:, sites, sites], np.abs(matrix[:, sites[1:], sites[:-1]])])

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("energy", [stats.norm()] * size)
        | numbered("coupling", [stats.chi(dof, scale=0.5**0.5) for dof in sites[:0:-1]]),
        log_z=log_z,
        draw=draw,
        label=lambda x: x[:, :size].argmax(axis=1) * size + x[:, :size].argmin(axis=1),
    )


def saturation(residues=14, dipped=5, depth=3.2, width=0.12, cells=(300, 1600)):
    """A protein's rare state by saturation transfer: each residue has a faint dip at an unknown
    shift, hidden if that is near the main resonance. The dips share a depth, in standard errors of
    one reading. Truth: given the depth, each shift lies on a grid."""
    rng, reach, bounds = np.random.default_rng(0), 8.0, (0.01, 10.0)
    offsets = np.linspace(-reach, reach, 81)

    def dips(shifts):
        visible = offsets**2 / (offsets**2 + 0.5**2)
        return visible / (1 + np.square((offsets - shifts[..., None]) / width))

    true = rng.uniform(-6, 6, residues) * (np.arange(residues) < dipped)
    y = rng.normal(depth * dips(true))

    def log_likelihood(x):
        fitted = x[:, :1, None] * dips(x[:, 1:])
        return (fitted * (y - fitted / 2)).sum(axis=(1, 2))

    log_depths, shifts = midpoints(*np.log(bounds), cells[0]), midpoints(-reach, reach, cells[1])
    depths, shapes = np.exp(log_depths)[:, None], dips(shifts)
    tables = [depths * (shapes @ each) - depths**2 * (shapes**2).sum(axis=1) / 2 for each in y]
    log_mass, one = on_star(log_depths, shifts, tables)

    def draw(n, rng):
        x = one(n, rng)
        return np.column_stack([np.exp(x[:, 0]), x[:, 1:]])

    return Target(
        log_likelihood=log_likelihood,
        priors={"depth": stats.loguniform(*bounds)}
        | numbered("shift", [(-reach, reach)] * residues),
        log_z=log_mass - np.log(np.ptp(np.log(bounds))) - residues * np.log(2 * reach),
        draw=draw,
        label=lambda x: np.digitize(x[:, 0], [0.3, 1, 2, 3]),
    )
