"""One harness for every kernel: start from exact draws, run the engine, compare with fresh ones."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats
from stepping import evaluator

import ptmpi
from ptmpi.adapt.densities import prior_rung
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.copula import Copula
from ptmpi.density.factors import Factors
from ptmpi.density.latent_class import LatentClasses
from ptmpi.density.mixture import Mixture
from ptmpi.density.transport_fit import fit_transport
from ptmpi.kernels.base import Score
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.target import Target
from ptmpi.tempering.segment import advance
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Walkers

WALKERS, REFERENCE_DRAWS = 4096, 100_000
HOT = 0.3
LEVELS = np.array([0.05, 0.3, 0.7, 0.95])
# In standard errors. A sound kernel fails each of some 70 comparisons 7 times in a million.
TOLERANCE = 4.5


def log_likelihood(x):
    """Skewed and correlated, with a wall, a bound, and an angle whose peak straddles zero."""
    a, b, c, angle = x.T
    value = -0.7 * a - 0.5 * ((b - 0.8 * a - 0.3) / 0.7) ** 2 - 0.5 * (c - 0.5 * b) ** 2 / (0.4 + a)
    return np.where(c > a - 2, value + 1.2 * (np.cos(angle - 0.6 * c) - 1), -np.inf)


def value_and_gradient(x):
    a, b, c, angle = x.T
    line, pull = (b - 0.8 * a - 0.3) / 0.7**2, (c - 0.5 * b) / (0.4 + a)
    turn = 1.2 * np.sin(angle - 0.6 * c)
    slopes = [0.8 * line - 0.7 + pull**2 / 2, pull / 2 - line, 0.6 * turn - pull, -turn]
    return log_likelihood(x), np.column_stack(slopes)


PRIORS = {
    "a": (0, 4),
    "b": stats.gamma(2),
    "c": stats.norm(0, 2),
    "angle": ptmpi.Periodic(0, 2 * np.pi),
}
MODEL = ptmpi.Model(log_likelihood, PRIORS, vectorized=True, groups=[["a", "b"], ["c", "angle"]])
WITH_GRADIENT = ptmpi.Model(None, PRIORS, vectorized=True, value_and_gradient=value_and_gradient)
# Cells hold for any prior, so those of two discrete ones serve for b and c.
WITH_CELLS = ptmpi.Model(lambda x: 0.0, PRIORS | {"b": stats.poisson(2), "c": stats.bernoulli(0.3)})
evaluate = evaluator(MODEL)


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


def unpacked(rows):
    return Walkers.plain(rows[..., :4], rows[..., 4:8], rows[..., 8])


def _features(points, values):
    a, b, c, angle = points.T
    turns = [angle, np.cos(angle), c * np.sin(angle)]
    return np.column_stack([a, b, c, b - a, *turns, values])


@cache
def _thresholds(beta):
    """Quantiles of exact draws. These need no latent values, which are slow to compute."""
    rng, found, size = np.random.default_rng(0), np.empty((0, 8)), 100_000
    while len(found) < REFERENCE_DRAWS:
        b, c = (PRIORS[name].rvs(size, random_state=rng) for name in "bc")
        points = np.column_stack([rng.uniform(0, 4, size), b, c, rng.uniform(0, 2 * np.pi, size)])
        values = log_likelihood(points)
        kept = np.isfinite(values) & (np.exp(values) ** beta > rng.random(size))
        found = np.vstack([found, _features(points[kept], values[kept])])
    return np.quantile(found[:REFERENCE_DRAWS], LEVELS, 0)


def distance(states, beta):
    """The largest gap between the states' distribution and the exact one, in standard errors."""
    features = _features(states.points.reshape(-1, 4), states.log_likelihood.ravel())
    shares = (features[:, None] <= _thresholds(beta)).mean(axis=0)
    variance = LEVELS * (1 - LEVELS) * (1 / states.log_likelihood.size + 1 / REFERENCE_DRAWS)
    return np.abs((shares.T - LEVELS) / np.sqrt(variance)).max()


