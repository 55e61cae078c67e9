"""Posteriors from metrology, dendrochronology and medical imaging."""

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import LOG_2PI, LinearModel, choose, in_pieces, log_normal, numbered


def round_robin(labs=11, repeats=3, bias=1.25, finest=0.003):
    """The common mean of an interlaboratory study, in which each laboratory has an unknown
    precision. One has very close replicates, away from the consensus. To believe it pins the mean
    in a spike, at the bottom of a funnel in its noise, and widens every other laboratory's noise.
    Truth: given a grid of the mean, the precisions are gamma."""
    rng, means, noises = np.random.default_rng(0), (-10.0, 10.0), (1e-5, 1e3)
    y = rng.normal(0, rng.lognormal(0, 0.3, labs), (repeats, labs))
    y[:, 0] = rng.normal(bias, finest, repeats)
    centres, scatter = y.mean(axis=0), repeats * y.var(axis=0)

    def squares(mean):
        return scatter + repeats * (centres - mean) ** 2

    def log_likelihood(x):
        noise = x[:, 1:]
        each = -squares(x[:, :1]) / (2 * noise**2) - repeats * (np.log(noise) + LOG_2PI / 2)
        return each.sum(axis=1)

    def log_density(mean):
        return (gammaln(repeats / 2) - repeats / 2 * np.log(np.pi * squares(mean))).sum(axis=1)

    log_mass, on_mean = on_refined_grid(log_density, [means], (20_000,), 4, 500)

    def draw(n, rng):
        mean = on_mean(n, rng)
        noise = np.sqrt(squares(mean) / rng.chisquare(repeats, (n, labs)))
        inside = np.column_stack([mean, noise])[noise.max(axis=1) < noises[1]]
        return inside if len(inside) == n else np.vstack([inside, draw(n - len(inside), rng)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"mean": means} | numbered("noise", [stats.loguniform(*noises)] * labs),
        log_z=log_mass - np.log(np.ptp(means)) - labs * np.log(2 * np.ptp(np.log(noises))),
        draw=draw,
        label=lambda x: 1 * (x[:, 1] < 30 * finest),
    )


def crossdating(timbers=5, rings=50, dates=120, regional=0.45, seed=1):
    """The first year of each of a building's timbers, against a master chronology. Their ring
    widths share a strong local signal, which is integrated out, and follow the master weakly. So
    they lock to each other at any date, and only a shift of all at once reaches a rival one.
    Truth: a sum over those shifts. Splits into two groups hold under 1e-8 of the mass."""
    rng, years, local, noise = np.random.default_rng(seed), dates + rings - 1, 0.8, 0.45
    master, site = rng.normal(size=(2, years))
    true = dates // 2 + rng.integers(-8, 9, timbers)
    spans = np.arange(dates)[:, None] + np.arange(rings)
    widths = rng.normal((regional * master + local * site)[spans[true]], noise)

    # For each timber and date: its residual in each year, and the years that it covers.
    covered = np.zeros((dates, years), dtype=np.int8)
    placed = np.zeros((timbers, dates, years))
    residuals = widths[:, None] - regional * master[spans]
    np.put_along_axis(covered, spans, 1, axis=1)
    np.put_along_axis(placed, spans[None], residuals, axis=2)
    alone = log_normal(residuals, 0, noise).sum(axis=2)
    inflation = 1 + np.arange(timbers + 1) * (local / noise) ** 2
    gain, cost = local**2 / (2 * noise**4 * inflation), np.log(inflation) / 2

    def fit(x):
        starts = x.T.astype(int)
        count = sum(covered[start] for start in starts).astype(np.intp)
        total = sum(each[start] for each, start in zip(placed, starts, strict=True))
        shared = (gain[count] * total**2 - cost[count]).sum(axis=1)
        return shared + np.take_along_axis(alone, starts, axis=1).sum(axis=0)

    locked = 1.0 * (true - true.min() + np.arange(dates - np.ptp(true))[:, None])
    heights = fit(locked)

    return Target(
        log_likelihood=lambda x: in_pieces(fit, x, 200),
        priors=numbered("first_year", [stats.randint(0, dates)] * timbers),
        log_z=logsumexp(heights) - timbers * np.log(dates),
        draw=lambda n, rng: locked[choose(heights, n, rng)],
        label=lambda x: x[:, 0].astype(int),
    )


def fat_water(noise=45.0, seed=0):
    """A voxel's field offset, decay rate and complex water and fat signals, from six gradient
    echoes at 1.5 T. Water may pass for fat at another offset, betrayed only by fat's minor peaks,
    and each solution has aliases at which both signals turn in phase. Truth: given a grid of the
    offset and the decay, the signals are normal."""
    echoes, box = (1.2 + 2.0 * np.arange(6)) / 1000, [(-600.0, 600.0), (0.0, 300.0)]
    shifts = 63.87 * np.array([-3.8, -3.4, -2.6, -1.94, -0.39, 0.6])
    areas = np.array([0.087, 0.693, 0.128, 0.004, 0.039, 0.048])
    fat = areas @ np.exp(2j * np.pi * np.outer(shifts, echoes))
    species = np.array([np.ones(6), np.full(6, 1j), fat, 1j * fat])

    def basis(theta):
        evolution = np.exp(np.outer(2j * np.pi * theta[:, 0] - theta[:, 1], echoes))
        return (evolution[:, None] * species).view(float)

    true = np.array([240.0, 180.0, 8.0, 6.0]) @ basis(np.array([[60.0, 40.0]]))[0]
    model = LinearModel(basis, np.random.default_rng(seed).normal(true, noise), noise, 0.0, 1000.0)
    log_mass, on_field = on_refined_grid(model.marginal, box, (600, 75), 2, 4000)

    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :2], x[:, 2:]),
        priors={"offset": box[0], "decay": box[1]}
        | numbered("water", [stats.norm(0, 1000)] * 2)
        | numbered("fat", [stats.norm(0, 1000)] * 2),
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum(),
        draw=lambda n, rng: model.completed(on_field(n, rng), rng),
        label=lambda x: np.rint((x[:, 0] - 45) / 250).astype(int),
    )
