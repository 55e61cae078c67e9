"""Posteriors from epidemiology and phylogenetics."""

import numpy as np
from scipy import stats
from scipy.special import expit

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import choose_in_rows, log_normal, numbered, on_line


def pleiotropy(precise=0.0011, direct_sd=0.1):
    """A causal effect by Mendelian randomisation, where each of 17 variants may also act directly.
    Eight rough ones agree on one effect, four on another, and five precise ones on a third.
    Truth: given the effect, which is on a grid, each variant is a mixture of two normals."""
    rng, groups = np.random.default_rng(0), [8, 4, 5]
    errors = np.repeat([0.016, 0.005, precise], groups)
    exposure = rng.uniform(0.1, 0.25, len(errors))
    outcome = rng.normal(np.repeat([-0.3, 0.25, 0.7], groups) * exposure, errors)
    count, total = len(errors), np.hypot(errors, direct_sd)

    def log_likelihood(x):
        direct = x[:, 1 : count + 1] * x[:, count + 1 :]
        return log_normal(outcome, x[:, :1] * exposure + direct, errors).sum(axis=1)

    def either(effect):
        """The log densities of each outcome, without and with a direct effect."""
        return (log_normal(outcome, effect[:, None] * exposure, sd) for sd in (errors, total))

    log_mass, one = on_line(lambda at: np.logaddexp(*either(at)).sum(axis=1), -2, 2, 40_000)

    def draw(n, rng):
        effect = one(n, rng)
        acts = rng.random((n, count)) > expit(np.subtract(*either(effect)))
        mean = acts * (outcome - effect[:, None] * exposure) * (direct_sd / total) ** 2
        direct = rng.normal(mean, direct_sd * np.where(acts, errors / total, 1))
        return np.column_stack([effect, acts, direct])

    return Target(
        log_likelihood=log_likelihood,
        priors={"effect": (-2, 2)}
        | numbered("acts", [stats.bernoulli(0.5)] * count)
        | numbered("direct", [stats.norm(0, direct_sd)] * count),
        log_z=log_mass - np.log(4) - count * np.log(2),
        draw=draw,
        label=lambda x: np.digitize(x[:, 0], [0, 0.5]),
    )


def ancestors(kinds=20, inner=0.004, outer=1.0):
    """The amino acid at each inner node of a tree, after a rapid radiation, and the site's rate.
    The inner branches are short, so whole clades change together. Truth: Felsenstein's pruning,
    with the rate on a grid."""
    tips = np.random.default_rng(0).permutation(np.repeat([3, 11, 17, 6, 14], [8, 7, 7, 1, 1]))
    nodes, prior = len(tips) - 1, stats.lognorm(0.5)
    parents = (np.arange(1, 2 * nodes + 1) - 1) // 2  # of every node but the root, as in a heap
    lengths = np.repeat([inner, outer], [nodes - 1, len(tips)])

    def chances(rate):
        """For each branch, the chance of keeping the acid, and of each given change."""
        change = -np.expm1(-rate[:, None] * lengths) / kinds
        return 1 - (kinds - 1) * change, change

    def log_likelihood(x):
        acids = np.hstack([x[:, 1:], np.tile(tips, (len(x), 1))])
        along = np.where(acids[:, 1:] == acids[:, parents], *chances(x[:, 0]))
        return np.log(along).sum(axis=1) + (nodes - 1) * np.log(kinds)  # less the uniform priors

    def pruned(rate):
        """For each node, the chance of the tips below it, given its acid."""
        keep, change = (each.T[..., None] for each in chances(rate))
        below = [1.0] * nodes + list(np.eye(kinds)[tips, None])
        for branch in range(len(parents))[::-1]:
            child = below[branch + 1]
            message = change[branch] * (child.sum(1, keepdims=True) - child) + keep[branch] * child
            below[parents[branch]] = below[parents[branch]] * message
        return below

    def marginal(rate):
        return np.log(pruned(rate)[0].mean(axis=1)) + prior.logpdf(rate)

    log_z, one = on_line(marginal, 0, 12, 4000)

    def draw(n, rng):
        rate, rows = one(n, rng), np.arange(n)
        below, (keep, change) = pruned(rate), chances(rate)
        acids = [choose_in_rows(np.log(below[0]), rows, rng)]
        for branch in range(nodes - 1):
            same = acids[parents[branch]][:, None] == np.arange(kinds)
            along = np.where(same, keep[:, branch, None], change[:, branch, None])
            acids.append(choose_in_rows(np.log(along * below[branch + 1]), rows, rng))
        return np.column_stack([rate, *acids])

    return Target(
        log_likelihood=log_likelihood,
        priors={"rate": prior} | numbered("node", [stats.randint(0, kinds)] * nodes),
        log_z=log_z,
        draw=draw,
        label=lambda x: x[:, 1].astype(int),
    )


def epidemic(days=72, lockdown=37, noise=0.2, cells=(100, 100, 16)):
    """Deaths in a first wave, which either a lockdown or herd immunity ended, by an SIR model with
    an unknown fatality ratio. Truth: the log ratio is conjugate, and the rest lie on a grid."""
    box, recovery = [(1.5, 4.5), (-20, -6), (0.1, 1)], 0.2
    ratio = stats.norm(-6, 1.5)

    def log_infections(x):
        """Of every third day, from the reproduction number, log seed and contacts in lockdown."""
        contact, ill = x[:, 0] * recovery, np.exp(x[:, 1])
        susceptible, series = 1 - ill, []
        for day in range(days):
            closed = x[:, 2] ** np.clip((day - lockdown) / 10, 0, 1)
            new = -susceptible * np.expm1(-contact * closed * ill)
            susceptible, ill = susceptible - new, ill * (1 - recovery) + new
            series.append(new)
        return np.log(series[24::3]).T

    y = np.random.default_rng(0).normal(
        log_infections(np.array([[2.6, -10, 1]]))[0] + ratio.mean(), noise
    )
    spread = ratio.var() + noise**2 * np.eye(len(y))
    law = stats.multivariate_normal(y - ratio.mean(), spread)
    log_mass, one = on_refined_grid(lambda x: law.logpdf(log_infections(x)), box, cells, 3, 60_000)
    variance = 1 / (len(y) / noise**2 + 1 / ratio.var())

    def draw(n, rng):
        x = one(n, rng)
        pull = (y - log_infections(x)).sum(axis=1) / noise**2 + ratio.mean() / ratio.var()
        return np.column_stack([x, rng.normal(pull * variance, variance**0.5)])

    return Target(
        log_likelihood=lambda x: log_normal(y, log_infections(x) + x[:, 3:], noise).sum(axis=1),
        priors=dict(zip(["reproduction", "log_seed", "contacts"], box, strict=True))
        | {"log_fatality": ratio},
        log_z=log_mass - np.log(np.ptp(box, axis=1)).sum(),
        draw=draw,
        label=lambda x: np.digitize(x[:, 2], [0.4, 0.55, 0.7]),
    )