@cache
def fitted_densities():
    """A copula and two maps, fitted to draws that are too hot, too few, and bent besides."""
    states = unpacked(exact(0.7, 1500, 1).copy())
    a, b, c, _ = states.latent.T
    c[:] = c * np.exp(0.25 * a) + 0.1 * b**2
    sample, bounded = WeightedSample.of(states, np.ones(1500)), np.array([1, 0, 0, 0], dtype=bool)
    parts = sample, sample[a < np.median(a)]
    return Copula.fit(sample), tuple(fit_transport(each, MODEL.space, bounded) for each in parts)


def _latent_classes(mixture):
    sample = WeightedSample.of(unpacked(exact(0.7, 1500, 1)), np.ones(1500))
    return LatentClasses.fit(mixture, sample, WITH_CELLS)


def _factors():
    """Of blocks that do depend on each other, fitted to draws that are too hot."""
    sample = WeightedSample.of(unpacked(exact(0.4, 1500, 1)), np.ones(1500))
    blocks, rng = [np.array([0, 2]), np.array([3])], np.random.default_rng(0)
    return Factors.fit(blocks, sample, None, MODEL.space, rng)


def _rung(problem, beta, parameters, blended):
    """Tuning that is usable, but poor enough for a wrong ratio to show."""
    archive = exact(beta, 256, 1)[:, :4]
    root = np.linalg.cholesky(np.cov(archive.T)).T
    means = archive.mean(axis=0) + np.array([[-0.4, 0, 0.2, 0.3], [0.5, 0.3, 0, 0.6]])
    roots = np.array([0.7 * root, 1.1 * root])
    mixture = Mixture(np.array([0.7, 0.3]), means, roots, np.array(4 + 3 * beta))
    rung = prior_rung(problem, archive)
    if parameters is not None:
        rung = replace(rung, parameters=(parameters, *rung.parameters[1:]))
    if blended == "latent classes":
        rung = replace(rung, blend=Blend(mixture, _latent_classes(mixture), (), np.eye(2)[1], ()))
    elif blended in ("block", "factors"):
        rung = replace(rung, blend=Blend(mixture, _factors(), (), np.eye(2)[1], ()))
    elif blended:
        weights, kinds = np.array([3, 2, 4, 1]) / 10, (Kind.WHOLE_MAP, Kind.TAIL_MAP)
        rung = replace(rung, blend=Blend(mixture, *fitted_densities(), weights, kinds))
    return replace(rung, beta=beta, mixture=mixture, weights=np.eye(len(rung.weights))[0])


def run(kernel, steps, betas=(1.0, HOT), swap_every=10**9, parameters=None, blended=False):
    """Each rung's distance after some steps, and the least share of a rung's walkers that moved."""
    model = WITH_GRADIENT if kernel.name == "langevin" else MODEL
    problem = Problem(model, Settings(seed=1, walkers=WALKERS, moves=[kernel, "redraw"]))
    cold, *hot = (_rung(problem, beta, parameters, blended) for beta in betas)
    tuning = Tuning(cold, 1, steps, tuple(hot), swap_every=swap_every)
    start = unpacked(np.array([exact(b, WALKERS, 2 + n) for n, b in enumerate(betas)]))
    if model.has_gradient:
        start = Target(model, evaluator(model))(start.latent.reshape(-1, 4)).reshape(len(betas), -1)
    end = advance(problem, tuning, start, 0, steps, evaluator(model)).walkers
    moved = (end.latent != start.latent).any(axis=-1).mean(axis=1).min()
    return np.array([distance(end[n], beta) for n, beta in enumerate(betas)]), moved


def adapted(kernel, tries, accepted):
    """Its parameters after a round with this score for each option. They must still be usable."""
    old, draws = kernel.init(4), exact(1.0, 256, 1)[:, :4]
    score = Score(*np.outer([tries, accepted, accepted / 4], np.ones(kernel.options(4))))
    new = kernel.adapt(kernel.init(4), score, draws.copy(), MODEL.space)
    assert {name: np.shape(new[name]) for name in new} == {name: old[name].shape for name in old}
    assert all(np.isfinite(each).all() for each in new.values())
    return new
