"""Sums of exponentials and of sinusoids, whose terms may come in any order."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from exact.target import Target
from exact.tools import LinearModel, grid_then_importance, numbered, one_peak, ordering


def exponentials(terms=3, rates=(0.3, 1.5, 6.0), noise=0.01):
    """A sum of exponentials, with log rates in (-3, 3), unordered. Truth: the amplitudes integrate
    out; the rates by a grid and then importance sampling."""
    t = np.geomspace(0.02, 10, 30)
    y = np.exp(-np.outer(rates, t)).sum(0) + noise * np.random.default_rng(3).standard_normal(
        len(t)
    )
    model = LinearModel(lambda theta: np.exp(-np.exp(theta)[..., None] * t), y, noise, 1.0, 1.0)
    log_z, one, size = grid_then_importance(
        model.marginal, -3, 3, terms, {2: 600, 3: 100}[terms], 600_000, 0.8
    )
    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :terms], x[:, terms:]),
        priors=numbered("log_rate", [(-3, 3)] * terms) | numbered("a", [stats.norm(1, 1)] * terms),
        log_z=log_z - terms * np.log(6),
        draw=lambda n, rng: model.completed(rng.permuted(one(n, rng), axis=1), rng),
        label=lambda x: ordering(x[:, :terms]),
        truth_ess=size,
    )


def _sinusoid_model(frequencies, amplitudes, seed, count=40):
    rng = np.random.default_rng(seed)
    t = np.sort(rng.uniform(-25, 25, count))
    phases = rng.uniform(0, 2 * np.pi, (len(frequencies), 1))
    y = np.array(amplitudes) @ np.cos(
        2 * np.pi * np.outer(frequencies, t) + phases
    ) + rng.standard_normal(count)

    def basis(f):
        angle = 2 * np.pi * f[..., None] * t
        return np.concatenate([np.cos(angle), np.sin(angle)], axis=1)

    return LinearModel(basis, y, 1.0, 0.0, 2.0)


def sinusoids(frequencies=(0.21, 0.63), amplitudes=(2.0, 0.9)):
    """Two sinusoids at 40 random times, unordered, the second marginal. Truth: the amplitudes
    integrate out; both frequencies by a full grid and then importance sampling."""
    model = _sinusoid_model(frequencies, amplitudes, 5)
    log_z, one, size = grid_then_importance(model.marginal, 0, 1, 2, 900, 300_000, 0.9)
    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :2], x[:, 2:]),
        priors=numbered("f", [(0, 1)] * 2) | numbered("a", [stats.norm(0, 2)] * 4),
        log_z=log_z,
        draw=lambda n, rng: model.completed(rng.permuted(one(n, rng), axis=1), rng),
        label=lambda x: np.rint(x[:, :2] * 10).astype(int) @ [1, 11],
        truth_ess=size,
    )


def loud_sinusoids(frequencies=(0.21, 0.37, 0.63), amplitudes=(3.0, 2.5, 2.0)):
    """Strong sinusoids, unordered: k! equal modes. Truth: one mode by importance sampling, then
    symmetry. A fit that drops a signal is worse by dozens of nats."""
    k, model = len(frequencies), _sinusoid_model(frequencies, amplitudes, 6, count=60)
    log_mass, one, size = one_peak(model.marginal, np.array(frequencies), np.full(k, 0.002))
    return Target(
        log_likelihood=lambda x: model.log_likelihood(x[:, :k], x[:, k:]),
        priors=numbered("f", [(0, 1)] * k) | numbered("a", [stats.norm(0, 2)] * 2 * k),
        log_z=log_mass + gammaln(k + 1),
        draw=lambda n, rng: model.completed(rng.permuted(one(n, rng), axis=1), rng),
        label=lambda x: ordering(x[:, :k]),
        modes=round(np.exp(gammaln(k + 1))),
        truth_ess=size,
    )
