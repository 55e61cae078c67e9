"""Posteriors from extragalactic and high-energy astronomy."""

import numpy as np
from scipy import stats
from scipy.special import gammaln, ndtr

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import LOG_2PI, importance, in_pieces, log_normal, numbered


def scaling_relation(clusters=9, x_error=0.7, y_error=0.005, seed=0):
    """A line with intrinsic scatter, through clusters with noisy masses and precise luminosities,
    with each true mass a parameter. Besides a shallow line with much scatter, a steep one of either
    sign fits with none. Each of those is a long neck, in which the masses are tied to the line.
    Truth: given a grid of the slope and the scatter, the rest is normal."""
    rng, scatters, spread = np.random.default_rng(seed), (1e-3, 10.0), 10.0
    true = rng.normal(size=clusters)
    masses, y = rng.normal(true, x_error), rng.normal(1 + 0.2 * true, np.hypot(0.5, y_error))
    shrunk, variance = masses / (1 + x_error**2), x_error**2 / (1 + x_error**2)

    def log_likelihood(x):
        line = log_normal(y, x[:, 2:3] + x[:, :1] * x[:, 3:], np.hypot(x[:, 1:2], y_error))
        return (line + log_normal(masses, x[:, 3:], x_error)).sum(axis=1)

    def collapsed(points):
        """The residuals less the masses' uncertainty, their variance, and the intercept's law."""
        residuals = y - points[:, :1] * shrunk
        total = variance * points[:, 0] ** 2 + np.exp(2 * points[:, 1]) + y_error**2
        precision = clusters / total + spread**-2
        return residuals, total[:, None], residuals.sum(axis=1) / total / precision, precision**-0.5

    def log_density(points):
        residuals, total, mean, sd = collapsed(points)
        fit = log_normal(residuals, mean[:, None], total**0.5).sum(axis=1)
        prior = log_normal(mean, 0, spread) + log_normal(points[:, 0], 0, spread)
        return fit + prior + np.log(sd) + LOG_2PI / 2

    box = [(-10, 10), np.log(scatters)]
    log_mass, on_line = on_refined_grid(log_density, box, (1000, 150), 1, 20_000)
    log_mass += log_normal(masses, 0, np.hypot(1, x_error)).sum()

    def draw(n, rng):
        points = on_line(n, rng)
        residuals, total, mean, sd = collapsed(points)
        intercept = rng.normal(mean, sd)[:, None]
        slope, scatter = points[:, :1], np.exp(points[:, 1:])
        centre = shrunk + variance * slope / total * (residuals - intercept)
        width = np.sqrt(variance * (scatter**2 + y_error**2) / total)
        return np.hstack([slope, scatter, intercept, rng.normal(centre, width)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"slope": stats.norm(0, spread), "scatter": stats.loguniform(*scatters)}
        | {"intercept": stats.norm(0, spread)}
        | numbered("mass", [stats.norm()] * clusters),
        log_z=log_mass - np.log(np.ptp(box[1])),
        draw=draw,
        label=lambda x: (x[:, 1] < 0.05) * (1 + (x[:, 0] > 0)),
    )


def obscured_nucleus(column=24.7, scattered=-3.0, seed=0):
    """An active nucleus's X-ray counts, as an absorbed power law of which a small part is scattered
    round the absorber. It may be unobscured, or wholly hidden and far brighter, which are plateaus
    at opposite ends of the prior; or it may just show through in the hardest channels, on a thin
    curved sheet. Truth: the normalisation is gamma, and the rest lie on a grid."""
    energies, index = np.geomspace(0.5, 8, 16), stats.norm(1.95, 0.15)
    columns, fractions, norms = (20.0, 26.0), (-5.0, -1.0), (-8.0, 3.0)
    response = 2e7 * energies * np.exp(-0.5 * np.log(energies / 1.5) ** 2)
    opacity = 2e-22 * (1.3 * energies) ** (-8 / 3) + 8e-25

    def shape(x):
        through = np.exp(-np.minimum(10 ** x[:, :1] * opacity, 100)) + 10 ** x[:, 1:2]
        return response * np.exp(-x[:, 2:3] * np.log(energies)) * through

    true = 10 ** (-5.5 - scattered) * shape(np.array([[column, scattered, 1.95]]))[0]
    counts = np.random.default_rng(seed).poisson(true)
    total, constant = counts.sum(), gammaln(counts + 1).sum()

    def log_likelihood(x):
        expected = 10 ** x[:, 3:] * shape(x)
        return np.log(expected) @ counts - expected.sum(axis=1) - constant

    def log_density(points):
        each = shape(points)
        return np.log(each) @ counts - total * np.log(each.sum(1)) + index.logpdf(points[:, 2])

    box = [columns, fractions, (1.35, 2.55)]
    log_mass, on_shapes = on_refined_grid(log_density, box, (200, 40, 40), 2, 15_000)
    volume = np.ptp(columns) * np.ptp(fractions) * np.ptp(norms) * np.log(10)

    def draw(n, rng):
        points = on_shapes(n, rng)
        norm = rng.gamma(total, size=n) / shape(points).sum(axis=1)
        return np.column_stack([points, np.log10(norm)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"log_column": columns, "log_scattered": fractions}
        | {"index": index, "log_norm": norms},
        log_z=log_mass + gammaln(total) - constant - np.log(volume),
        draw=draw,
        label=lambda x: np.digitize(x[:, 0], [22.5, 24.7]),
    )


