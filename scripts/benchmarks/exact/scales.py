"""Single peaks that are far out, very narrow, heavy-tailed, rough or in many dimensions."""

import numpy as np
from scipy import stats
from scipy.special import betaln

from exact.target import Target
from exact.tools import LOG_2PI, log_normal, numbered


def prior_tail(sigmas=10.0, dim=5):
    """Precise data far out in a N(0, 1) prior, on every second parameter. Truth: conjugate."""
    y, sd = sigmas * np.array([1, 0, -1, 0, 1] * dim)[:dim], 0.1
    return Target(
        log_likelihood=lambda x: log_normal(y, x, sd).sum(axis=1),
        priors=numbered("x", [stats.norm()] * dim),
        log_z=log_normal(y, 0, np.hypot(1, sd)).sum(),
        draw=lambda n, rng: rng.normal(y / (1 + sd**2), sd / np.hypot(1, sd), (n, dim)),
        modes=1,
    )


def precise(width=1e-10, dim=4):
    """A correlated normal whose widths are 1e-10 of a unit box. Truth: closed form."""
    centre, root = np.linspace(0.13, 0.91, dim), width * np.linalg.cholesky(0.1 * np.eye(dim) + 0.9)
    whitener = np.linalg.inv(root)
    return Target(
        log_likelihood=lambda x: -0.5 * np.square((x - centre) @ whitener.T).sum(axis=1),
        priors=numbered("x", [(0, 1)] * dim),
        log_z=dim * LOG_2PI / 2 + np.log(np.diag(root)).sum(),
        draw=lambda n, rng: centre + rng.standard_normal((n, dim)) @ root.T,
        modes=1,
    )


def ephemeris():
    """Eclipse times near BJD 2,459,000 to 1e-5 d, with an epoch, a period and its drift under wide
    boxes. Truth: linear least squares."""
    cycles = np.linspace(2000, 9000, 25).round()
    design, sd = np.array([np.ones(25), cycles, cycles**2 / 2]), 1e-5
    true, box = (
        np.array([2459000.5, 0.6543210, 3e-11]),
        [(2458000, 2460000), (0.1, 10), (-1e-6, 1e-6)],
    )
    noise = sd * np.random.default_rng(12).standard_normal(25)
    times = true @ design + noise
    q, r = np.linalg.qr(design.T / sd)
    white = q.T @ noise / sd
    log_z = (white @ white - noise @ noise / sd**2 + 3 * LOG_2PI) / 2 - np.log(
        np.abs(np.diag(r)) * np.ptp(box, axis=1)
    ).sum()
    return Target(
        log_likelihood=lambda x: -0.5 * np.square((times - x @ design) / sd).sum(axis=1),
        priors=numbered("c", box),
        log_z=log_z,
        draw=lambda n, rng: (
            true + np.linalg.solve(r, white[:, None] + rng.standard_normal((3, n))).T
        ),
        modes=1,
    )


def many_rates(dim=300):
    """Independent binomial rates under uniform priors. Truth: Beta posteriors."""
    rng = np.random.default_rng(14)
    wins = rng.binomial(20, rng.random(dim))
    return Target(
        log_likelihood=lambda p: np.log(p) @ wins + np.log1p(-p) @ (20 - wins),
        priors=numbered("p", [(0, 1)] * dim),
        log_z=betaln(wins + 1, 21 - wins).sum(),
        draw=lambda n, rng: rng.beta(wins + 1, 21 - wins, (n, dim)),
        modes=1,
    )


def student_tails(dim=8, dof=1.5, reach=500.0):
    """Independent Student-t coordinates in a wide box. Truth: the t distribution, truncated."""
    shape = stats.t(dof)
    outside = shape.cdf(-reach)
    return Target(
        log_likelihood=lambda x: (
            dim * shape.logpdf(0) - (dof + 1) / 2 * np.log1p(x * x / dof).sum(axis=1)
        ),
        priors=numbered("x", [(-reach, reach)] * dim),
        log_z=dim * np.log((1 - 2 * outside) / (2 * reach)),
        draw=lambda n, rng: shape.ppf(rng.uniform(outside, 1 - outside, (n, dim))),
        modes=1,
    )


def rough_gaussian(dim=3, roughness=1.0):
    """A unit normal plus repeatable point-to-point noise, as from a seeded simulator or a loose
    solver. Truth: the noise averages out of every marginal, and raises the evidence by its mean."""

    def log_likelihood(x):
        bits = np.bitwise_xor.reduce(np.ascontiguousarray(x).view(np.uint64), axis=1)
        for odd in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(odd)
        return log_normal(x, 0, 1).sum(axis=1) + roughness * stats.norm.ppf(
            ((bits >> np.uint64(12)) + 0.5) / 2**52
        )

    return Target(
        log_likelihood=log_likelihood,
        priors=numbered("x", [(-10, 10)] * dim),
        log_z=roughness**2 / 2 - dim * np.log(20),
        draw=lambda n, rng: rng.standard_normal((n, dim)),
    )
