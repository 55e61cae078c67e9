"""Undeclared symmetries are found where they hold and their copies are separate, and only there."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from stepping import evaluator

import ptmpi
from ptmpi.density.mixture import single
from ptmpi.modes.symmetries import find_symmetry
from ptmpi.symmetry import Symmetry
from ptmpi.target import Target

CENTRES, WIDTH = np.array([[-3.0, 1], [0, 1.1], [3, 0.9]]), 0.2  # (components, parameters of each)
BY_COMPONENT, BY_KIND = 1 + np.arange(6).reshape(3, 2), 1 + np.arange(6).reshape(2, 3).T


def copies_of_a_peak(columns, centres=CENTRES):
    def log_likelihood(x):
        offsets = x[:, None, columns] - np.array(list(permutations(centres)))
        return special.logsumexp(-np.square(offsets / WIDTH).sum(axis=(2, 3)) / 2, axis=1)

    return log_likelihood


def found(log_likelihood, columns, centres=CENTRES, priors=(), seed=0, **keywords):
    """From allowed draws of one copy. The columns of no component have a peak at 7."""
    priors = {f"x{n}": (-10, 10) for n in range(8)} | dict(priors)
    rng, others = np.random.default_rng(seed), np.setdiff1d(np.arange(8), columns)

    def whole(x):
        return log_likelihood(x) - 50 * np.square(x[:, others] - 7 + 0.5 * others).sum(axis=1)

    model = ptmpi.Model(whole, priors, vectorized=True, **keywords)
    points = rng.normal(7 - 0.5 * np.arange(8), 0.1, (256, 8))
    points[:, columns] = rng.normal(centres, WIDTH, (256, *centres.shape))
    target = Target(model, evaluator(model))
    states = target(model.to_latent(points))
    states = states[np.isfinite(states.log_likelihood)]
    mixture = single(states.latent.mean(axis=0), np.diag(states.latent.std(axis=0)), 30)
    return find_symmetry(states, mixture, target, rng)


@pytest.mark.parametrize("columns", [BY_COMPONENT, BY_KIND], ids=["by component", "by kind"])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=["first apart", "second apart"])
def test_either_layout_is_found_and_sorted_by_what_sets_its_components_apart(columns, order):
    symmetry = found(copies_of_a_peak(columns, CENTRES[:, order]), columns, CENTRES[:, order])
    assert symmetry.columns.tolist() == columns[:, order].tolist()
    assert symmetry.log_copies == pytest.approx(np.log(6))


def test_two_of_three_components_may_be_all_that_can_be_exchanged():
    pair = copies_of_a_peak(BY_COMPONENT[:2], CENTRES[:2])
    symmetry = found(lambda x: pair(x) - np.square(x[:, 5:7] - CENTRES[2]).sum(1), BY_COMPONENT)
    assert symmetry.columns.tolist() == BY_COMPONENT[:2].tolist()


def test_exchangeable_effects_in_one_mode_are_left_alone():
    columns, centres = 1 + np.arange(6)[:, None], np.zeros((6, 1))
    assert found(lambda x: -np.square(x[:, 1:7] / WIDTH).sum(1) / 2, columns, centres) is None


PAIR = {"columns": BY_COMPONENT[:2], "centres": CENTRES[:2]}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "keywords",
    [
        {"constraints": lambda x: x[:, 1] < x[:, 3]},
        {"constraints": lambda x: x[:, 1] < 2.8 * WIDTH},  # cuts 0.3% from one of the copies
        {"log_prior": lambda x: 0.01 * x[:, 1]},
        {"priors": {"x3": (-10, 11)}},
    ],
    ids=["an order", "a cut in one copy's tail", "a log prior", "a wider prior"],
)
def test_a_prior_that_breaks_the_symmetry_rules_it_out(keywords, seed):
    assert found(copies_of_a_peak(**PAIR), **PAIR, seed=seed) is not None
    assert found(copies_of_a_peak(**PAIR), **PAIR, seed=seed, **keywords) is None


def test_a_slight_preference_rules_it_out():
    assert found(lambda x: copies_of_a_peak(**PAIR)(x) + 0.01 * x[:, 1], **PAIR) is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 5), st.integers(1, 3), st.integers(0, 999))
def test_every_copy_sorts_to_the_same_point(components, size, seed):
    rng, dim = np.random.default_rng(seed), components * size + 2
    columns = rng.permutation(dim)
    symmetry, latent = Symmetry(columns[2:].reshape(components, size)), rng.normal(size=(20, dim))
    copies, ordered = (
        symmetry.permute(latent, symmetry.random_orders(20, rng)),
        symmetry.sort(latent),
    )
    assert (symmetry.sort(copies) == ordered).all()
    assert (symmetry.is_sorted(copies) == (copies == ordered).all(axis=1)).all()
    assert (copies[:, columns[:2]] == latent[:, columns[:2]]).all()
