"""Posteriors from fisheries, phylogenetics, psychophysics and sequence analysis."""

from functools import reduce

import numpy as np
from scipy import stats
from scipy.special import expit, gammaln, logsumexp

from exact.grids import on_refined_grid, on_star
from exact.target import Target
from exact.tools import choose, in_pieces, log_normal, midpoints, numbered


def fishery(rate_noise=0.06, survey_noise=0.075, cells=(600, 1200)):
    """Schaefer's surplus production, fitted to a catch rate that falls and a survey that does not,
    each with its own catchability and noise. The stock is either depleted, on a thin ridge beside
    the values at which it would have collapsed, or so large that the catch is immaterial. Truth:
    the catchabilities and noises are conjugate, and the other two lie on a grid."""
    rng, size = np.random.default_rng(0), 12
    catches = np.interp(np.arange(2 * size - 1), [0, 8, 14, 22], [40, 150, 120, 45])
    growths, capacities = (0.05, 1.0), (200.0, 50_000.0)
    catchabilities, noises = (1e-8, 1.0), (0.01, 10.0)

    def log_biomass(growth, capacity):
        """In every second year, with the floor that an assessment puts under a collapsed stock."""
        path = [np.ones_like(growth)]
        for catch in catches:
            last = path[-1]
            path.append(np.maximum(last + growth * last * (1 - last) - catch / capacity, 1e-4))
        return np.log(capacity * np.array(path[1::2])).T

    depleted = log_biomass(np.array([0.3]), np.array([1150.0]))[0]
    expected = np.array([depleted - 6, np.zeros(size)])
    indices = rng.normal(expected, [[rate_noise], [survey_noise]])  # logs

    def log_likelihood(x):
        fitted = log_biomass(x[:, 0], x[:, 1])[:, None] + np.log(x[:, 2:4, None])
        return log_normal(indices, fitted, x[:, 4:, None]).sum(axis=(1, 2))

    def moments(logs):
        residuals = indices - log_biomass(*np.exp(logs.T))[:, None]
        return residuals.mean(axis=2), size * residuals.var(axis=2)

    def log_density(logs):
        half = (size - 1) / 2
        each = gammaln(half) - half * np.log(np.pi * moments(logs)[1]) - np.log(4 * size) / 2
        return each.sum(axis=1)

    box = np.log([growths, capacities])
    log_mass, on_logs = on_refined_grid(log_density, box, cells, 2, 40_000)

    def draw(n, rng):
        def completed(logs):
            mean, squares = moments(logs)
            noise = np.sqrt(squares / rng.chisquare(size - 1, squares.shape))
            return np.hstack([np.exp(logs), np.exp(rng.normal(mean, noise / size**0.5)), noise])

        return in_pieces(completed, on_logs(n, rng), 4000)

    names = "growth", "capacity", "catchability0", "catchability1", "noise0", "noise1"
    bounds = growths, capacities, catchabilities, catchabilities, noises, noises
    return Target(
        log_likelihood=log_likelihood,
        priors={name: stats.loguniform(*pair) for name, pair in zip(names, bounds, strict=True)},
        log_z=log_mass - np.log(np.diff(np.log(bounds))).sum(),
        draw=draw,
        label=lambda x: 1 * (x[:, 4] > x[:, 5]),
    )


def fossil_clock(conflict=1.6, width=0.03):
    """A strict molecular clock's rate and the ages of 12 nested clades, from precise distances. The
    likelihood is flat along a thin hyperbolic ridge, and only the priors put two modes on it: the
    Cauchy calibrations of three young fossils and of three old ones disagree. Truth: given a
    grid of the rate, each age lies on a grid."""
    rng, ages = np.random.default_rng(0), np.geomspace(8, 150, 12)  # millions of years
    errors = 0.012 * 2e-3 * ages
    distances, rates = rng.normal(2e-3 * ages, errors), stats.lognorm(1, scale=2e-3)
    fossils = {node: ages[node] for node in (0, 2, 4)}
    fossils |= {node: conflict * ages[node] for node in (7, 9, 11)}
    laws = [
        stats.cauchy(fossils[node], width * fossils[node])
        if node in fossils
        else stats.uniform(0, 500)
        for node in range(len(ages))
    ]

    def log_likelihood(x):
        return log_normal(distances, x[:, :1] * x[:, 1:], errors).sum(axis=1)

    log_rate, score = midpoints(np.log(3e-4), np.log(1e-2), 2000), midpoints(-6, 6, 120)
    rate = np.exp(log_rate)[:, None]
    tables = [
        law.logpdf((distance + error * score) / rate) + log_normal(score, 0, 1) - np.log(rate)
        for law, distance, error in zip(laws, distances, errors, strict=True)
    ]
    tables[0] += rates.logpdf(rate) + np.log(rate)
    tables = [np.maximum(table, -1e4) for table in tables]  # rows beyond a uniform prior
    log_z, star = on_star(log_rate, score, tables)

    def draw(n, rng):
        x = star(n, rng)
        rate = np.exp(x[:, :1])
        return np.hstack([rate, (distances + errors * x[:, 1:]) / rate])

    return Target(
        log_likelihood=log_likelihood,
        priors={"rate": rates} | numbered("age", laws),
        log_z=log_z,
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 2e-3 / conflict**0.5),
    )


