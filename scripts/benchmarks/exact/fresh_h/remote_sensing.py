"""Large posteriors from remote sensing, which are linear and normal over nearly all the prior."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import choose, log_normal, numbered


def _conditioned(design, y, noise):
    """For y = design @ x + noise, with x standard normal: ln Z, and x's mean and covariance."""
    variances = np.broadcast_to(noise, len(design)) ** 2
    scatter = design @ design.T + np.diag(variances)
    gain = np.linalg.solve(scatter, design).T
    log_z = stats.multivariate_normal(cov=scatter).logpdf(y.T).sum()
    return log_z, gain @ y, np.eye(design.shape[1]) - gain @ design


def all_sky(levels=30, path=110.0, moist=(0.6, 0.78)):
    """A variational retrieval of relative humidity, in control variables, from eight sounding
    channels and a liquid water path. Cloud forms only where one of two layers is saturated, far
    out in the prior, and elsewhere the path has no gradient. So it is either a large error under a
    clear sky, or cloud in a thin slab for either layer. Truth: given a grid of the two layers'
    humidities, the rest is normal."""
    rng, heights = np.random.default_rng(0), np.linspace(0, 10, levels)
    climate, noise, path_noise, condensate = 0.55, 0.005, 20.0, 3000.0
    root = 0.13 * np.linalg.cholesky(np.exp(-np.abs(heights - heights[:, None]) / 1.0))
    weights = np.exp(-0.5 * ((heights - np.linspace(0, 10, 8)[:, None]) / 2.0) ** 2)
    channels = weights / weights.sum(axis=1, keepdims=True) @ root
    layers = np.array([root[4:6].mean(axis=0), root[13:15].mean(axis=0)])
    true = rng.normal(size=levels)
    true += np.linalg.pinv(layers) @ (np.subtract(moist, climate) - layers @ true)
    departures = rng.normal(channels @ true, noise)

    def path_fit(humidity):
        return log_normal(path, condensate * np.maximum(humidity - 1, 0).sum(axis=1), path_noise)

    def log_likelihood(x):
        sounding = log_normal(departures, x @ channels.T, noise).sum(axis=1)
        return sounding + path_fit(climate + x @ layers.T)

    log_clear, mean, covariance = _conditioned(channels, departures, noise)
    law = stats.multivariate_normal(climate + layers @ mean, layers @ covariance @ layers.T)
    log_mass, on_layers = on_refined_grid(
        lambda humidity: law.logpdf(humidity) + path_fit(humidity),
        [(0.2, 1.2)] * 2,
        (500, 500),
        1,
        30_000,
    )
    gain = np.linalg.solve(law.cov, layers @ covariance)

    def draw(n, rng):
        x = rng.multivariate_normal(mean, covariance, n, method="cholesky")
        return x + (on_layers(n, rng) - climate - x @ layers.T) @ gain

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("control", [stats.norm()] * levels),
        log_z=log_clear + log_mass,
        draw=draw,
        label=lambda x: (climate + x @ layers.T > 1) @ [1, 2],
    )


def clutter(scans=16, offset=2.04, detection=0.5, density=0.05):
    """A ship's start, velocity and accelerations in the plane, from a coarse fix at every scan and
    two radar plots at five of them, by the likelihood of probabilistic data association. Away from
    the plots the radar's term is constant. One plot of each pair lines up beside the coarse track,
    and to take them all confines ten directions at once. Truth: each association is normal."""
    rng, times, looks = np.random.default_rng(0), np.arange(scans), np.arange(3, 13, 2)
    coarse, fine, scales = 1.0, 0.03, np.array([20.0, 1.0] + [0.04] * (scans - 2))
    motion = np.column_stack([np.ones(scans), np.maximum(times[:, None] - times[:-1], 0)])
    design = motion * scales
    track = design @ rng.normal(size=(scans, 2))
    fixes = rng.normal(track, coarse)
    beside = rng.normal(track[looks] + offset * np.array([0.6, 0.8]), fine)
    plots = np.stack([beside, track[looks] + rng.uniform(-3, 3, beside.shape)], axis=1)
    log_missed, log_seen = np.log(1 - detection), np.log(detection / density)

    def log_likelihood(x):
        east, north = x[:, :scans] @ motion.T, x[:, scans:] @ motion.T
        fit = log_normal(fixes[:, 0], east, coarse) + log_normal(fixes[:, 1], north, coarse)
        return fit.sum(axis=1) + np.logaddexp(log_missed, associated(x)).sum(axis=1)

    def associated(x):
        places = (x.reshape(-1, scans) @ motion[looks].T).reshape(len(x), 2, 1, len(looks))
        each = log_normal(plots.T, places, fine).sum(axis=1)
        return log_seen + np.logaddexp(each[:, 0], each[:, 1])

    def hypothesis(choices):
        taken = np.flatnonzero(choices >= 0)
        log_z, mean, covariance = _conditioned(
            np.vstack([design, design[looks[taken]]]),
            np.vstack([fixes, plots[taken, choices[taken]]]),
            np.repeat([coarse, fine], [scans, len(taken)]),
        )
        log_z += len(taken) * log_seen + (len(looks) - len(taken)) * log_missed
        return log_z, mean.T, np.linalg.cholesky(covariance)

    choices = np.array(list(product((-1, 0, 1), repeat=len(looks))))
    log_masses, means, roots = map(np.array, zip(*map(hypothesis, choices), strict=True))

    def draw(n, rng):
        chosen, x = choose(log_masses, n, rng), rng.normal(size=(n, 2, scans))
        for each in np.unique(chosen):
            x[chosen == each] = means[each] + x[chosen == each] @ roots[each].T
        return (x * scales).reshape(n, -1)

    laws = [stats.norm(0, scale) for scale in scales]
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("east", laws) | numbered("north", laws),
        log_z=logsumexp(log_masses),
        draw=draw,
        label=lambda x: 1 * ((associated(x) > log_missed).sum(axis=1) > 2),
    )
