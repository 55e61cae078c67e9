"""In the default method the multiplier acts on stuck walkers, in the warm-up and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest
from stepping import next_round, run_until, stepped

import ptmpi
from ptmpi.methods.multiplier import MOST_BOOST, stuck_boost
from ptmpi.phases import warmup
from ptmpi.phases.machine import is_finished
from ptmpi.phases.state import Warmup
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.walkers import fieldwise

PIT, DEPTH, TRAPPED = np.ones(2), 8, np.arange(0, 64, 2)


def log_likelihood(x):
    """A Gaussian, and within it a speck that holds no mass but is hard to leave."""
    return np.where(np.abs(x - PIT).max(axis=1) < 1e-9, DEPTH, -0.5 * np.square(x).sum(axis=1))


MODEL = ptmpi.Model(log_likelihood, {"x": (-10, 10), "y": (-10, 10)}, vectorized=True)
PROBLEM = Problem(MODEL, Settings(seed=1, rungs=1))


def tuned(state, **changes):
    return replace(state, trace=None, tuning=replace(state.tuning, **changes))


@pytest.fixture
def warming():
    return tuned(run_until(PROBLEM, lambda state: isinstance(state.phase, Warmup)), steps=32)


def trapped(state):
    walkers = fieldwise(np.copy, state.walkers)
    walkers.latent[0, TRAPPED], walkers.points[0, TRAPPED] = MODEL.to_latent(PIT[None])[0], PIT
    walkers.log_likelihood[0, TRAPPED] = DEPTH
    return replace(state, walkers=walkers)


def log_boost_after(state):
    return stuck_boost(state.trace, state.walkers, None)


def test_only_stuck_walkers_are_boosted_and_within_the_bound(warming):
    state = stepped(PROBLEM, trapped(warming))
    log_boost, still = log_boost_after(state), state.walkers.log_likelihood[0] == DEPTH
    assert still.sum() > 25
    assert (log_boost > 0).tolist() == still.tolist()
    assert 1 < np.exp(log_boost.max()) <= MOST_BOOST * (1 + 1e-12)


def test_the_boost_frees_them(warming):
    state = stepped(PROBLEM, trapped(warming))

    def freed(log_boost):
        later = stepped(PROBLEM, tuned(state, steps=400, log_boost=log_boost))
        return (later.walkers.log_likelihood[0, TRAPPED] < DEPTH).mean()

    assert freed(None) < 0.2
    assert freed(log_boost_after(state)) > 0.5


@pytest.mark.parametrize("is_on", [True, False])
def test_the_warm_up_boosts_them_only_with_the_switch_on(warming, monkeypatch, is_on):
    monkeypatch.setattr(POLICY, "free_stuck_walkers", is_on)
    state, _ = next_round(PROBLEM, trapped(warming))
    assert (state.tuning.log_boost is not None) == is_on


def test_a_healthy_round_is_left_as_it_is(warming):
    assert log_boost_after(stepped(PROBLEM, warming)) is None


def test_walkers_that_stay_stuck_touch_no_draws_and_cannot_hold_up_the_run(warming, monkeypatch):
    monkeypatch.setattr(warmup, "stuck_boost", lambda *_: np.log(5) * (np.arange(64) < 32))
    state, boosted, kept = warming, [], []
    while not is_finished(PROBLEM, state):
        assert state.evaluations < 500_000
        was_boosted, shown = state.tuning.log_boost is not None, state.latest
        boosted += [state.round] * was_boosted
        state, draws = next_round(PROBLEM, state)
        kept += [draws.round] if draws else []
        assert not was_boosted or state.latest is shown
    assert len(boosted) == warmup.MOST_BOOSTS
    assert min(kept) > max(boosted) + 1
