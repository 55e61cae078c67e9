"""Modes that a search finds from one kind of start, and misses without it."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from search_problems import HOME, WIDTH, normal, objective_of, searched

from ptmpi.modes import search
from ptmpi.modes.barriers import barrier_depth
from ptmpi.policy import POLICY

SEEDS = range(6)


def test_a_period_is_found_from_an_alias_whose_phase_hides_it(monkeypatch):
    days = np.random.default_rng(0).uniform(-150, 150, 40)
    loud, quiet = np.array([0.5, 0.8, 0.25, 0.5]), np.array([0.2, 0.5, 0.75, 0.5])

    def signal(quantiles):
        frequency, amplitude, phase, offset = quantiles.T[..., None]
        return 3 * amplitude * np.sin(2 * np.pi * (frequency * days + phase)) + 4 * (offset - 0.5)

    def log_posterior(x):
        residuals = signal(loud) + signal(quiet) - signal(ndtr(x))
        return -np.square(residuals).sum(axis=-1) / 2 - np.square(x).sum(axis=-1) / 2

    widths = np.array([1e-3, 0.2, 0.1, 0.1])
    mass = np.exp(log_posterior(ndtri(quiet))) * widths.prod() * (2 * np.pi) ** 2
    objective = objective_of(log_posterior, ndtri(quiet), widths, mass)

    def finds():
        found = [searched(objective, seed)[0] for seed in SEEDS]
        heaviest = [each.mixture.means[each.mixture.weights.argmax(), 0] for each in found if each]
        return np.isclose(ndtr(heaviest), loud[0], rtol=0, atol=1e-3).sum()

    assert finds() >= 5
    monkeypatch.setattr(POLICY, "rugged_search", False)
    assert finds() <= 1


def test_a_mode_whose_basin_has_every_parameter_high_is_found(monkeypatch):
    def log_posterior(x):
        return np.where(
            np.abs(x - 2).max(axis=-1) < 0.2, normal(x, 1.9, 0.03), normal(x, HOME, WIDTH)
        )

    def finds():
        return sum(bool(searched(objective_of(log_posterior), seed)[0]) for seed in SEEDS)

    assert finds() == len(SEEDS)
    monkeypatch.setattr(POLICY, "ordered_starts", ())
    assert finds() == 0


def test_a_point_far_beyond_another_mode_is_not_on_the_slope_of_the_known_one():
    def log_posterior(x):
        return np.logaddexp(normal(x, HOME, WIDTH), normal(x, HOME + 0.9, WIDTH))

    objective, latent = objective_of(log_posterior), HOME + np.array([[3.0], [-3.0]])
    assert (barrier_depth(objective, latent, objective(latent)) > 0).tolist() == [True, False]


def test_whole_numbers_and_their_unit_are_fitted_in_turns(monkeypatch):
    multiples, unit = np.arange(1, 7), 0.13

    def log_posterior(x):
        quantiles = ndtr(x)
        fitted = (0.1 + 0.1 * quantiles[:, :1]) * np.floor(8 * quantiles[:, 1:])
        return (
            -np.square((fitted - unit * multiples) / 0.003).sum(axis=1) / 2
            - np.square(x).sum(axis=1) / 2
        )

    objective = replace(objective_of(log_posterior, np.full(7, 3.0)), stepwise=np.arange(1, 7))

    def share_at_the_top():
        rng = np.random.default_rng(0)
        starts = search.coordinate_ascent(objective, rng.normal(size=(400, 7)), rng)
        climbs = search._climb_in_turns(objective, starts, np.ones(400, dtype=bool), rng)
        return (climbs.value > -20).mean()

    in_turns = share_at_the_top()
    monkeypatch.setattr(search, "MOST_TURNS", 0)
    assert in_turns > 1.8 * share_at_the_top()


def test_a_search_ends_at_a_signal_that_dwarfs_the_known_mass(monkeypatch):
    days, calls = np.random.default_rng(0).uniform(-300, 300, 40), []

    def log_posterior(x):  # two sinusoids of fixed amplitude, where the data hold one
        calls.append(len(x))
        first, phase, second, other = ndtr(x).T[..., None]
        fitted = np.sin(2 * np.pi * (first * days + phase))
        fitted += 0.1 * np.sin(2 * np.pi * (second * days + other))
        residuals = 4 * (np.sin(2 * np.pi * 0.3 * days) - fitted)
        return -np.square(residuals).sum(axis=-1) / 2 - np.square(x).sum(axis=-1) / 2

    home = np.full(4, 0.5)
    objective = objective_of(log_posterior, home, 0.3, np.exp(log_posterior(home[None])[0]))

    def calls_to_find():
        calls.clear()
        assert searched(objective, 0)[0].missed > 0.99
        return sum(calls)

    early = calls_to_find()
    monkeypatch.setattr(search, "PROMISING", np.inf)
    assert early < 0.8 * calls_to_find()
