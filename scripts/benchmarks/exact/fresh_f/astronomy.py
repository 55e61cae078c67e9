"""Posteriors from microlensing, gravitational waves, cosmology and stellar kinematics."""

import numpy as np
from scipy import stats
from scipy.special import betaln, i0e, logsumexp

import ptmpi
from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import (
    LinearModel,
    choose,
    choose_in_rows,
    in_pieces,
    log_normal,
    midpoints,
    numbered,
    on_grid,
    within_cells,
)


def microlensing(epochs=70, noise=0.06, cells=(30, 60, 110)):
    """Paczynski's light curve of a faint, blended source. The data fix the products of the Einstein
    time with the impact parameter and with the source's flux, which leaves a long curved ridge for
    each sign of the impact parameter. Truth: the fluxes integrate out, and the rest is a grid."""
    rng, durations, window = np.random.default_rng(0), (1.0, 500.0), 50.0
    times = np.append(rng.uniform(-60, 60, epochs - 25), rng.uniform(-6, 6, 25))

    def basis(theta):
        squared = np.square((times - theta[:, :1]) / theta[:, 2:]) + np.square(theta[:, 1:2])
        magnification = (squared + 2) / np.sqrt(squared * (squared + 4))
        return np.stack([magnification, np.ones_like(squared)], axis=1)

    flux = rng.normal([0.1, 0.9] @ basis(np.array([[3.0, 0.07, 28.0]]))[0], noise)
    fluxes = LinearModel(basis, flux, noise, 0.5, 1.0)

    def natural(grid):
        """From the peak's time, the log of its width, and the log Einstein time."""
        return np.column_stack([grid[:, 0], np.exp(grid[:, 1] - grid[:, 2]), np.exp(grid[:, 2])])

    def log_density(grid):
        theta = natural(grid)
        return np.where(theta[:, 1] < 1, fluxes.marginal(theta) + np.log(theta[:, 1]), -np.inf)

    box = (2.65, 3.35), (0.0, 1.4), np.log([4.0, durations[1]])
    log_mass, on_ridge = on_refined_grid(log_density, box, cells, 0, 0)

    def draw(n, rng):
        theta = natural(on_ridge(n, rng))
        theta[:, 1] = np.minimum(theta[:, 1], 1 - 1e-9) * rng.choice([-1, 1], n)
        return fluxes.completed(theta, rng)

    return Target(
        log_likelihood=lambda x: fluxes.log_likelihood(x[:, :3], x[:, 3:]),
        priors={"peak": (-window, window), "impact": (-1, 1)}
        | {"einstein_time": stats.loguniform(*durations)}
        | dict.fromkeys(["source", "blend"], stats.norm(0.5, 1)),
        log_z=log_mass - np.log(2 * window * np.log(durations[1] / durations[0])),
        draw=draw,
        label=lambda x: 1 * (x[:, 1] > 0),
    )


def inspiral(farthest=500.0, cells=(240, 100, 200)):
    """A neutron-star merger's inclination, polarisation, distance and phase, from the matched
    filters of three detectors and a known host (Cutler and Flanagan). Face-on and face-off orbits
    each fix only a sum or a difference of the angles, and their ridges wind round the torus. Truth:
    the phase has a von Mises law, and the rest is a grid."""
    rng, reach = np.random.default_rng(0), np.array([1900.0, 2200.0, 700.0])
    patterns = np.array([0.72 + 0.31j, -0.70 - 0.36j, 0.22 + 0.21j])

    def response(cosine, angle):
        """The complex signal-to-noise ratio in each detector at 1 Mpc, on a new last axis."""
        turned, cosine = patterns * np.exp(-2j * angle[..., None]), cosine[..., None]
        return reach * (turned.real * (1 + cosine**2) / 2 + 1j * turned.imag * cosine)

    def signal(x):
        return response(x[:, 0], x[:, 1]) * np.exp(2j * x[:, 3:]) / x[:, 2:3]

    filtered = signal(np.array([[0.6, 0.4, 75.0, 1.0]]))[0] + [1, 1j] @ rng.normal(size=(2, 3))
    box = (-1, 1), (0, np.pi / 2), np.log([12, 200])
    axes = [midpoints(*each, n) for each, n in zip(box, cells, strict=True)]
    table, distance = response(axes[0][:, None], axes[1])[:, :, None], np.exp(axes[2])
    overlap = np.abs(table.conj() @ filtered) / distance
    power = np.square(np.abs(table)).sum(axis=-1) / distance**2
    log_prior = np.log(3 * (distance / farthest) ** 3 / np.pi)
    log_z, on_quarter = on_grid(np.log(i0e(overlap)) + overlap - power / 2 + log_prior, axes)

    def draw(n, rng):
        cosine, angle, log_distance = on_quarter(n, rng).T
        angle, distance = angle + np.pi / 2 * rng.integers(2, size=n), np.exp(log_distance)
        overlap = response(cosine, angle).conj() @ filtered / distance
        phase = rng.vonmises(np.angle(overlap), np.abs(overlap)) / 2 % np.pi
        return np.column_stack([cosine, angle, distance, phase + np.pi * rng.integers(2, size=n)])

    return Target(
        log_likelihood=lambda x: -0.5 * np.square(np.abs(filtered - signal(x))).sum(axis=1),
        priors={
            "cos_inclination": (-1, 1),
            "polarisation": ptmpi.Periodic(0, np.pi),
            "distance": stats.powerlaw(3, scale=farthest),
            "phase": ptmpi.Periodic(0, 2 * np.pi),
        },
        log_z=log_z - 0.5 * np.square(np.abs(filtered)).sum(),
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 0),
    )


