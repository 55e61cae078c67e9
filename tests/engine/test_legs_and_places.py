"""However a round is cut, in time and over the grid, it gives the same bits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass, replace
from functools import cache
from itertools import pairwise
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptmpi
from ptmpi.engine import Place, Sampler, Settings, advance, affordable_steps, begin, join, review

WALKERS, STEPS = 70, 9


def log_likelihood(x):
    """Two peaks, a wall and an angle, in arithmetic that rounds alike in any batch."""
    a, b, angle = x.T
    value = -8 * (a * a - 4) ** 2 - 20 * (b - 0.3 * a) ** 2 - 3 * (angle - 3) ** 2
    return np.where(b < 0.8, value, -np.inf)


MODEL = ptmpi.Model(log_likelihood, {"a": (-5, 5), "b": (-3, 3), "c": ptmpi.Periodic(0, 6)}, True)
SAMPLER = Sampler(MODEL, Settings(seed=0, walkers=WALKERS))


def evaluate(latent):
    return MODEL.evaluate(latent, nan_is_zero=False)


def column_of_legs(run, steps, rung_edges, walkers):
    """One thread for each block of rungs, standing in for ranks that exchange states."""
    places = [Place(range(*ends), walkers) for ends in pairwise(rung_edges)]
    posted, barrier = [None] * len(places), Barrier(len(places), timeout=60)

    def leg(index):
        def exchange(mine):
            posted[index] = mine
            barrier.wait()
            column = np.concatenate(posted)
            barrier.wait()
            return column

        place = places[index]
        block = run.grid.cut(place)
        return place, advance(SAMPLER, run.plan, block, place, run.step, steps, evaluate, exchange)

    with ThreadPoolExecutor(len(places)) as threads:
        return list(threads.map(leg, range(len(places))))


def advanced(run, steps, step_cuts=(), rung_cuts=(), walker_cuts=()):
    for length in np.diff([0, *sorted(step_cuts), steps]).tolist():
        rung_edges, blocks = [0, *sorted(rung_cuts), run.plan.rungs], []
        for ends in pairwise([0, *sorted(walker_cuts), WALKERS]):
            blocks += column_of_legs(run, length, rung_edges, range(*ends))
        places, legs = zip(*blocks, strict=True)
        run = run.after(join(legs, places))
    return run


@cache
def tempering_run():
    run = begin(SAMPLER, evaluate)
    while run.ledger is None:
        assert run.evaluations < 500_000
        run = review(SAMPLER, advanced(run, run.steps_left), evaluate)[0]
    return run


def paced(hot_every, swap_every):
    """With every move in use on every rung but the hottest."""
    run, moves = tempering_run(), len(SAMPLER.menu.moves)
    shares = np.append(np.full(moves - 1, 1 / (moves - 1)), 0)
    plan = replace(
        run.plan,
        cold=replace(run.plan.cold, shares=shares),
        hot_every=hot_every,
        swap_every=swap_every,
    )
    return replace(run, plan=plan, round_steps=STEPS)


def assert_same(first, second, path="run"):
    if is_dataclass(first):
        for name in first.__dataclass_fields__:
            assert_same(getattr(first, name), getattr(second, name), f"{path}.{name}")
    elif isinstance(first, tuple):
        for one, other in zip(first, second, strict=True):
            assert_same(one, other, path)
    else:
        np.testing.assert_equal(first, second, err_msg=path)


def cuts(size):
    return st.sets(st.integers(1, size - 1), max_size=2)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.data(), st.sampled_from([1, 2, 5]), st.sampled_from([1, 3]))
def test_any_cut_gives_the_same_round_and_the_same_review(data, hot_every, swap_every):
    run = paced(hot_every, swap_every)
    chosen = [data.draw(cuts(size)) for size in (STEPS, run.plan.rungs, WALKERS)]
    whole, pieces = advanced(run, STEPS), advanced(run, STEPS, *chosen)
    assert_same(whole, pieces)
    assert_same(review(SAMPLER, whole, evaluate), review(SAMPLER, pieces, evaluate))


def test_another_step_gives_another_round():
    run = paced(1, 1)
    with pytest.raises(AssertionError, match="grid"):
        assert_same(advanced(run, 1), advanced(replace(run, step=run.step + 1), 1))


def test_a_review_can_be_repeated_as_it_changes_nothing_that_it_is_given():
    run = advanced(paced(1, 1), STEPS)
    assert_same(review(SAMPLER, run, evaluate), review(SAMPLER, run, evaluate))
    assert_same(run, advanced(paced(1, 1), STEPS))


def test_every_state_keeps_its_own_point_and_likelihood():
    grid = advanced(paced(2, 1), STEPS).grid
    found = evaluate(grid.latent.reshape(-1, MODEL.dim))
    np.testing.assert_allclose(found.points, grid.points.reshape(-1, MODEL.dim))
    np.testing.assert_allclose(found.log_likelihood, grid.log_likelihood.ravel())
    assert np.isfinite(grid.log_likelihood).all()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 6000), st.sampled_from([1, 4]))
def test_affordable_steps_stay_within_the_budget_and_use_it(budget, hot_every):
    run = paced(hot_every, 1)
    steps = affordable_steps(run, budget)
    assert steps >= min(STEPS, budget // (WALKERS * run.plan.rungs))
    if steps:
        assert advanced(run, steps).evaluations - run.evaluations <= budget
