"""Posteriors from neutron reflectometry, NMR relaxation and neutrino oscillations."""

import numpy as np
from scipy import stats
from scipy.special import gammaln, log_ndtr, logsumexp, ndtri_exp

import ptmpi
from exact.grids import on_refined_grid, on_star
from exact.target import Target
from exact.tools import LinearModel, in_pieces, midpoints, numbered, on_grid

SILICON, HEAVY_WATER = 2.07, 6.36  # scattering length densities, in 1e-6 per square angstrom


def buried_film(points=40, error=0.05, cells=(96, 50, 12), count=6000):
    """A film between silicon and heavy water, by Parratt's neutron reflectivity with Nevot and
    Croce's roughness. With the phase lost, a density mirrored between the two media fits nearly as
    well. Truth: the scale and the background integrate out, and the rest is a refined grid."""
    rng, box = np.random.default_rng(0), np.array([(10, 300), (-0.5, 7), (1, 12)])
    outer = np.geomspace(0.02, 0.25, points) / 2

    def wavevector(density):
        return np.sqrt(outer**2 - 4e-6 * np.pi * (density - SILICON))

    def basis(theta):
        inner, damping = wavevector(theta[:, 1:2]), -2 * theta[:, 2:] ** 2
        top, bottom = (
            (above - below) / (above + below) * np.exp(damping * above * below)
            for above, below in [(outer, inner), (inner, wavevector(HEAVY_WATER))]
        )
        fringes = 2 * top * bottom * np.cos(2 * inner * theta[:, :1])
        curve = (top**2 + bottom**2 + fringes) / (1 + (top * bottom) ** 2 + fringes)
        return np.stack([curve, np.full_like(curve, 2e-6)], axis=1)

    true = basis(np.array([[42.0, 3.4, 4.0]]))[0].sum(axis=0)
    curve = LinearModel(basis, rng.normal(true, error * true), error * true, 1.0, 0.1)
    log_mass, film = on_refined_grid(curve.marginal, box, cells, 5, count)
    return Target(
        log_likelihood=lambda x: curve.log_likelihood(x[:, :3], x[:, 3:]),
        priors=dict(zip(["thickness", "sld", "roughness"], map(tuple, box.tolist()), strict=True))
        | dict.fromkeys(["scale", "background"], stats.norm(1, 0.1)),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum(),
        draw=lambda n, rng: curve.completed(film(n, rng), rng),
        label=lambda x: 1 * (x[:, 1] > (SILICON + HEAVY_WATER) / 2),
    )


def model_free(residues=10, cells=(700, 400)):
    """Lipari and Szabo's order parameters and internal times, and the protein's tumbling time, from
    nitrogen-15 relaxation at 600 MHz. Fast internal motions lie on a plateau, and some also have
    a light, bent branch of slow ones. Truth: the order parameters are truncated normals, and given
    the tumbling time each internal time lies on a grid."""
    rng, tumbling, internal = np.random.default_rng(0), (3.0, 15.0), (1e-3, 10.0)  # in ns
    proton, nitrogen, dipolar, shielding = 3.770, 0.382, 1.30, 1.25
    frequencies = np.array([0, nitrogen, proton - nitrogen, proton, proton + nitrogen])
    # R1, R2 and the cross-relaxation rate per second, from the spectral density at each frequency.
    weights = dipolar * np.array([[0, 3, 1, 0, 6], [2, 1.5, 0.5, 3, 3], [0, 0, -1, 0, 6]])
    weights[:2, :2] += shielding * np.array([[0, 1], [2 / 3, 0.5]])

    def rates(time):
        time = time[..., None]
        return 0.4 * time / (1 + np.square(frequencies * time)) @ weights.T

    def limits(overall, own):
        """The rates at an order parameter of zero, and their rise to those at one."""
        floppy = rates(overall * own / (overall + own))
        return floppy, rates(overall) - floppy

    def predicted(x):
        floppy, rise = limits(x[:, :1], x[:, 1 : 1 + residues])
        return floppy + x[:, 1 + residues :, None] * rise

    times, orders = 10 ** rng.uniform(-2, -0.7, residues), rng.uniform(0.75, 0.93, residues)
    true = predicted(np.hstack([7.0, times, orders])[None])[0]
    noise = true.mean(axis=0) * [0.03, 0.04, 0.15]
    measured = rng.normal(true, noise)

    def fitted(floppy, rise, data):
        """The order parameter's uncut mean and width, and the log likelihood at that mean."""
        residual, slope = (data - floppy) / noise, rise / noise
        pairs = (slope, slope), (slope, residual), (residual, residual)
        curvature, pull, misfit = (np.einsum("...k,...k", *pair) for pair in pairs)
        return pull / curvature, curvature**-0.5, (pull**2 / curvature - misfit) / 2

    def log_tails(mean, sd):
        """The log CDF at the bounds, after a reflection that puts the mean in the upper half."""
        upper = np.maximum(mean, 1 - mean)
        return log_ndtr(-upper / sd), log_ndtr((1 - upper) / sd)

    shared, own = midpoints(*np.log(tumbling), cells[0]), midpoints(*np.log(internal), cells[1])
    on_axes = limits(np.exp(shared)[:, None], np.exp(own))

    def table(data):
        mean, sd, height = fitted(*on_axes, data)
        low, high = log_tails(mean, sd)
        return height + np.log(sd * np.sqrt(2 * np.pi) * -np.expm1(low - high)) + high

    log_mass, log_times = on_star(shared, own, [table(data) for data in measured])

    def draw(n, rng):
        def completed(times):
            mean, sd, _ = fitted(*limits(times[:, :1], times[:, 1:]), measured)
            (low, high), u = log_tails(mean, sd), rng.random(mean.shape)
            step = sd * ndtri_exp(high + np.log1p(u * np.expm1(low - high)))
            return np.hstack([times, mean + np.where(mean > 0.5, step, -step)])

        return in_pieces(completed, np.exp(log_times(n, rng)), 4000)

    return Target(
        log_likelihood=lambda x: -0.5 * np.square((measured - predicted(x)) / noise).sum((1, 2)),
        priors={"tumbling": stats.loguniform(*tumbling)}
        | numbered("internal", [stats.loguniform(*internal)] * residues)
        | numbered("order", [(0, 1)] * residues),
        log_z=log_mass - np.log(np.ptp(np.log(tumbling)) * np.ptp(np.log(internal)) ** residues),
        draw=draw,
    )


