"""Posteriors with many peaks."""

from itertools import permutations, product

import numpy as np
from scipy import stats
from scipy.special import log_ndtr, logsumexp

from exact.target import Target
from exact.tools import (
    LOG_2PI,
    binary_code,
    choose,
    importance,
    log_normal,
    numbered,
    on_line,
    one_peak,
    ordering,
    rotation,
)


def eggbox(dim=2):
    """Feroz's eggbox. Every peak is alike, and a wall halves it. Truth: one peak by importance
    sampling, then symmetry. In two dimensions the literature has ln Z = 235.856."""

    def log_likelihood(x):
        return (2 + np.cos(x / 2).prod(axis=1)) ** 5

    offsets = 0.11 * np.random.default_rng(0).standard_normal((1_000_000, dim))
    log_mass, peak, _ = importance(
        offsets, log_likelihood(offsets) - log_normal(offsets, 0, 0.11).sum(1)
    )
    sites = np.array([s for s in product(range(6), repeat=dim) if sum(s) % 2 == 0])
    log_shares = -np.log(2) * np.isin(sites, (0, 5)).sum(axis=1)

    def draw(n, rng):
        x = np.abs(2 * np.pi * sites[choose(log_shares, n, rng)] + peak(n, rng))
        return np.minimum(x, 20 * np.pi - x)

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("x", [(0, 10 * np.pi)] * dim),
        log_z=log_mass + logsumexp(log_shares) - dim * np.log(10 * np.pi),
        draw=draw,
        label=lambda x: np.rint(x / (2 * np.pi)).astype(int) @ 6 ** np.arange(dim),
        modes=len(sites) if len(sites) < 100 else None,
    )


def many_well(dim=8, rotated=False):
    """Midgley's many-well: dim/2 tilted double wells and dim/2 normals, perhaps rotated, under a
    N(0, 2^2) prior. Truth: it factorises, so one-dimensional quadrature."""
    wells, turn = dim // 2, rotation(dim, 1) if rotated else np.eye(dim)

    def well(x):
        return 0.5 * x + x * x * (6 - x * x)

    def log_likelihood(x):
        y = x @ turn
        return well(y[:, :wells]).sum(axis=1) - 0.5 * np.square(y[:, wells:]).sum(axis=1)

    log_well, one = on_line(lambda x: well(x) + log_normal(x, 0, 2), -5, 5)

    def draw(n, rng):
        rest = rng.normal(0, 0.8**0.5, (n, wells))
        return np.hstack([one(n * wells, rng).reshape(n, wells), rest]) @ turn.T

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("x", [stats.norm(0, 2)] * dim),
        log_z=wells * (log_well - np.log(5) / 2),
        draw=draw,
        label=lambda x: binary_code((x @ turn)[:, :wells] > 0),
    )


def alps(dim=20):
    """Tawn, Moores and Roberts: four equal skew-normal modes (skew 10) of scales 1, 1, 2 and 2.
    Truth: a normalised mixture, wholly inside the box, drawn directly."""
    half = np.where(np.arange(dim) < dim // 2, -10.0, 10.0)
    centres, scales = (
        np.array([np.full(dim, 20.0), np.full(dim, -20.0), half, -half]),
        np.array([1.0, 1, 2, 2]),
    )

    def log_likelihood(x):
        z = (x[:, None] - centres) / scales[:, None]
        terms = (log_ndtr(10 * z) - z * z / 2).sum(axis=2) + dim * (
            np.log(2 / scales) - LOG_2PI / 2
        )
        return np.logaddexp.reduce(terms, axis=1) - np.log(4)

    def draw(n, rng):
        k = rng.integers(4, size=n)
        z = (10 * np.abs(rng.standard_normal((n, dim))) + rng.standard_normal((n, dim))) / 101**0.5
        return centres[k] + scales[k, None] * z

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("x", [(-40, 40)] * dim),
        log_z=-dim * np.log(80),
        draw=draw,
        label=lambda x: np.square(x[:, None] - centres).sum(axis=2).argmin(axis=1),
        modes=4,
    )


def label_switching(groups=4):
    """An equal-weight normal mixture with free means and log widths, and clear clusters: k! equal
    modes. Truth: one mode by importance sampling, then symmetry."""
    means = 4.0 * (np.arange(groups) - (groups - 1) / 2)
    y = (means + 0.55 * np.random.default_rng(2).standard_normal((15, groups))).ravel()

    def log_likelihood(x):
        z = (y - x[:, :groups, None]) * np.exp(-x[:, groups:, None])
        terms = -z * z / 2 - x[:, groups:, None]
        top = terms.max(axis=1)
        return (top + np.log(np.exp(terms - top[:, None]).sum(axis=1))).sum(axis=1)

    def log_density(x):
        return (
            log_likelihood(x)
            + log_normal(x[:, :groups], 0, 8).sum(1)
            + log_normal(x[:, groups:], -0.5, 0.5).sum(1)
        )

    log_mass, one, size = one_peak(
        log_density, np.append(means, [-0.6] * groups), np.full(2 * groups, 0.2)
    )
    orders = np.array(list(permutations(range(groups))))

    def draw(n, rng):
        order = orders[rng.integers(len(orders), size=n)]
        return np.take_along_axis(one(n, rng), np.hstack([order, order + groups]), axis=1)

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("mean", [stats.norm(0, 8)] * groups)
        | numbered("log_sd", [stats.norm(-0.5, 0.5)] * groups),
        log_z=log_mass + np.log(len(orders)),
        draw=draw,
        label=lambda x: ordering(x[:, :groups]),
        modes=len(orders) if len(orders) < 100 else None,
        truth_ess=size,
    )