def psychometric(observers=8, trials=12, lapse=0.03, spread=100.0, slope=2.2):
    """Logistic psychometric functions with a fixed lapse rate, a shared slope and vague normal
    priors. A compact peak has a moderate slope. Far from it every error is a lapse, and the
    likelihood is lower and flat on wedges that widen until the priors end them. Truth: given a grid
    of the slope, each observer's threshold lies on a grid."""
    rng, levels = np.random.default_rng(0), np.linspace(-3, 3, 7)
    slopes, intercepts = stats.halfnorm(0, spread), stats.norm(0, spread)

    def chance(logit):
        return lapse + (1 - 2 * lapse) * expit(logit)

    seen = rng.binomial(trials, chance(slope * (levels - rng.uniform(-1, 1, (observers, 1)))))

    def log_likelihood(x):
        p = chance(x[:, 1:, None] + x[:, :1, None] * levels)
        return (seen * np.log(p) + (trials - seen) * np.log1p(-p)).sum(axis=(1, 2))

    log_slope, threshold = midpoints(np.log(0.3), np.log(6 * spread), 300), midpoints(-4, 4, 2000)
    steep = np.exp(log_slope)[:, None]
    p = chance(steep[..., None] * (levels - threshold[:, None]))
    tables = np.log(p) @ seen.T + np.log1p(-p) @ (trials - seen.T)
    tables = tables.transpose(2, 0, 1) + intercepts.logpdf(steep * threshold) + np.log(steep)
    tables[0] += slopes.logpdf(steep) + np.log(steep)
    log_z, star = on_star(log_slope, threshold, tables)

    def draw(n, rng):
        x = star(n, rng)
        return np.exp(x[:, :1]) * np.hstack([np.ones((n, 1)), -x[:, 1:]])

    return Target(
        log_likelihood=log_likelihood,
        priors={"slope": slopes} | numbered("intercept", [intercepts] * observers),
        log_z=log_z,
        draw=draw,
        label=lambda x: 1 * (x[:, 0] > 15),
    )


def motif(count=5, width=10, starts=24, pseudocount=0.25):
    """The start of a binding site in each of five promoters, by the site model of Lawrence and
    others, with the base frequencies integrated out. The true alignment has copies in which all
    starts shift together, and a great many poorer alignments match poly-A tracts instead. Truth:
    every alignment is enumerated."""
    rng, tract = np.random.default_rng(0), 15
    consensus, sequences = rng.integers(4, size=width), []
    for _ in range(count):
        site, repeat = consensus.copy(), np.zeros(tract, dtype=int)
        site[rng.integers(width)] = rng.integers(4)
        repeat[rng.integers(tract, size=3)] = rng.integers(1, 4, size=3)
        spacers = rng.integers(4, size=starts - 1 - tract)
        left, middle, right = np.split(spacers, np.sort(rng.integers(1, len(spacers), size=2)))
        first, second = (site, repeat) if rng.random() < 0.5 else (repeat, site)
        sequences.append(np.concatenate([left, first, middle, second, right]))

    # A column's counts of the four bases are the digits of one number, which indexes its score.
    digits = (count + 1) ** np.array(sequences)
    windows = np.lib.stride_tricks.sliding_window_view(digits, width, axis=1)
    counts = np.indices((count + 1,) * 4).reshape(4, -1)
    scores = (gammaln(counts + pseudocount) - gammaln(pseudocount)).sum(axis=0) + count * np.log(4)
    scores += gammaln(4 * pseudocount) - gammaln(4 * pseudocount + count)

    def log_likelihood(x):
        return scores[windows[np.arange(count), x.astype(int)].sum(axis=1)].sum(axis=1)

    table = sum(scores[reduce(np.add.outer, windows[..., column])] for column in range(width))

    def draw(n, rng):
        return np.column_stack(np.unravel_index(choose(table, n, rng), table.shape)).astype(float)

    poly_a = (windows == 1).sum(axis=2)
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("start", [stats.randint(0, starts)] * count),
        log_z=logsumexp(table) - count * np.log(starts),
        draw=draw,
        label=lambda x: 1 * (poly_a[np.arange(count), x.astype(int)].mean(axis=1) > 0.6 * width),
    )
