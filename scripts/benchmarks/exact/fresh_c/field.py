"""Posteriors from field data in geotechnics, archaeology and ecology."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtr, ndtri

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import LOG_2PI, choose, log_normal, midpoints, numbered, rotation, within_cells


def landslide(dim=24, noise=0.01):
    """The soil of a slope, given that it failed: the least factor of safety of three slip surfaces
    was one. The two deep ones are seldom the least, but are far less certain. Truth: the surfaces
    are independent, so a grid holds the least log factor and its surface."""
    means, sds = np.array([0.15, 0.6, 1.1]), np.array([0.034, 0.15, 0.29])
    loadings = rotation(dim, 0)[:3]

    def log_factors(x):
        return means + sds * (x @ loadings.T)

    axis = midpoints(-8 * noise, 8 * noise, 2000)
    laws = stats.norm(means[:, None], sds[:, None])
    table = laws.logpdf(axis) - laws.logsf(axis) + laws.logsf(axis).sum(axis=0)
    table += log_normal(axis, 0, noise)

    def draw(n, rng):
        surface, cell = np.unravel_index(choose(table, n, rng), table.shape)
        least = (within_cells(axis, cell, rng)[:, None] - means) / sds
        above = -ndtri(ndtr(-least) * rng.random((n, 3)))
        scores = np.where(surface[:, None] == np.arange(3), least, above)
        x = rng.standard_normal((n, dim))
        return x + (scores - x @ loadings.T) @ loadings

    return Target(
        log_likelihood=lambda x: log_normal(log_factors(x).min(axis=1), 0, noise),
        priors=numbered("soil", [stats.norm()] * dim),
        log_z=logsumexp(table) + np.log(axis[1] - axis[0]),
        draw=draw,
        label=lambda x: log_factors(x).argmin(axis=1),
    )


def radiocarbon(finds=24, scatter=1.5, noise=15.0, cells=(400, 60)):
    """The middle and length of a site's use, and each find's place within it, from radiocarbon ages
    on a wiggly plateau of the calibration curve. Truth: a grid of the first two, given which each
    date has a tabulated CDF."""
    middles, lengths = (-400.0, 400.0), (2.0, 800.0)

    def curve(year):
        wiggles = 22 * np.sin(year / 17) + 13 * np.sin(year / 7.3 + 1)
        return year - 230 * np.tanh(year / 200) + wiggles

    ages = 12 + scatter * noise * ndtri(midpoints(0, 1, finds))
    edges = np.linspace(-800, 800, 16_001)
    # The floor keeps each CDF rising, so that it can be inverted. It adds no measurable mass.
    densities = stats.norm.pdf(ages[:, None], curve(edges[1:] - 0.05), noise) + 1e-13
    cdfs = np.insert(0.1 * densities.cumsum(axis=1), 0, 0, axis=1)

    def log_likelihood(x):
        return log_normal(ages, curve(x[:, :1] + x[:, 1:2] * x[:, 2:]), noise).sum(axis=1)

    def cdfs_at_ends(x):
        ends = x[:, 0] + np.exp(x[:, 1]) * np.array([[-0.5], [0.5]])
        return [np.interp(ends, edges, cdf) for cdf in cdfs]

    def marginal(x):
        return sum(np.log(end - start) - x[:, 1] for start, end in cdfs_at_ends(x))

    log_mass, one = on_refined_grid(marginal, [middles, np.log(lengths)], cells, 3, 8000)

    def draw(n, rng):
        x = one(n, rng)
        pairs = zip(cdfs_at_ends(x), cdfs, strict=True)
        dates = np.array([np.interp(rng.uniform(*ends), cdf, edges) for ends, cdf in pairs])
        middle, length = x[:, 0], np.exp(x[:, 1])
        return np.vstack([middle, length, (dates - middle) / length]).T

    return Target(
        log_likelihood=log_likelihood,
        priors={"middle": middles, "length": stats.loguniform(*lengths)}
        | numbered("place", [(-0.5, 0.5)] * finds),
        log_z=log_mass - np.log(np.ptp(middles) * np.ptp(np.log(lengths))),
        draw=draw,
        label=lambda x: np.where(x[:, 1] > 80, 99, x[:, 0] // 50).astype(int),
    )


def gompertz(years=24, sds=(0.07, 0.15), cells=(60, 40, 40)):
    """A recovering population's log abundance, with density dependence, process noise and counting
    error. The data allow either noise to vanish. Truth: a grid of those three, with Kalman's filter
    and backward sampling."""
    rng, reach, box = np.random.default_rng(0), 6.0, [(-1, 1), (-7, 0), (-7, 0)]
    state = -2.0
    y = rng.normal([state := rng.normal(0.6 * state, sds[0]) for _ in range(years)], sds[1])

    def log_likelihood(x):
        slope, process, counting, states = x[:, :1], *np.exp(x[:, 1:3].T[..., None]), x[:, 3:]
        steps = log_normal(states[:, 1:], slope * states[:, :-1], process).sum(axis=1)
        return log_normal(states[:, 0], 0, 1) + steps + log_normal(y, states, counting).sum(axis=1)

    def filtered(x):
        """For each year: the state's mean and variance, and the log density of the count."""
        slope, (process, counting), mean, variance = x[:, 0], np.exp(2 * x[:, 1:].T), 0.0, 1.0
        for count in y:
            total, surprise = variance + counting, count - mean
            mean, variance = mean + surprise * variance / total, variance * counting / total
            yield mean, variance, -(surprise**2 / total + np.log(total) + LOG_2PI) / 2
            mean, variance = slope * mean, slope**2 * variance + process

    log_mass, one = on_refined_grid(
        lambda x: sum(term for *_, term in filtered(x)), box, cells, 2, 15_000
    )

    def draw(n, rng):
        x = one(n, rng)
        slope, process = x[:, 0], np.exp(2 * x[:, 1])
        *earlier, (mean, variance, _) = filtered(x)
        path = [rng.normal(mean, variance**0.5)]
        for mean, variance, _ in earlier[::-1]:
            share = variance / (slope**2 * variance + process)
            centre = mean + slope * share * (path[0] - slope * mean)
            path.insert(0, rng.normal(centre, (share * process) ** 0.5))
        return np.column_stack([x, *path])

    return Target(
        log_likelihood=log_likelihood,
        priors=dict(zip(["slope", "log_process", "log_counting"], box, strict=True))
        | numbered("state", [(-reach, reach)] * years),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum() - years * np.log(2 * reach),
        draw=draw,
        label=lambda x: np.digitize(x[:, 1] - x[:, 2], [-3, -1, 1, 3]),
    )
