"""Checks of a target's exact answer that use only its likelihood, priors and draws.

They work in coordinates in which the prior is a standard normal. A discrete value fills an
interval there, so that no kind of parameter needs moves of its own.
"""

import numpy as np
from scipy import optimize, stats
from scipy.cluster.vq import vq
from scipy.special import expit, logsumexp, ndtr, ndtri

import ptmpi
from exact.tools import in_pieces, log_normal

LEVELS = np.array([0.03, 0.2, 0.5, 0.8, 0.97])


def _law(prior):
    if isinstance(prior, ptmpi.Periodic):
        prior = prior.low, prior.high
    return stats.uniform(prior[0], prior[1] - prior[0]) if isinstance(prior, tuple) else prior


class Standardised:
    """A target in the coordinates of a standard normal prior."""

    def __init__(self, target):
        self.target, self.laws = target, [_law(prior) for prior in target.priors.values()]

    def draw(self, n, rng):
        columns = []
        for law, x in zip(self.laws, self.target.draw(n, rng).T, strict=True):
            jump = law.pmf(x) * rng.random(n) if hasattr(law, "pmf") else 0
            columns.append(ndtri(law.cdf(x) - jump))
        return np.column_stack(columns)

    def log_likelihood(self, z):
        u = np.clip(ndtr(z), 1e-16, 1 - 1e-16)
        x = np.column_stack([law.ppf(each) for law, each in zip(self.laws, u.T, strict=True)])
        return in_pieces(self.target.log_likelihood, x)

    def log_density(self, z):
        return self.log_likelihood(z) + log_normal(z, 0, 1).sum(axis=1)


class NormalMixture:
    """A mixture fitted by expectation-maximisation, from the cells of random centres."""

    def __init__(self, z, components, rng, iterations=12):
        shares = np.eye(components)[:, vq(z, z[rng.choice(len(z), components, False)])[0]]
        for _ in range(iterations):
            shares = shares[shares.sum(axis=1) > 2 * z.shape[1]]
            self.weights = shares.sum(axis=1) / shares.sum()
            self.means = shares @ z / shares.sum(axis=1)[:, None]
            self.roots = np.linalg.cholesky([np.cov(z.T, aweights=share) for share in shares])
            terms = self._terms(z)
            shares = np.exp(terms - logsumexp(terms, axis=0))

    def _terms(self, z):
        parts = zip(self.means, np.linalg.inv(self.roots), strict=True)
        squares = np.array([np.square((z - mean) @ inverse.T).sum(1) for mean, inverse in parts])
        heights = np.log(self.weights) - np.linalg.slogdet(self.roots * (2 * np.pi) ** 0.5)[1]
        return heights[:, None] - squares / 2

    def log_density(self, z):
        return in_pieces(lambda piece: logsumexp(self._terms(piece), axis=0), z)

    def draw(self, n, rng):
        parts = zip(self.means, self.roots, rng.multinomial(n, self.weights), strict=True)
        return np.vstack([m + rng.standard_normal((k, len(m))) @ root.T for m, root, k in parts])


def bridge_evidence(target, n, components, rng):
    """ln Z and its standard error, by Meng and Wong's bridge sampling between n exact draws and n
    from a mixture fitted to others."""
    posterior = Standardised(target)
    fitting, exact = np.split(posterior.draw(n + n // 2, rng), [n // 2])
    mixture = NormalMixture(fitting, components, rng)
    ours, theirs = (
        posterior.log_density(z) - mixture.log_density(z) for z in (exact, mixture.draw(n, rng))
    )

    def terms(log_z):
        return expit(log_z - ours), expit(theirs - log_z)

    log_z = optimize.brentq(lambda at: np.subtract(*terms(at)).sum(), ours.min() - 50, ours.max())
    return log_z, np.sqrt(sum(each.var() / each.mean() ** 2 for each in terms(log_z)) / n)


def metropolis_drift(target, n, steps, rng):
    """How far exact draws drift under Metropolis steps: the largest change, in standard errors, in
    the CDF of any parameter or of the likelihood; and the share of the draws that moved.

    The steps are differences of other exact draws, at random scales and in random subspaces.
    """
    posterior = Standardised(target)
    start, others = np.split(posterior.draw(2 * n, rng), 2)
    z, height = start.copy(), posterior.log_density(start)
    for _ in range(steps):
        jump = np.subtract(*others[rng.integers(n, size=(2, n))])
        scale = np.minimum(1, 10 ** rng.uniform(-3, 1, (n, 1)))
        chosen = rng.random(z.shape) < rng.choice([1 / target.dim, 1], (n, 1))
        proposal = z + scale * chosen * jump
        proposed = posterior.log_density(proposal)
        accepted = proposed - height > -rng.exponential(size=n)
        z[accepted], height[accepted] = proposal[accepted], proposed[accepted]
    before, after, reference = (
        np.column_stack([x, posterior.log_likelihood(x)]) for x in (start, z, others)
    )
    cuts = np.quantile(reference, LEVELS, axis=0)[:, None]
    crossings = 1 * (after <= cuts) - (before <= cuts)  # by reversibility, as many go up as down
    drift = np.abs(crossings.sum(axis=1)) / np.sqrt(np.abs(crossings).sum(axis=1) + 1)
    return drift.max(), (z != start).any(axis=1).mean()
