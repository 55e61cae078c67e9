"""The periodogram that needs no knowledge of the model, on a sinusoid of known frequency."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri
from search_problems import objective_of, seeds

from ptmpi.modes import rugged
from ptmpi.modes.bfgs import climb
from ptmpi.modes.line_scan import Line, refine

DAYS = np.random.default_rng(0).uniform(-600, 600, 30)
TRUE = np.array([0.5, 0.9, 0.25])  # quantiles of the frequency, the amplitude and the phase


def signal(quantiles):
    frequency, amplitude, phase = quantiles.T[..., None]
    return 4 * amplitude * np.sin(2 * np.pi * (frequency * DAYS + phase))


def log_posterior(x):
    return -(np.square(signal(TRUE) - signal(ndtr(x))).sum(axis=-1) + np.square(x).sum(axis=-1)) / 2


def faint(phases):
    """States whose signal is too faint to fit anything."""
    return ndtri(np.column_stack([np.full(len(phases), 0.1), np.full(len(phases), 0.005), phases]))


def has_the_frequency(latent):
    return np.isclose(ndtr(latent[:, 0]), TRUE[0], rtol=0, atol=4e-4).any()


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.floats(0, 2 * np.pi), st.integers(0, 15))
def test_the_pair_that_is_scanned_spans_a_sine_and_a_cosine(seed, phase, odd):
    rng = np.random.default_rng(seed)
    phases = phase + rng.normal(0, 0.05, 16) + np.pi / 2 * (np.arange(16) == odd)
    lines = np.column_stack([np.sin(phases), np.cos(phases)]) @ rng.normal(size=(2, 100))
    assert odd in rugged._spanning_pair(lines)


@seeds
def test_a_frequency_stands_out_though_most_states_have_a_phase_that_hides_it(seed, monkeypatch):
    states = faint(np.append([0.5] * 15, 0.25))
    objective = objective_of(log_posterior, states[0], np.ones(3))

    def finds():
        rng = np.random.default_rng(seed)
        refine(objective, [line := Line(states[0], 0, objective.ripple)], rng)
        usual = objective.at(rugged._points(objective, states, 0, rng.random(rugged.USUAL)))
        return has_the_frequency(ndtri(rugged._candidates(objective, line, states, usual))[:, None])

    assert finds()
    monkeypatch.setattr(rugged, "_spanning_pair", lambda _: np.array([0, 1]))
    assert not finds()


def test_a_start_at_the_foot_of_a_narrow_peak_is_not_taken_for_a_known_point():
    start = faint([0.25])
    start[0, 0] = ndtri(TRUE[0])
    objective = objective_of(log_posterior, start[0], np.ones(3))
    level = objective(start)[0] - objective.known.log_density(start, objective.space)[0]
    objective, to_top = replace(objective, level=level), np.zeros(1, dtype=bool)
    assert climb(objective, start, to_top).known[0]
    top = climb(objective, rugged._raised(objective, start), to_top)
    np.testing.assert_allclose(ndtr(top.latent[0]), TRUE, atol=0.03)
