"""A light mode whose fit covers only the end of its ridge."""

from dataclasses import replace

import numpy as np
import pytest
from search_problems import (
    HOME,
    WIDTH,
    coverage_of,
    normal,
    objective_of,
    seeds,
    target_of,
    weighed,
)

from ptmpi.adapt.densities import prior_rung
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import combine, single
from ptmpi.modes.light_modes import extend, light_modes
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings

CENTRE, WIDTHS = np.ones(4), np.array([0.5, 0.01, 0.01, 0.01])


def extended(mass, part, seed):
    """The find and the calls, if a second mode of this `mass` is known by a small `part` of it."""

    def log_posterior(x):
        return np.logaddexp(normal(x, HOME, WIDTH), np.log(mass) + normal(x, CENTRE, WIDTHS))

    rng, objective = np.random.default_rng(seed), objective_of(log_posterior)
    known = combine([objective.known, part.with_total(1e-3)])
    objective = replace(objective, known=known)
    target, latent = target_of(objective), known.evened(0.2).draw(2000, objective.space, rng)
    problem = Problem(target.model, Settings(seed=1))
    weights, pool = problem.kernel_set.first_weights, WeightedSample.of(target(latent))
    rung = replace(prior_rung(problem, latent), beta=1.0, mixture=known, weights=weights)
    coverage, target.calls = replace(coverage_of(objective), margin=POLICY.thin), 0
    (mode,) = light_modes(known, pool, latent[:0], objective.space)
    assert not light_modes(known, pool, mode.means, objective.space)
    reached = extend(problem, rung, [mode], coverage, target, rng)
    return weighed(objective, reached, rng), target.calls


@seeds
def test_a_mode_that_is_known_by_its_end_proves_heavy(seed):
    end = single(CENTRE + 1.2 * np.eye(4)[0], 0.01 * np.eye(4), 30)
    assert 4 * POLICY.notable_mass < extended(0.3, end, seed)[0].missed < 0.3


@seeds
def test_a_mode_that_is_as_light_as_it_seems_costs_one_short_push(seed):
    find, calls = extended(1e-3, single(CENTRE, np.diag(WIDTHS), 30), seed)
    assert (find.missed if find else 0) == pytest.approx(0, abs=1e-3)
    assert calls < 3000