def neutrino_flare(events=50, burst=3, error=0.3, duration=3.0, seed=2, count=400_000):
    """The place, time, length and strength of a flare, by the unbinned likelihood of a neutrino
    telescope's events in ten degrees square and 1,000 days. Most of the prior is a plateau of no
    signal, with a bump at each event. A triplet stands out only if three coordinates are right at
    once. Truth: importance sampling from the prior, about each event, and about the triplet."""
    rng, days, reach = np.random.default_rng(seed), 1000.0, 4.0
    low = np.array([-reach, -reach, 0, np.log(1.0), np.log(0.01)])
    high = np.array([reach, reach, days, np.log(100.0), np.log(30.0)])
    flare = rng.normal([1.7, -2.2, 620], [error, error, duration], (burst, 3))
    data = np.vstack([flare, rng.uniform([-5, -5, 0], [5, 5, days], (events - burst, 3))])
    background = events / (100 * days)

    def kernels(x, centres, scale=1.0):
        """The density of each of `centres` about each row's place and time."""
        length = np.exp(x[:, 3:4])
        sky = (x[:, :1] - centres[:, 0]) ** 2 + (x[:, 1:2] - centres[:, 1]) ** 2
        squares = (sky / error**2 + ((x[:, 2:3] - centres[:, 2]) / length) ** 2) / scale**2
        volume = (2 * np.pi * scale**2) ** 1.5 * error**2 * length
        return np.exp(-np.minimum(squares, 200) / 2) / volume

    def fit(x, near):
        length, strength = np.exp(x[:, 3:]).T
        seen = ndtr((days - x[:, 2]) / length) - ndtr(-x[:, 2] / length)
        return np.log1p(near * (strength / background)[:, None]).sum(axis=1) - strength * seen

    # Each part of the proposal takes the length from its prior.
    shares, middle = np.array([0.3, 0.15, 0.55]), flare.mean(axis=0, keepdims=True)
    part, tight = rng.choice(3, count, p=shares), 1.1 / burst**0.5
    points = rng.uniform(low, high, (count, 5))
    for which, centres, scale, order in ((1, data, 1.0, 1), (2, middle, tight, burst)):
        rows = np.flatnonzero(part == which)
        widths = np.column_stack([np.full((len(rows), 2), error), np.exp(points[rows, 3])])
        points[rows, :3] = rng.normal(rng.choice(centres, len(rows)), scale * widths)
        points[rows, 4] = np.log(rng.gamma(order, size=len(rows)))
    inside = ((points > low) & (points < high)).all(axis=1)
    prior = 1 / np.prod(np.delete(high - low, 3))

    def log_weights(x):
        near, strength = kernels(x, data), np.exp(x[:, 4])
        single = near.mean(axis=1) * strength
        triplet = kernels(x, middle, tight)[:, 0] * np.exp(burst * x[:, 4] - gammaln(burst))
        proposal = shares[0] * prior + (shares[1] * single + shares[2] * triplet) / np.exp(strength)
        return fit(x, near) + np.log(prior / proposal)

    log_mean, draw, size = importance(points[inside], in_pieces(log_weights, points[inside], 1000))
    names = "right_ascension", "declination", "time", "log_length", "log_strength"

    return Target(
        log_likelihood=lambda x: fit(x, kernels(x, data)),
        priors=dict(zip(names, zip(low, high, strict=True), strict=True)),
        log_z=log_mean + np.log(inside.mean()),
        draw=draw,
        label=lambda x: 1 * (np.abs(x[:, :3] - middle) < [2 * error, 2 * error, 30]).all(axis=1),
        truth_ess=size,
    )
