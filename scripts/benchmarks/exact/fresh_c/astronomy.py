"""Posteriors from pulsar timing, lensing, photometry and interferometry."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtr, ndtri

import ptmpi
from exact.grids import on_chain, on_refined_grid, on_star
from exact.target import Target
from exact.tools import LinearModel, choose, log_normal, midpoints, numbered, on_line


def pulsar(noise=0.035):
    """A new pulsar's phase, spin, spin-down and position from ten arrival times, between which the
    number of turns is unknown. Truth: the model is linear given the turns, which are enumerated."""
    years = np.array([0, 0.02, 0.11, 0.33, 0.38, 0.71, 0.97, 1.04, 1.29, 1.45])
    annual = np.exp(2j * np.pi * years)
    design = np.column_stack([years**0, years, years**2 / 2, annual.real, annual.imag])
    sds = np.array([4.0, 4.0, 1.2, 1.2])
    phases = np.random.default_rng(0).normal(design @ [0.3, 3.6, -3.1, 1.0, -0.7], noise) % 1

    def turns(x):
        return np.rint(x @ design.T - phases)

    def log_likelihood(x):
        return log_normal(x @ design.T - turns(x), phases, noise).sum(axis=1)

    # Differences from the first arrival are free of the phase, whose prior is flat.
    gain, gaps = (design[1:] - design[0])[:, 1:] * sds, phases[1:] - phases[0]
    spread = gain @ gain.T + noise**2 * (np.eye(len(gaps)) + 1)
    counts, steps = np.zeros((1, 1)), np.arange(-30, 31)
    for known in range(1, len(years)):
        following = (counts[:, -1:] + steps).ravel()
        counts = np.column_stack([counts.repeat(len(steps), 0), following])
        law = stats.multivariate_normal(-gaps[:known], spread[:known, :known])
        table = law.logpdf(counts[:, 1:])
        near = table > law.logpdf(law.mean) - 20
        counts, table = counts[near], table[near]
    covariance = np.linalg.inv(design.T @ design / noise**2 + np.diag(np.append(0, sds**-2)))

    def draw(n, rng):
        unwrapped = phases + counts[choose(table, n, rng)]
        x = unwrapped @ design @ covariance / noise**2
        x += rng.multivariate_normal(np.zeros(5), covariance, n)
        x[:, 0] %= 1
        return x

    def label(x):
        return np.diff(turns(x)).astype(int) @ 64 ** np.arange(len(gaps))

    names = ["spin", "spin_down", "east", "north"]
    priors = {name: stats.norm(0, sd) for name, sd in zip(names, sds, strict=True)}
    priors = {"phase": ptmpi.Periodic(0, 1)} | priors
    return Target(log_likelihood, priors, logsumexp(table), draw, label)


def common_noise(pulsars=20, quiet=0.05, cells=700):
    """Red noise in a pulsar timing array, either common to all or each pulsar's own. All but the
    best-timed pulsar show the same power. Truth: a grid for each pulsar, given the common level."""
    low, high = -18, -13  # in log10 of the amplitude
    bins = np.append(30, np.full(pulsars - 1, 10))
    white = np.append(0.02, np.full(pulsars - 1, 0.1))
    power = (white + 1) * np.random.default_rng(0).gamma(bins, 1 / bins)
    power[0] = white[0] + quiet

    def terms(common, own, k):
        expected = white[k] + 100 ** (common + 14.5) + 100 ** (own + 14.5)
        return -bins[k] * (np.log(expected) + power[k] / expected)

    shared, own = midpoints(low, high, cells), midpoints(low, high, cells * 2 // 3)
    tables = [terms(shared[:, None], own, k) for k in range(pulsars)]
    log_mass, draw = on_star(shared, own, tables)
    return Target(
        log_likelihood=lambda x: terms(x[:, :1], x[:, 1:], slice(None)).sum(axis=1),
        priors={"common": (low, high)} | numbered("own", [(low, high)] * pulsars),
        log_z=log_mass - (pulsars + 1) * np.log(high - low),
        draw=draw,
        label=lambda x: (x[:, 0] > -14.85).astype(int),
    )


def time_delay(microlensing=0.09, noise=0.02, reach=90.0, cells=6000):
    """The delay between two images of a lensed quasar, watched for one season. The source is a
    random walk between knots, and unmodelled microlensing spoils the true match, so that delays
    with little overlap compete. Truth: the model is linear given the delay, which is on a grid."""
    rng, spacing = np.random.default_rng(0), 10.0
    days, knots = np.sort(rng.uniform(0, 100, 16)), np.arange(-50, 150, spacing)
    second, sds = np.repeat([0.0, 1.0], len(days)), np.append([1.0, 1.0], np.full(len(knots), 0.2))

    def source_times(delay):
        return np.tile(days, 2) + delay * (0.5 - second)

    def basis(delay):
        ramps = np.clip((source_times(delay)[:, None] - knots[:, None]) / spacing, 0, 1)
        return np.insert(ramps, [0, 0], [second**0, second], axis=1)

    y = rng.normal(rng.normal(0, sds) @ basis(np.array([[17.0]]))[0], noise)
    y += microlensing * second * np.tile(days / 50 - 1, 2)

    def log_likelihood(x):
        place = (source_times(x[:, :1]) - knots[0]) / spacing
        knot, steps = place.astype(int), x[:, 3:]
        end, step = (np.take_along_axis(each, knot, 1) for each in (steps.cumsum(axis=1), steps))
        fitted = x[:, 1:2] + x[:, 2:3] * second + end - step * (knot + 1 - place)
        return -0.5 * np.square((y - fitted) / noise).sum(axis=1)

    model = LinearModel(basis, y, noise, 0.0, sds)
    log_mass, one = on_line(lambda delay: model.marginal(delay[:, None]), -reach, reach, cells)
    return Target(
        log_likelihood=log_likelihood,
        priors={"delay": (-reach, reach), "level": stats.norm(), "offset": stats.norm()}
        | numbered("step", [stats.norm(0, sd) for sd in sds[2:]]),
        log_z=log_mass - np.log(2 * reach),
        draw=lambda n, rng: model.completed(one(n, rng)[:, None], rng),
        label=lambda x: np.floor(x[:, 0] / 15).astype(int),
    )


def transit(depth=2.1, span=54.0, width=0.1, cells=(1200, 400)):
    """A marginal transiting planet in white noise, whose dips have a known shape. The depth is in
    standard errors of one dip. Truth: it is conjugate, and the period and phase lie on a grid."""
    t, periods, deepest = np.arange(0, span, 0.01), (7.0, 20.0), 6.0
    shape = np.exp(-0.5 * (np.arange(-50, 51) * 0.01 / width) ** 2)
    shape /= np.linalg.norm(shape)
    impulses = np.zeros(len(t))
    impulses[np.searchsorted(t, np.arange(3.1, span, 11.37))] = depth
    dimming = np.random.default_rng(0).normal(np.convolve(impulses, shape, "same"))
    matched = np.convolve(dimming, shape, "same")

    def folded(x):
        """The summed matched filter, and the number of dips within the span."""
        middles = x[:, :1] * (x[:, 1:2] + np.arange(span // periods[0] + 1))
        return np.interp(middles, t, matched, right=0).sum(axis=1), (middles <= t[-1]).sum(axis=1)

    def log_likelihood(x):
        total, dips = folded(x)
        return x[:, 2] * total - dips * x[:, 2] ** 2 / 2

    def depth_given(x):
        """The mean and width of the depth's normal law, and its CDF at the prior's bounds."""
        total, dips = folded(x)
        mean, sd = total / dips, dips**-0.5
        return mean, sd, ndtr(-mean / sd), ndtr((deepest - mean) / sd)

    def marginal(x):
        mean, sd, below, above = depth_given(x)
        return np.log(above - below) - log_normal(0, mean, sd)

    log_mass, one = on_refined_grid(marginal, [periods, (0, 1)], cells, 3, 20_000)

    def draw(n, rng):
        x = one(n, rng)
        mean, sd, below, above = depth_given(x)
        return np.column_stack([x, mean + sd * ndtri(rng.uniform(below, above))])

    return Target(
        log_likelihood=log_likelihood,
        priors={"period": periods, "phase": ptmpi.Periodic(0, 1), "depth": (0, deepest)},
        log_z=log_mass - np.log(np.ptp(periods) * deepest),
        draw=draw,
        label=lambda x: (np.abs(x[:, 0] - 11.37) < 0.1).astype(int),
    )


def baselines(stations=16, concentration=20.0, closure=2.85, cells=512):
    """The phases of a ring of antennas, from the baselines between neighbours. These fail to close
    by nearly half a turn, which may be spread round the ring in either sense. Truth: a chain on a
    grid, from the first antenna, whose own phase is uniform."""
    measured = np.random.default_rng(0).uniform(-np.pi, np.pi, stations)
    measured[-1] = -measured[:-1].sum() - closure

    def term(residual):
        return concentration * (np.cos(residual) - 1)

    def residuals(x):
        return (np.roll(x, -1, axis=1) - x - measured + np.pi) % (2 * np.pi) - np.pi

    axis, sites = midpoints(0, 2 * np.pi, cells), np.zeros((stations - 1, cells))
    sites[0], sites[-1] = term(axis), term(closure - axis)
    log_mass, summed_residuals = on_chain(axis, sites, term(axis[:, None] - axis))

    def draw(n, rng):
        x = np.insert(summed_residuals(n, rng) + measured[:-1].cumsum(), 0, 0, axis=1)
        return (x + rng.uniform(0, 2 * np.pi, (n, 1))) % (2 * np.pi)

    return Target(
        log_likelihood=lambda x: term(residuals(x)).sum(axis=1),
        priors=numbered("phase", [ptmpi.Periodic(0, 2 * np.pi)] * stations),
        log_z=log_mass - (stations - 1) * np.log(2 * np.pi),
        draw=draw,
        label=lambda x: np.rint((residuals(x).sum(axis=1) - closure) / (2 * np.pi)).astype(int),
    )
