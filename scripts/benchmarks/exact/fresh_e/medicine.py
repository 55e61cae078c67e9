"""Posteriors from meta-analysis and the evaluation of diagnostic tests."""

import numpy as np
from scipy import stats
from scipy.special import betaln, log_ndtr

from exact.grids import on_refined_grid
from exact.target import Target
from exact.tools import importance, log_normal, midpoints, numbered, on_grid


def file_drawer(studies=20, cells=(200, 150)):
    """A non-centred random-effects meta-analysis of studies that were published only if they were
    significant. They may be the far tail of a population whose mean is negative, which takes every
    study's effect into its prior's tail. Truth: the effects are conjugate, and the population's
    mean and spread lie on a grid."""
    rng, mean, spread = np.random.default_rng(0), stats.norm(0, 1), stats.halfnorm(scale=0.5)
    errors = rng.uniform(0.04, 0.12, studies)
    bar, law = 1.96 * errors, stats.norm(0.1, np.hypot(0.25, errors))
    y = law.isf(law.sf(bar) * rng.random(studies))

    def published(x):
        return log_ndtr((x[:, :1] - bar) / np.hypot(x[:, 1:2], errors)).sum(axis=1)

    def log_likelihood(x):
        return log_normal(y, x[:, :1] + x[:, 1:2] * x[:, 2:], errors).sum(axis=1) - published(x)

    def marginal(x):
        fit = log_normal(y, x[:, :1], np.hypot(x[:, 1:], errors)).sum(axis=1)
        return fit - published(x) + mean.logpdf(x[:, 0]) + spread.logpdf(x[:, 1])

    log_z, one = on_refined_grid(marginal, [(-6, 2), (0, 2)], cells, 3, 6000)

    def draw(n, rng):
        x = one(n, rng)
        total = np.hypot(x[:, 1:], errors)
        return np.hstack([x, rng.normal((y - x[:, :1]) * x[:, 1:] / total**2, errors / total)])

    return Target(
        log_likelihood=log_likelihood,
        priors={"mean": mean, "spread": spread} | numbered("study", [stats.norm()] * studies),
        log_z=log_z,
        draw=draw,
        label=lambda x: np.digitize(x[:, 0], [-1.5, -0.75, 0]),
    )


def diagnostics(people=20_000, cells=60, count=600_000):
    """A disease's prevalence and the accuracy of five tests, with no gold standard. Each of four
    was compared with the first in a survey of its own. The data leave a thin curved surface, and
    its mirror image, in which ill and well change places. Truth: importance sampling of the
    observable rates and of the first test's two predictive values."""
    rng, leaning = np.random.default_rng(0), stats.beta(2, 1)
    true = np.array([[0.3, 0.7, 0.75, 0.6, 0.8, 0.55, 0.8, 0.7, 0.85, 0.6, 0.75]])
    tests = true.shape[1] // 2

    def chances(x):
        """Of each pair of results, positive first, shape (n, surveys, first test, other test)."""

        def given(positive):
            either = np.stack([positive, 1 - positive], axis=2)
            return either[:, :1, :, None] * either[:, 1:, None]

        ill = x[:, 0, None, None, None]
        return ill * given(x[:, 1 : tests + 1]) + (1 - ill) * given(1 - x[:, tests + 1 :])

    counts = rng.multinomial(people, chances(true).reshape(-1, 4)).reshape(-1, 2, 2)
    shapes = 1 + np.vstack([counts.sum(axis=(0, 2)), counts[:, 0], counts[:, 1]]).T

    def weighted(risks):
        """Points and log weights, from the chance of illness after each of the first's results."""
        rates = rng.beta(*shapes, (len(risks), shapes.shape[1]))
        positive, after_positive, after_negative = np.split(rates, [1, tests], axis=1)
        high, low = risks[:, :1], risks[:, 1:]
        ill = positive * high + (1 - positive) * low
        slope = (after_positive - after_negative) / (high - low)
        sensitivity = [positive * high / ill, after_negative + slope * (1 - low)]
        specificity = [(1 - positive) * (1 - low) / (1 - ill), 1 - after_negative + slope * low]
        x = np.hstack([ill, *sensitivity, *specificity])
        jacobian = positive * (1 - positive) / (ill * (1 - ill) * np.abs(high - low) ** (tests - 1))
        log_weights = np.log(jacobian[:, 0]) + leaning.logpdf(x[:, [1, tests + 1]]).sum(axis=1)
        return x, np.where(((x > 0) & (x < 1)).all(axis=1), log_weights, -np.inf)

    pilot = rng.random((100_000, 2))
    table = np.histogram2d(*pilot.T, cells, [(0, 1)] * 2, weights=np.exp(weighted(pilot)[1]))[0]
    table = np.log(table + 0.1 * table.mean())  # the floor covers cells that the pilot missed
    log_total, propose = on_grid(table, [midpoints(0, 1, cells)] * 2)
    risks = propose(count, rng)
    points, log_weights = weighted(risks)
    log_weights += log_total - table[tuple((risks * cells).astype(int).T)]
    log_mean, draw, ess = importance(points, log_weights)

    priors = [leaning] + [(0, 1)] * (tests - 1)
    return Target(
        log_likelihood=lambda x: (counts * np.log(chances(x))).sum(axis=(1, 2, 3)),
        priors={"prevalence": (0, 1)}
        | numbered("sensitivity", priors)
        | numbered("specificity", priors),
        log_z=log_mean + betaln(*shapes).sum(),
        draw=draw,
        label=lambda x: (x[:, 1] + x[:, tests + 1] > 1).astype(int),
        truth_ess=ess,
    )
