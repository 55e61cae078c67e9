import numpy as np
import pytest
from scipy import stats
from synthetic_records import angle, parameter, result_of

import ptmpi

UNIT = parameter("x", 0, 1, uniform_in="value")
DECADES = parameter("x", 1e-9, 1e6, uniform_in="log")
KNEE = parameter("x", 0, 99, "loguniform(0, 99) with a knee at 1")
SCALE = parameter("x", 0, np.inf, "halfnorm(0, 1)")


def cut_normal(centre, width):
    return stats.truncnorm(-centre / width, (1 - centre) / width, centre, width)


def effects(x, column, log_likelihood=0, **changes):
    """`log_likelihood` is this parameter's term; eight other parameters add noise to it."""
    noise = -np.random.default_rng(9).chisquare(8, x.shape) / 2
    result = result_of(x[..., None], [column], log_likelihood=log_likelihood + noise, **changes)
    return [(each.kind, each.mode) for each in result.prior_effects]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("posterior", "column", "kind"),
    [
        (cut_normal(0, 0.1), UNIT, "lower"),
        (cut_normal(0.1, 0.1), UNIT, "lower"),
        (cut_normal(1.2, 0.1), UNIT, "upper"),
        (stats.expon(0, 1e-9), UNIT, "lower"),
        (stats.powerlaw(2), UNIT, "upper"),
        (cut_normal(0.35, 0.1), UNIT, None),
        (cut_normal(0.5, 0.3), UNIT, None),
        (stats.norm(1e-4, 1e-6), UNIT, None),
        (stats.uniform(), UNIT, "unconstrained"),
        (stats.loguniform(1e-9, 1e6), DECADES, "unconstrained"),
        (stats.loguniform(1e-9, 1), DECADES, "lower"),
        (stats.lognorm(2), DECADES, None),
        (stats.halfnorm(), SCALE, None),
        (stats.loguniform(1, 100, loc=-1), KNEE, None),
        (stats.uniform(0, 2 * np.pi), angle("x"), "unconstrained"),
        (stats.halfnorm(0, 0.1), angle("x"), None),
    ],
)
def test_only_the_data_can_press_on_a_bound(posterior, column, kind, seed):
    x = posterior.rvs((8, 400), random_state=seed)
    assert effects(x, column) == ([(kind, None)] if kind else [])


def test_pressing_under_a_prior_that_is_not_flat():
    x = stats.halfnorm(0, 0.1).rvs((8, 400), random_state=0)
    assert effects(x, SCALE, -99 * x**2 / 2) == [("lower", None)]


@pytest.mark.parametrize(("centre", "expected"), [(0.001, []), (0, [("lower", None)])])
def test_a_distant_second_mode_does_not_change_the_answer(centre, expected):
    rng = np.random.default_rng(0)
    mode = (rng.random((8, 400)) < 0.3) * 1
    x = np.abs(np.where(mode, centre, 0.7) + 1e-5 * rng.standard_normal(mode.shape))
    assert effects(x, UNIT, mode=mode) == expected


def test_a_light_mode_that_presses_is_named():
    rng = np.random.default_rng(0)
    mode = (rng.random((8, 2000)) < 0.06) * 1
    x = np.abs(np.where(mode, 0, 0.98) + 1e-3 * rng.standard_normal(mode.shape))
    assert effects(x, UNIT, mode=mode) == [("lower", 2)]


def test_a_model_records_which_priors_are_uniform():
    priors = {
        "a": (0, 1),
        "b": stats.uniform(2, 3),
        "c": stats.loguniform(1, 100),
        "knee": stats.loguniform(1, 100, loc=-0.5),
        "normal": stats.norm(),
    }
    found = [each.uniform_in for each in ptmpi.Model(np.sum, priors).parameters]
    assert found == ["value", "value", "log", "", ""]


def test_so_does_a_bilby_model():
    prior = pytest.importorskip("bilby").core.prior
    priors = {"a": prior.Uniform(0, 1), "b": prior.LogUniform(1, 9), "c": prior.Sine()}
    likelihood = pytest.importorskip("bilby").Likelihood()
    likelihood.log_likelihood = lambda parameters=None: 0.0
    found = [each.uniform_in for each in ptmpi.from_bilby(likelihood, priors).parameters]
    assert found == ["value", "log", ""]
