"""Posteriors from macroeconomics and finance."""

import numpy as np
from scipy import stats

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import LOG_2PI, LinearModel, log_normal, numbered


def unit_root(countries=10, years=30, persistence=0.5, spread=100.0):
    """A panel of real exchange rates, each reverting to its own mean at a common rate, given the
    first year. At a unit root the means drop out of the likelihood and fill their vague priors, so
    a sliver of the root's range, tens of nats below the best fit, rivals the stationary mode.
    Truth: given a grid of the root and the noise, the means are normal."""
    rng, noises = np.random.default_rng(0), (0.01, 100.0)
    y = rng.normal(size=(years + 1, countries))
    for year in range(years):
        y[year + 1] += persistence * y[year]
    y += rng.normal(0, 3, countries)
    pairs = np.array([y[1:], y[:-1]])
    now, before = centres = pairs.mean(axis=1)
    deviations = (pairs - centres[:, None]).reshape(2, -1)
    (own, cross), (_, lagged) = deviations @ deviations.T

    def within(root, noise):
        """The likelihood is this, times that of each country's mean innovation."""
        squares = own - 2 * root * cross + root**2 * lagged
        constant = (years - 1) * (np.log(noise) + LOG_2PI / 2) + np.log(years) / 2
        return -squares / (2 * noise**2) - countries * constant

    def log_likelihood(x):
        root, noise = x[:, :1], x[:, 1:2]
        between = log_normal(now - root * before, (1 - root) * x[:, 2:], noise / years**0.5)
        return within(root, noise)[:, 0] + between.sum(axis=1)

    def log_density(logs):
        gap, noise = np.exp(logs).T[..., None]
        between = log_normal(
            now - (1 - gap) * before, 0, np.hypot(gap * spread, noise / years**0.5)
        )
        return within(1 - gap, noise)[:, 0] + between.sum(axis=1) + logs[:, 0]

    box = [(-18, np.log(2)), (-0.5, 0.6)]
    log_mass, on_logs = on_refined_grid(log_density, box, (1000, 110), 1, 15_000)

    def draw(n, rng):
        gap, noise = np.exp(on_logs(n, rng)).T[..., None]
        precision = years * (gap / noise) ** 2 + spread**-2
        mean = years * gap * (now - (1 - gap) * before) / noise**2 / precision
        return np.hstack([1 - gap, noise, rng.normal(mean, precision**-0.5)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"root": (-1, 1), "noise": stats.loguniform(*noises)}
        | numbered("mean", [stats.norm(0, spread)] * countries),
        log_z=log_mass - np.log(2 * np.ptp(np.log(noises))),
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 0.95),
    )


def yield_curve(noise=0.015, seed=1):
    """Svensson's curve through 16 zero-coupon yields, in per cent. Either hump may serve the short
    end, and the slope can stand in for part of one, so unlike decay times fit. Each solution is a
    thin curved ridge, on which nearly collinear factors cancel. Truth: given a grid of the two
    decay times, the factors are normal."""
    terms, times = np.array([0.25, 0.5, *range(1, 11), 15, 20, 25, 30]), (0.05, 30.0)

    def loadings(decay):
        scaled = terms / decay[..., None]
        slope = -np.expm1(-scaled) / scaled
        humps = slope - np.exp(-scaled)
        return np.concatenate([np.ones_like(slope[:, :1]), slope[:, :1], humps], axis=1)

    true = np.array([4.0, -2.5, -2.0, 3.0]) @ loadings(np.array([[0.7, 9.0]]))[0]
    model = LinearModel(loadings, np.random.default_rng(seed).normal(true, noise), noise, 0.0, 10.0)

    def log_density(logs):
        return model.marginal(np.exp(logs)) + logs.sum(axis=1)

    log_mass, on_logs = on_refined_grid(log_density, [np.log(times)] * 2, (220, 220), 2, 4000)

    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :2], x[:, 2:]),
        priors=numbered("decay", [times] * 2) | numbered("factor", [stats.norm(0, 10)] * 4),
        log_z=log_mass - 2 * np.log(np.ptp(times)),
        draw=lambda n, rng: model.completed(np.exp(on_logs(n, rng)), rng),
        label=lambda x: 2 * (x[:, 0] > x[:, 1]) + (x[:, 4] > 0),
    )
