"""With a model's gradient, climbs and Laplace approximations need no finite differences."""

from dataclasses import replace

import numpy as np
from scipy import stats
from stepping import evaluator

from ptmpi import Model
from ptmpi.density.mixture import single
from ptmpi.modes.bfgs import climb
from ptmpi.modes.laplace import laplace
from ptmpi.modes.objective import Objective
from ptmpi.symmetry import Symmetry
from ptmpi.target import Target


def objective_of(function, dim, symmetry=None):
    priors = {f"x{i}": stats.norm() for i in range(dim)}
    model = Model(None, priors, True, value_and_gradient=function)
    target = Target(model, evaluator(model), symmetry)
    known = single(np.zeros(dim), np.eye(dim), 10.0)
    return Objective(model.space, target.log_likelihood, target.canonical, known), target


def test_a_tilted_peak_is_measured_in_a_fraction_of_the_calls():
    dim, calls = 30, []
    turn = stats.ortho_group.rvs(dim, random_state=0)
    precision = turn * np.geomspace(10, 1e4, dim) @ turn.T

    def function(x):
        gradient = (0.5 - x) @ precision
        return (gradient * (x - 0.5)).sum(axis=1) / 2, gradient

    whole = precision + np.eye(dim)
    mean = np.linalg.solve(whole, precision @ np.full(dim, 0.5))
    for known in (False, True):
        objective, target = objective_of(function, dim)
        objective = replace(objective, gradient=target.gradient) if known else objective
        top = climb(objective, np.zeros((1, dim)), np.ones(1, dtype=bool))
        peak = laplace(objective, top.latent[0], top.value[0], top.roots[0])
        assert (peak.means[0] - mean) @ whole @ (peak.means[0] - mean) < 1
        variances = np.linalg.eigvalsh(peak.roots[0] @ whole @ peak.roots[0].T)
        np.testing.assert_allclose(variances, 1, atol=0.1)
        calls.append(target.calls)
    assert calls[1] < calls[0] / 3


def test_slopes_follow_their_components_through_sorting():
    def function(x):
        return np.sin(x[:, :3] * x[:, 3:]).sum(axis=1), np.roll(x, 3, 1) * np.tile(
            np.cos(x[:, :3] * x[:, 3:]), 2
        )

    objective, target = objective_of(function, 6, Symmetry(np.arange(6).reshape(2, 3).T))
    latent = np.random.default_rng(0).normal(size=(20, 6))
    slopes = replace(objective, gradient=target.gradient).slopes(latent)
    np.testing.assert_allclose(slopes, function(latent)[1] - latent)