def neutrinos(shape=200.0, cells=(90, 40, 48, 14)):
    """A long-baseline experiment's muon and electron spectra in two beams, with Cervera's expansion
    of the appearance probability in matter. The octant, the mass ordering and the CP phase trade
    off. Truth: each sample's normalisation has a gamma law, and the rest is a grid."""
    rng, reactor = np.random.default_rng(0), stats.norm(0.085, 0.003)
    muon, electron = np.linspace(1.0, 3.0, 11), np.array([1.5, 2.0, 2.5])  # in GeV
    per_splitting, matter, solar = 1.267e-3 * 810, 0.23, 0.075  # splittings are in 1e-3 eV^2

    def spectra(mixing, splitting, phase, theta13, inverted):
        """Each sample's expected counts, with energy on the last axis of the arguments."""
        sign, effective = 1 - 2 * inverted, 0.978 * mixing
        depth = 4 * effective * (1 - effective)
        survival = 1 - depth * np.sin(per_splitting * splitting / muon) ** 2
        delta = sign * per_splitting * splitting / electron
        slow = per_splitting * solar / electron * np.sinc(matter / np.pi)
        slow = slow * np.sqrt(0.85 * (1 - mixing))
        for beam, muons, electrons in [(1, 200, 1100), (-1, 90, 420)]:
            yield muons * np.exp(-0.5 * ((muon - 1.9) / 0.45) ** 2) * (survival + 0.04)
            fast = np.sqrt(mixing * theta13) * delta * np.sinc((delta - beam * matter) / np.pi)
            chance = fast**2 + slow**2 + 2 * fast * slow * np.cos(delta + beam * phase)
            yield electrons * np.array([0.25, 0.55, 0.2]) * (chance + 0.018)

    counts = [rng.poisson(mean) for mean in spectra(0.57, 2.43, 2.6, 0.085, 0)]

    def log_likelihood(x):
        means = zip(counts, spectra(*x.T[:5, :, None]), x.T[5:, :, None], strict=True)
        return sum(np.log(norm * mean) @ k - (norm * mean).sum(axis=1) for k, mean, norm in means)

    def marginal(*theta):
        total = 0
        for k, mean in zip(counts, spectra(*theta), strict=True):
            constant = gammaln(shape + k.sum()) - gammaln(shape) + shape * np.log(shape)
            exposure = shape + mean @ np.ones(len(k))
            total = total + (constant + np.log(mean) @ k - (shape + k.sum()) * np.log(exposure))
        return total

    box = (0.3, 0.75), (2.1, 2.75), (0, 2 * np.pi), (0, 1)  # the last is the reactor's quantile
    axes = [midpoints(*each, n) for each, n in zip(box, cells, strict=True)]
    mesh = [each[..., None] for each in np.ix_(*axes[:3], reactor.ppf(axes[3]))]
    log_masses, orderings = zip(*(on_grid(marginal(*mesh, k), axes) for k in (0, 1)), strict=True)

    def draw(n, rng):
        inverted = rng.random(n) < np.exp(log_masses[1] - logsumexp(log_masses))
        theta = np.where(inverted[:, None], orderings[1](n, rng), orderings[0](n, rng))
        theta = np.column_stack([theta[:, :3], reactor.ppf(theta[:, 3]), inverted])
        samples = zip(counts, spectra(*theta.T[:, :, None]), strict=True)
        norms = [rng.gamma(shape + k.sum(), 1 / (shape + mean.sum(axis=1))) for k, mean in samples]
        return np.column_stack([theta, *norms])

    return Target(
        log_likelihood=log_likelihood,
        priors={"sin2_theta23": (0, 1), "splitting": (1, 5), "phase": ptmpi.Periodic(0, 2 * np.pi)}
        | {"sin2_2theta13": reactor, "inverted": stats.randint(0, 2)}
        | numbered("normalisation", [stats.gamma(shape, scale=1 / shape)] * 4),
        log_z=logsumexp(log_masses) - np.log(4 * 2 * np.pi * 2),
        draw=draw,
        label=lambda x: 2 * (x[:, 4] > 0.5) + (x[:, 0] > 0.5 / 0.978),
    )
