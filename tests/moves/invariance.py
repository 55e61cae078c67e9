"""One harness for every move: start from exact draws, run the engine, compare with fresh ones."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats

import ptmpi
from ptmpi.engine import Grid, Place, Plan, Sampler, Settings, advance
from ptmpi.engine.learning.tuning import prior_rung
from ptmpi.mixture.density import Mixture

WALKERS, REFERENCE_DRAWS = 4096, 100_000
HOT = 0.3
# In standard errors. A sound move passes each of some 70 comparisons but for 7 times in a million.
TOLERANCE = 4.5


def log_likelihood(x):
    """Skewed and correlated, with a wall, a bound, and an angle whose peak straddles zero."""
    a, b, c, angle = x.T
    value = -0.7 * a - 0.5 * ((b - 0.8 * a - 0.3) / 0.7) ** 2 - 0.5 * (c - 0.5 * b) ** 2 / (0.4 + a)
    return np.where(c > a - 2, value + 1.2 * (np.cos(angle - 0.6 * c) - 1), -np.inf)


MODEL = ptmpi.Model(
    log_likelihood,
    {
        "a": (0, 4),
        "b": stats.gamma(2),
        "c": stats.norm(0, 2),
        "angle": ptmpi.Periodic(0, 2 * np.pi),
    },
    vectorized=True,
    groups=[["a", "b"], ["c", "angle"]],
)


def evaluate(latent):
    return MODEL.evaluate(latent, nan_is_zero=False)


@cache
def exact(beta, count, seed):
    """Packed states, by rejection from the prior: the likelihood is never above one."""
    rng, found = np.random.default_rng(seed), np.empty((0, 10))
    while len(found) < count:
        latent = MODEL.space.draw(rng, 50_000)
        at = evaluate(latent)
        rows = np.column_stack([latent, at.points, at.log_likelihood, np.zeros(len(latent))])
        rows = rows[np.isfinite(at.log_likelihood)]
        found = np.vstack([found, rows[beta * rows[:, 8] > np.log(rng.random(len(rows)))]])
    return found[:count]


def _features(states):
    a, b, c, angle = states.points.reshape(-1, 4).T
    turns = [angle, np.cos(angle), c * np.sin(angle)]
    return np.column_stack([a, b, c, b - a, *turns, states.log_likelihood.ravel()])


def distance(states, beta):
    """The largest gap between the states' distribution and the exact one, in standard errors."""
    levels = np.array([0.05, 0.3, 0.7, 0.95])
    thresholds = np.quantile(_features(Grid.unpacked(exact(beta, REFERENCE_DRAWS, 0))), levels, 0)
    shares = (_features(states)[:, None] <= thresholds).mean(axis=0)
    variance = levels * (1 - levels) * (1 / states.log_likelihood.size + 1 / REFERENCE_DRAWS)
    return np.abs((shares.T - levels) / np.sqrt(variance)).max()


def _rung(sampler, beta, knobs):
    """Tuning that is usable, but poor enough for a wrong ratio to show."""
    archive = exact(beta, 256, 1)[:, :4]
    root = np.linalg.cholesky(np.cov(archive.T)).T
    means = archive.mean(axis=0) + np.array([[-0.4, 0, 0.2, 0.3], [0.5, 0.3, 0, 0.6]])
    roots = np.array([0.7 * root, 1.1 * root])
    mixture = Mixture(np.array([0.7, 0.3]), means, roots, np.array(4 + 3 * beta))
    rung = prior_rung(sampler, archive)
    if knobs is not None:
        rung = replace(rung, knobs=(np.array(knobs), *rung.knobs[1:]))
    return replace(rung, beta=beta, mixture=mixture, shares=np.eye(len(rung.shares))[0])


def run(move, steps, betas=(1.0, HOT), swap_every=10**9, knobs=None):
    """Each rung's distance after some steps, and the least share of a rung's walkers that moved."""
    sampler = Sampler(MODEL, Settings(seed=1, walkers=WALKERS, moves=[move]))
    cold, *hot = (_rung(sampler, beta, knobs) for beta in betas)
    plan = Plan(cold, 1, tuple(hot), swap_every=swap_every)
    start = Grid.unpacked(np.array([exact(beta, WALKERS, 2 + n) for n, beta in enumerate(betas)]))
    place = Place(range(len(betas)), range(WALKERS))
    end = advance(sampler, plan, start, place, 0, steps, evaluate, lambda array: array).grid
    moved = (end.latent != start.latent).any(axis=-1).mean(axis=1).min()
    return np.array([distance(end[n], beta) for n, beta in enumerate(betas)]), moved
