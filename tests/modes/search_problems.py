"""Posteriors in the latent space of which one mode is known, and a search or a push on them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from stepping import evaluator

import ptmpi
from ptmpi.adapt.densities import prior_rung
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend
from ptmpi.density.mixture import single, stack
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.objective import Objective
from ptmpi.modes.outward import push_outwards
from ptmpi.modes.reseeding import weigh
from ptmpi.modes.search import search
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.space import Space
from ptmpi.target import Target

seeds = pytest.mark.parametrize("seed", range(3))
DIM = 4
HOME, WIDTH = np.full(DIM, -0.5), 0.1


def normal(x, mean, width):
    return stats.norm.logpdf(x, mean, width).sum(axis=-1)


def objective_of(log_posterior, mean=HOME, widths=WIDTH, mass=1.0, periodic=False):
    """The known component has this much of the unnormalised posterior's mass."""
    space = Space(np.zeros(len(mean), dtype=bool) | periodic)
    known = single(mean, widths * np.eye(len(mean)), 30)

    def log_likelihood(latent):
        return log_posterior(latent) - space.log_prior(latent)

    return Objective(space, log_likelihood, space.wrap, known, np.log(mass))


def with_second_mode(mean, width, weight):
    def log_posterior(x):
        return np.logaddexp(
            np.log1p(-weight) + normal(x, HOME, WIDTH), np.log(weight) + normal(x, mean, width)
        )

    return objective_of(log_posterior, mass=1 - weight)


def target_of(objective):
    """Under standard normal priors, points are their own latent values."""
    priors = {f"x{n}": stats.norm() for n in range(objective.space.dim)}
    model = ptmpi.Model(objective.log_likelihood, priors, vectorized=True)
    return Target(model, evaluator(model))


def coverage_of(objective):
    proposal = Blend.of(stack([objective.known]))
    return Coverage(1.0, proposal, objective.level, np.zeros(256))


def weighed(objective, candidate, rng):
    """The find, with its mixture as one more attribute."""
    found = candidate and weigh(candidate, coverage_of(objective), 512, target_of(objective), rng)
    return found and SimpleNamespace(**vars(found[0]), mixture=found[1])


def searched(objective, seed, guesses=()):
    """The find, and whether the posterior seemed rugged."""
    rng, guesses = np.random.default_rng(seed), np.reshape(guesses, (-1, DIM))
    known = objective.known
    cold = rng.normal(known.means[0], known.widths[0], (256, DIM))
    warm = objective.space.draw(rng, 2000)
    warm = WeightedSample.of(target_of(objective)(warm))
    result = next(search(objective, coverage_of(objective), cold, guesses, warm, 20, rng))
    return weighed(objective, result.peaks, rng), result.rugged


def pushed(objective, cold, rng):
    target = target_of(objective)
    problem, pool = Problem(target.model, Settings(seed=1)), WeightedSample.of(target(cold))
    weights = problem.kernel_set.first_weights
    rung = replace(prior_rung(problem, cold), beta=1.0, mixture=objective.known, weights=weights)
    *_, reached = push_outwards(problem, rung, pool, coverage_of(objective), target, 1.0, rng)
    return weighed(objective, reached, rng)
