"""Paths between two points of a posterior whose lowest pass is known."""

import numpy as np
import pytest
from scipy import stats
from stepping import evaluator

import ptmpi
from ptmpi.density.mixture import single
from ptmpi.modes.paths import lowest_on_paths, over_quantiles
from ptmpi.target import Target

WIDTH, FLOOR = 0.01, -1.0
ENDS = np.array([[1.0, 0, 0], [-0.5, 0.75**0.5, 0]])  # a third of the way round the ring


def objective_of(log_likelihood, priors):
    model = ptmpi.Model(log_likelihood, dict(zip("xyz", priors, strict=True)), vectorized=True)
    return over_quantiles(Target(model, evaluator(model)), single(ENDS[0], np.eye(3) / 30, 9), ENDS)


def ring(depth):
    """A unit circle of height 0, but for a dip of this depth between the ends."""

    def log_likelihood(x):
        off = np.square(np.hypot(x[:, 0], x[:, 1]) - 1) + x[:, 2] ** 2
        dip = depth * np.exp(-np.square((np.arctan2(x[:, 1], x[:, 0]) - 0.8) / 0.2))
        return -off / 2 / WIDTH**2 - dip - stats.norm.logpdf(x).sum(axis=1)

    return objective_of(log_likelihood, [stats.norm()] * 3)


def lowest(objective, floors, may_curve):
    starts, ends = np.repeat(ENDS[:, None], len(floors), axis=1)
    return lowest_on_paths(objective, starts, ends, np.array(floors), np.array(may_curve))


def test_a_thin_curved_ridge_is_followed_only_where_the_path_may_curve():
    curved, straight = lowest(ring(0), [FLOOR] * 2, [True, False])
    assert FLOOR <= curved <= 0
    assert straight == -np.inf


def test_a_dip_on_the_ridge_is_measured_against_each_paths_own_floor():
    blocked, passed = lowest(ring(5), [FLOOR, -6.0], [True] * 2)
    assert blocked == -np.inf
    assert -6 <= passed < -4


def test_a_straight_path_gives_its_lowest_value():
    # The chord passes 0.5 from the circle. No probe lies quite at its middle.
    assert lowest(ring(0), [-1e4], [False])[0] == pytest.approx(-0.125 / WIDTH**2, rel=0.15)


def test_no_path_leads_between_two_peaks():
    def log_likelihood(x):
        return -np.square(x[:, None] - ENDS).sum(axis=2).min(axis=1) / 2 / 0.1**2

    objective = objective_of(log_likelihood, [stats.norm()] * 3)
    assert lowest(objective, [objective(ENDS).min() - 1], [True])[0] == -np.inf


def test_a_posterior_that_is_flat_between_its_bounds_has_no_slope():
    objective = objective_of(lambda x: np.zeros(len(x)), [(0, 1)] * 3)
    assert np.ptp(objective(np.random.default_rng(0).normal(0, 2, (50, 3)))) < 1e-9


def test_of_very_many_paths_only_the_first_are_bent():
    starts, ends = np.repeat(ENDS[:, None], 200, axis=1)
    lowest = lowest_on_paths(ring(0), starts, ends, np.full(200, FLOOR), np.ones(200, dtype=bool))
    assert lowest[0] > FLOOR
    assert lowest[-1] == -np.inf
