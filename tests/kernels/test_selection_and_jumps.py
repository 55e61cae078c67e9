"""Choosing moves, and what becomes of users' jumps that misbehave."""

import random

import numpy as np
import pytest

import ptmpi
from ptmpi.kernels.selection import choose_kernels

PRIORS = {"a": (-5, 5), "held": 2.0, "b": (-5, 5)}


def model(**keywords):
    return ptmpi.Model(lambda x: -0.5 * np.square(x).sum(axis=1), PRIORS, True, **keywords)


def brief(**keywords):
    budget = {"ess": None, "max_evaluations": 15_000}
    return ptmpi.sample(model(), seed=1, progress=False, **budget, **keywords)


def shift(x, step, beta):
    return x + np.random.normal(size=2), 0  # noqa: NPY002


def weights(choices, **keywords):
    chosen = choose_kernels(choices, model(**keywords))
    return dict(zip((each.name for each in chosen.kernels), chosen.least_weights, strict=True))


def test_weights_fix_the_mix():
    wanted = {"de": 0.6, "stretch": 0.2, "mine": 0.2, "prior": 0}
    assert weights([("de", 3), "stretch", ptmpi.Jump(shift, name="mine")]) == pytest.approx(wanted)
    assert weights({"de": 3, shift: 1}) == pytest.approx({"de": 0.75, "shift": 0.25, "prior": 0})


def test_a_models_groups_and_jumps_join_only_the_default():
    own = {"groups": [["a", "b"]], "jumps": [shift, (shift, 3)]}
    found = weights(None, **own)
    assert found["groups"] > 0
    assert found["shift 2"] == pytest.approx(3 * found["shift"])
    assert list(weights("de", **own)) == ["de", "prior"]


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ([], "empty"),
        ("strech", "unknown move 'strech'.*stretch"),
        (3, "unknown move 3"),
        ([()], "unknown move"),
        ({"de": 0}, "positive"),
        ([("de", np.nan)], "positive"),
        ([("de", "snooker")], "positive"),
        ("jumps", "needs a Model with jumps"),
        ("groups", "b is in no group"),
        ("discrete", "needs a Model with a discrete prior"),
    ],
)
def test_bad_choices_are_named(choices, words):
    with pytest.raises(ptmpi.InputError, match=words):
        weights(choices, groups=[["a"]])


def test_jump_gets_the_free_parameters_and_each_rungs_beta():
    seen = set()

    def spy(x, step, beta):
        seen.add((x.shape, type(step), beta))
        return shift(x, step, beta)

    brief(moves=["de", spy])
    assert {each[:2] for each in seen} == {((2,), int)}
    assert min(each[2] for each in seen) < 1 == max(each[2] for each in seen)


def test_global_generators_are_left_as_they_were():
    def next_numbers(run):
        np.random.seed(1)  # noqa: NPY002
        random.seed(1)
        run()
        return np.random.random(), random.random()  # noqa: NPY002

    assert next_numbers(lambda: brief(moves=["de", shift])) == next_numbers(lambda: None)


@pytest.mark.parametrize(
    ("jump", "words"),
    [
        (lambda x, step, beta: 1 / 0, "raised ZeroDivisionError"),
        (lambda x: (x, 0), "raised TypeError"),
        (lambda x, step, beta: x, "did not return"),
        (lambda x, step, beta: (x[:1], 0), "did not return"),
        (lambda x, step, beta: (x, None), "returned NaN"),
        (lambda x, step, beta: (x * np.nan, 0), "returned NaN"),
        (lambda x, step, beta: (x, np.inf), r"\+inf"),
    ],
)
def test_broken_jump_is_a_model_error_that_names_the_point(jump, words):
    with pytest.raises(ptmpi.ModelError, match=f"the jump mine .*{words}.* at a="):
        brief(moves=[ptmpi.Jump(jump, name="mine")])
