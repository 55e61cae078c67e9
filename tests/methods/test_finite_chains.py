"""Each claim in docs/dynamic-temperature.md, on chains small enough to solve exactly."""

import numpy as np
import pytest
from scipy.special import logsumexp

from ptmpi.estimate.mbar import reweight
from ptmpi.methods.flux import Flux
from ptmpi.methods.published import published_weights


def kernel(density, proposal, boost=1):
    ratio = density[None] * proposal.T / (density[:, None] * proposal + 1e-300)
    moves = proposal * np.minimum(1, boost * ratio)
    return moves + np.diag(1 - moves.sum(axis=1))


def limit(transitions):
    values, vectors = np.linalg.eig(transitions.T)
    vector = vectors[:, values.real.argmax()].real
    return vector / vector.sum()


def neighbours(states):
    return (np.eye(states, k=1) + np.eye(states, k=-1)) / 2


def distance(first, second):
    return np.abs(first / first.sum() - second / second.sum()).sum() / 2


def after_published(density, boosted, boost):
    counts = np.rint(boosted * 60_000).astype(int)
    weights, _ = published_weights(np.log(density).repeat(counts), boost)
    mass = np.bincount(np.arange(len(density)).repeat(counts), weights)
    return mass / mass.sum()


def after_flux(density, proposal, boost):
    """The flux recursion's answer from endless data, with one shell for each density."""
    boosted, levels = limit(kernel(density, proposal, boost)), np.unique(density)
    members, visits = 1.0 * (density == levels[:, None]), 1e12 * boosted
    flows = members @ (visits[:, None] * kernel(density, proposal)) @ members.T
    flux = Flux(np.log(levels[1:]) - 1e-9, members @ visits, flows)
    return boosted * flux.weights()[0][flux.shell(np.log(density))]


def test_boost_breaks_detailed_balance_for_every_distribution():
    density, proposal = np.array([1, 1 / 3, 1 / 9]), np.full((3, 3), 1 / 3)

    def circulation(boost):
        p = kernel(density, proposal, boost)
        return p[0, 1] * p[1, 2] * p[2, 0] / (p[0, 2] * p[2, 1] * p[1, 0])

    assert circulation(1) == pytest.approx(1)
    assert circulation(2) == pytest.approx(2)


def test_published_weights_are_wrong_even_with_two_states():
    density = np.array([1, 0.1])
    boosted = limit(kernel(density, np.full((2, 2), 0.5), 5))
    assert boosted[1] == pytest.approx(1 / 3)
    # The recursion's odds o solve o = (o + 0.1) / (o + 0.5) / 2.
    odds = np.sqrt(0.05)
    assert after_published(density, boosted, 5)[1] == pytest.approx(odds / (1 + odds), abs=1e-4)


def test_distortion_on_a_staircase_outgrows_the_published_weights():
    density = 0.1 ** np.arange(6)
    boosted = limit(kernel(density, neighbours(6), 5))
    np.testing.assert_allclose(boosted / boosted[0], 0.5 ** np.arange(6))
    left = after_published(density, boosted, 5) / density
    assert left[-1] / left[0] > 5**4


@pytest.mark.parametrize("boost", [2, 5, 20])
def test_flux_is_exact_with_one_state_a_shell_and_a_lopsided_proposal(boost):
    rng = np.random.default_rng(0)
    density, proposal = np.exp(-6 * rng.random(7)), rng.dirichlet(np.ones(7), 7)
    assert distance(limit(kernel(density, proposal, boost)), density) > 0.05
    assert distance(after_flux(density, proposal, boost), density) < 1e-9


def test_flux_is_exact_where_symmetry_keeps_the_shells_even():
    density = 0.1 ** np.abs(np.arange(-3, 4))
    assert distance(after_flux(density, neighbours(7), 5), density) < 1e-9


def test_flux_errs_on_uneven_shells_and_exact_steps_remove_the_error():
    density, proposal = np.array([0.1, 1, 0.01, 0.1]), neighbours(4)
    proposal[2, 3], proposal[3, 2] = 0.02, 0.5
    answer, errors = after_flux(density, proposal, 5), []
    for _ in range(400):
        errors.append(distance(answer, density))
        answer = answer @ kernel(density, proposal)
    assert errors[0] > 0.02
    assert (np.diff(errors) <= 1e-15).all()
    assert errors[-1] < errors[0] / 2
    settled = answer @ np.linalg.matrix_power(kernel(density, proposal), 10_000)
    assert distance(settled, density) < 1e-9


def test_flux_from_recorded_proposals_nears_the_answer():
    density, rng = 0.1 ** np.arange(6), np.random.default_rng(0)
    heights, boosted = np.log(density), limit(kernel(density, neighbours(6), 5))
    old = rng.choice(6, 400_000, p=boosted)
    new = old + rng.choice([-1, 1], len(old))
    offered = np.where((new >= 0) & (new < 6), heights[new % 6], -np.inf)
    flux = Flux.between(heights[::-1][1:] - 1)
    flux = flux.with_proposals(heights[old], offered, offered - heights[old])
    mass = np.bincount(old) * flux.weights()[0][flux.shell(heights)]
    # The last step's ratio has a standard error of about 2%.
    np.testing.assert_allclose(mass / mass[0], density, rtol=0.08)


# Three likelihoods on 4, 2 and 1 states. The rungs' normalisers are 28, 12 and 7.
LEVELS, STATES, BETAS = np.log([1, 4, 16]), np.array([4, 2, 1]), np.array([1, 0.5, 0])
MASSES = STATES * np.exp(BETAS[:, None] * LEVELS)
NORMALISERS = np.log(MASSES.sum(axis=1) / 7)
SHARES = MASSES / MASSES.sum(axis=1, keepdims=True)
IN_PROPORTION = np.array([LEVELS.repeat(np.rint(84 * row).astype(int)) for row in SHARES])


def test_ladder_recursion_finds_the_known_normalisers_and_posterior():
    found = reweight(BETAS, IN_PROPORTION[None])
    np.testing.assert_allclose(found.log_normalisers, NORMALISERS, atol=1e-6)
    mass = [found.cold_weights[0][level == IN_PROPORTION].sum() for level in LEVELS]
    np.testing.assert_allclose(mass, SHARES[0], atol=1e-6)


@pytest.mark.parametrize("start", [(0, 0, 0), (30, -20, 0), (-40, 10, 0)])
def test_plain_ladder_recursion_descends_to_that_answer_from_any_start(start):
    tempered, guess, objective = np.outer(BETAS, IN_PROPORTION), np.array(start, float), []
    for _ in range(200):
        mixed = logsumexp(tempered - guess[:, None], axis=0)
        objective.append(mixed.mean() + guess.mean())
        guess = logsumexp(tempered - mixed, axis=1) - np.log(84)
    assert (np.diff(objective) < 1e-12).all()
    np.testing.assert_allclose(guess - guess[-1], NORMALISERS, atol=1e-8)


def test_ladder_recursions_error_falls_as_the_root_of_the_draws():
    rng = np.random.default_rng(0)

    def error(draws):
        values = np.array([rng.choice(LEVELS, draws, p=row) for row in SHARES])
        return reweight(BETAS, values[None]).log_normalisers[0] - NORMALISERS[0]

    few, many = (np.sqrt(np.mean([error(n) ** 2 for _ in range(50)])) for n in (100, 10_000))
    assert 6 < few / many < 17  # 10, give or take 3.5 standard errors