def dark_energy(bins=24, systematics=8, cells=(56, 70, 70), count=45_000):
    """The matter density and the equation of state of Chevallier, Polarski and Linder, from binned
    supernova magnitudes with an unknown zero point and calibration errors. A thin bent sheet runs
    from the bound of no matter to a long tail in w_a. Truth: the zero point and the calibration
    integrate out, and the rest is a refined grid."""
    rng, box = np.random.default_rng(0), np.array([(0, 0.7), (-3, 1), (-20, 5)])
    edges = np.append(0, np.geomspace(1.03, 2.2, bins) - 1)
    redshift, stretch = edges[1:], 1 + (edges[1:] + edges[:-1]) / 2
    noise = 0.02 + 0.05 * redshift**2
    exponents = 3 * np.array([np.log(stretch), np.log(stretch) - 1 + 1 / stretch])

    def moduli(theta):
        dark = (1 - theta[:, :1]) * np.exp(theta[:, 1:] @ exponents)
        comoving = np.cumsum(np.diff(edges) / np.sqrt(stretch**3 * (theta[:, :1] + dark)), axis=1)
        return 5 * np.log10((1 + redshift) * comoving)

    steps = np.tanh((redshift - np.linspace(0.08, 1, systematics)[:, None]) / 0.08)
    design = np.vstack([np.ones(bins), steps])
    sd = np.append(1.0, np.full(systematics, 0.005))
    true = moduli(np.array([[0.32, -0.9, -0.5]]))[0] + rng.normal(0, sd) @ design
    magnitudes = rng.normal(true, noise)
    root = np.linalg.cholesky(np.diag(noise**2) + design.T * sd**2 @ design)
    whiten = np.linalg.inv(root).T
    spread = np.linalg.inv(np.diag(sd**-2) + design / noise**2 @ design.T)

    def marginal(theta):
        return -0.5 * np.square((magnitudes - moduli(theta)) @ whiten).sum(axis=1)

    def log_likelihood(x):
        residual = magnitudes - moduli(x[:, :3]) - x[:, 3:] @ design
        return -0.5 * np.square(residual / noise).sum(axis=1)

    log_mass, on_sheet = on_refined_grid(marginal, box, cells, 3, count)

    def draw(n, rng):
        theta = on_sheet(n, rng)
        mean = (magnitudes - in_pieces(moduli, theta)) / noise**2 @ design.T @ spread
        return np.hstack([theta, mean + rng.normal(size=mean.shape) @ np.linalg.cholesky(spread).T])

    return Target(
        log_likelihood=log_likelihood,
        priors=dict(zip(["matter", "w_0", "w_a"], map(tuple, box.tolist()), strict=True))
        | {"zero_point": stats.norm(0, sd[0])}
        | numbered("calibration", [stats.norm(0, each) for each in sd[1:]]),
        log_z=log_mass + np.log(noise / np.diag(root)).sum() - np.log(np.ptp(box, axis=1)).sum(),
        draw=draw,
    )


def dwarf_galaxy(stars=16, spread=100.0, cells=120):
    """Two unordered normal populations in the velocities of an ultra-faint dwarf's stars, as in
    Koposov's model of Bootes I. The second may be cold, or hold an outlier, or be empty and keep
    its prior. Truth: every allocation is enumerated, with a grid of each dispersion."""
    rng, dispersions = np.random.default_rng(0), (0.3, 60.0)
    errors = rng.uniform(0.6, 2.0, stars)
    cold = np.arange(stars) < 6
    velocities = rng.normal(np.where(cold, 104, 98), np.hypot(np.where(cold, 0.8, 9), errors))

    def log_likelihood(x):
        each = log_normal(velocities, x[:, 1:3, None], np.hypot(x[:, 3:, None], errors))
        with np.errstate(divide="ignore"):  # a share of exactly zero or one
            shares = np.log(x[:, :1]), np.log1p(-x[:, :1])
        return np.logaddexp(shares[0] + each[:, 0], shares[1] + each[:, 1]).sum(axis=1)

    members = 1.0 * (np.arange(2**stars)[:, None] >> np.arange(stars) & 1)
    axis, sizes = midpoints(*np.log(dispersions), cells), members.sum(axis=1)
    variances = np.exp(2 * axis) + errors[:, None] ** 2
    precision = members @ (1 / variances) + spread**-2
    table = members @ log_normal(velocities[:, None], 0, np.sqrt(variances))
    table += np.square(members @ (velocities[:, None] / variances)) / precision / 2
    table -= np.log(precision * spread**2) / 2
    alone = logsumexp(table, axis=1) - np.log(cells)
    allocations = alone + alone[::-1] + betaln(1 + sizes, 1 + stars - sizes)

    def population(subsets, rng):
        distinct, rows = np.unique(subsets, return_inverse=True)
        dispersion = np.exp(within_cells(axis, choose_in_rows(table[distinct], rows, rng), rng))
        weights = members[subsets] / (dispersion[:, None] ** 2 + errors**2)
        total = weights.sum(axis=1) + spread**-2
        return rng.normal(weights @ velocities / total, total**-0.5), dispersion

    def draw(n, rng):
        subsets = choose(allocations, n, rng)
        first, second = population(subsets, rng), population(2**stars - 1 - subsets, rng)
        share = rng.beta(1 + sizes[subsets], 1 + stars - sizes[subsets])
        return np.column_stack([share, first[0], second[0], first[1], second[1]])

    return Target(
        log_likelihood=log_likelihood,
        priors={"share": (0, 1)}
        | numbered("velocity", [stats.norm(0, spread)] * 2)
        | numbered("dispersion", [stats.loguniform(*dispersions)] * 2),
        log_z=logsumexp(allocations),
        draw=draw,
    )
