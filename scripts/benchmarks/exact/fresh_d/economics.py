"""Posteriors from macroeconomics and transport."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from exact.target import Target
from exact.tools import LinearModel, log_normal, numbered, on_line


def sunspots(excess=0.037, noise=0.02, horizons=8, cells=4000):
    """Inflation's responses to six shocks, under a Taylor rule. If the rule's slope is below one
    the equilibrium is indeterminate, and each response gains a free term that decays at that slope.
    Truth: the model is linear given the slope, which is on a grid."""
    rng, prior = np.random.default_rng(0), stats.gamma(36, scale=1.5 / 36)
    persistence, lags = np.linspace(0.15, 0.5, 6)[:, None], np.arange(horizons)

    def shapes(slope):
        """The forced and the free response, each of shape (n, shocks or 1, horizons)."""
        slope = slope[..., None]
        return persistence**lags / (slope - persistence), (slope < 1) * slope**lags

    def basis(slope):
        by_shock = [np.eye(6)[..., None] * shape[:, None] for shape in shapes(slope)]
        return np.hstack(by_shock).reshape(len(slope), 12, -1)

    true = np.append(rng.normal(0, 0.6, 6), excess * rng.choice([-1, 1], 6))
    y = rng.normal(true @ basis(np.array([[0.92]]))[0], noise)

    def log_likelihood(x):
        forced, free = shapes(x[:, :1])
        fitted = x[:, 1:7, None] * forced + x[:, 7:, None] * free
        return -0.5 * np.square((y - fitted.reshape(len(x), -1)) / noise).sum(axis=1)

    model = LinearModel(basis, y, noise, 0.0, 1.0)
    log_z, one = on_line(  # a cell's edge lies on the jump at one
        lambda slope: model.marginal(slope[:, None]) + prior.logpdf(slope), 0.5, 4.5, cells
    )
    return Target(
        log_likelihood=log_likelihood,
        priors={"slope": prior}
        | numbered("impact", [stats.norm()] * 6)
        | numbered("free", [stats.norm()] * 6),
        log_z=log_z,
        draw=lambda n, rng: model.completed(one(n, rng)[:, None], rng),
        label=lambda x: (x[:, 0] < 1).astype(int),
    )


def traffic(noise=0.15):
    """The trips between four entries and four exits, with a gravity model's Poisson priors, from
    counts at each that are all but exact. No single number of trips can change alone. Truth: given
    its margins, the table is multivariate hypergeometric."""
    entering, leaving = np.array([31, 9, 18, 5]), np.array([7, 26, 12, 18])
    rows, columns = np.array([20.0, 15, 12, 9]), np.array([0.25, 0.3, 0.25, 0.2])

    def log_likelihood(x):
        trips = x.reshape(-1, 4, 4)
        misses = np.hstack([trips.sum(axis=2) - entering, trips.sum(axis=1) - leaving])
        return log_normal(misses, 0, noise).sum(axis=1)

    # Any other table misses two margins at least, and so has under 1e-19 of the likelihood.
    log_z = stats.poisson.logpmf(entering, rows).sum() + 8 * log_normal(0, 0, noise)
    log_z += gammaln(leaving.sum() + 1) + (leaving * np.log(columns) - gammaln(leaving + 1)).sum()
    law = stats.random_table(entering, leaving)
    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("trips", [stats.poisson(mean) for mean in np.outer(rows, columns).flat]),
        log_z=log_z,
        draw=lambda n, rng: 1.0 * law.rvs(n, random_state=rng).reshape(n, -1),
    )
