"""In the default method the multiplier acts on stuck walkers, in the warm-up and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest

import ptmpi
from ptmpi.engine import Place, Sampler, Settings, advance, begin, review
from ptmpi.engine.dynamic import stuck
from ptmpi.tempering.multiplier import MOST_BOOST

PIT, DEPTH, TRAPPED = np.ones(2), 8, np.arange(0, 64, 2)


def log_likelihood(x):
    """A Gaussian, and within it a speck that holds no mass but is hard to leave."""
    return np.where(np.abs(x - PIT).max(axis=1) < 1e-9, DEPTH, -0.5 * np.square(x).sum(axis=1))


MODEL = ptmpi.Model(log_likelihood, {"x": (-10, 10), "y": (-10, 10)}, vectorized=True)
SAMPLER = Sampler(MODEL, Settings(seed=1, rungs=1))


def evaluate(latent):
    return MODEL.evaluate(latent, nan_is_zero=False)


def stepped(run):
    place = Place(range(run.plan.rungs), range(SAMPLER.walkers))
    leg = advance(SAMPLER, run.plan, run.grid, place, run.step, run.steps_left, evaluate, None)
    return run.after(leg)


@pytest.fixture
def landed():
    run = begin(SAMPLER, evaluate)
    while run.descent:
        run, _ = review(SAMPLER, stepped(run), evaluate)
    return replace(run, round_steps=32)


def trapped(run):
    grid = run.grid[np.arange(run.plan.rungs)]
    grid.latent[0, TRAPPED], grid.points[0, TRAPPED] = MODEL.to_latent(PIT[None])[0], PIT
    grid.log_likelihood[0, TRAPPED] = DEPTH
    return replace(run, grid=grid)


def test_only_stuck_walkers_are_boosted_and_within_the_bound(landed):
    run = stepped(trapped(landed))
    log_boost = stuck.free_stuck(run, run, run.trace).plan.log_boost
    still = np.flatnonzero(run.grid.log_likelihood[0] == DEPTH)
    assert len(still) > 25
    assert np.flatnonzero(log_boost).tolist() == still.tolist()
    assert 1 < np.exp(log_boost.max()) <= MOST_BOOST * (1 + 1e-12)


def test_the_boost_frees_them(landed):
    run = stepped(trapped(landed))

    def freed(run):
        later = stepped(replace(run, trace=None, round_steps=400))
        return (later.grid.log_likelihood[0, TRAPPED] < DEPTH).mean()

    assert freed(run) < 0.2
    assert freed(stuck.free_stuck(run, run, run.trace)) > 0.5


def test_a_healthy_round_is_left_as_it_is(landed):
    run = stepped(landed)
    assert stuck.free_stuck(run, run, run.trace) is run


def test_walkers_that_stay_stuck_touch_no_draws_and_cannot_hold_up_the_run(landed, monkeypatch):
    monkeypatch.setattr(stuck, "stuck_walkers", lambda run, trace: np.arange(64) < 32)
    run, boosted, kept = landed, [], []
    while not run.finished(SAMPLER.settings):
        boosted += [run.round] * (run.plan.log_boost is not None)
        run, draws = review(SAMPLER, stepped(run), evaluate)
        kept += [draws.round] if draws else []
        assert run.rough_draws is None or run.rough_draws.round not in boosted
    assert len(boosted) == stuck.MOST_BOOSTED_ROUNDS
    assert min(kept) > max(boosted) + 1
