"""However a round is cut, in time and over rungs and walkers, it gives the same bits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass, replace
from functools import cache
from itertools import pairwise
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stepping import evaluator, run_until

import ptmpi
from ptmpi.phases.machine import end_round
from ptmpi.phases.state import Sampling
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.tempering.segment import advance
from ptmpi.tempering.trace import join
from ptmpi.walkers import Block

WALKERS, STEPS = 70, 9


def log_likelihood(x):
    """Two peaks, a wall and an angle, in arithmetic that rounds alike in any batch."""
    a, b, angle = x.T
    value = -8 * (a * a - 4) ** 2 - 20 * (b - 0.3 * a) ** 2 - 3 * (angle - 3) ** 2
    return np.where(b < 0.8, value, -np.inf)


MODEL = ptmpi.Model(log_likelihood, {"a": (-5, 5), "b": (-3, 3), "c": ptmpi.Periodic(0, 6)}, True)
PROBLEM = Problem(MODEL, Settings(seed=0, walkers=WALKERS))
evaluate = evaluator(MODEL)


def column_of_segments(state, steps, rung_edges, walkers):
    """One thread for each block of rungs, standing in for ranks that exchange states."""
    blocks = [Block(range(*ends), walkers) for ends in pairwise(rung_edges)]
    posted, barrier = [None] * len(blocks), Barrier(len(blocks), timeout=60)

    def segment(index):
        def exchange(mine):
            posted[index] = mine
            barrier.wait()
            column = np.concatenate(posted)
            barrier.wait()
            return column

        block = blocks[index]
        arguments = state.tuning, state.walkers[block.index], state.step, steps
        return block, advance(PROBLEM, *arguments, evaluate, block, exchange)

    with ThreadPoolExecutor(len(blocks)) as threads:
        return list(threads.map(segment, range(len(blocks))))


def advanced(state, steps, step_cuts=(), rung_cuts=(), walker_cuts=()):
    for length in np.diff([0, *sorted(step_cuts), steps]).tolist():
        rung_edges, parts = [0, *sorted(rung_cuts), state.tuning.rungs], []
        for ends in pairwise([0, *sorted(walker_cuts), WALKERS]):
            parts += column_of_segments(state, length, rung_edges, range(*ends))
        blocks, segments = zip(*parts, strict=True)
        state = state.after(join(segments, blocks))
    return state


@cache
def sampling_state():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(POLICY, "retry", ((0, 1), (1, 1)))  # so that no density is left out
        return run_until(PROBLEM, lambda state: isinstance(state.phase, Sampling))


def paced(hot_every, swap_every):
    """With every kernel, and every density of the blend, in use at T=1."""
    state, kernels = sampling_state(), len(PROBLEM.kernel_set.kernels)
    weights, blend = np.append(np.full(kernels - 1, 1 / (kernels - 1)), 0), state.tuning.cold.blend
    blend = replace(blend, weights=np.full(len(blend.weights), 1 / len(blend.weights)))
    assert len(blend.parts) >= 3
    tuning = replace(
        state.tuning,
        cold=replace(state.tuning.cold, weights=weights, blend=blend),
        steps=STEPS,
        hot_every=hot_every,
        swap_every=swap_every,
    )
    return replace(state, tuning=tuning)


def assert_same(first, second, path="state"):
    if is_dataclass(first):
        for name in first.__dataclass_fields__:
            assert_same(getattr(first, name), getattr(second, name), f"{path}.{name}")
    elif isinstance(first, tuple):
        for one, other in zip(first, second, strict=True):
            assert_same(one, other, path)
    else:
        np.testing.assert_equal(first, second, err_msg=path)


@cache
def uncut(hot_every, swap_every):
    return advanced(paced(hot_every, swap_every), STEPS)


def cuts(size):
    return st.sets(st.integers(1, size - 1), max_size=2)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.data(), st.sampled_from([1, 2, 5]), st.sampled_from([1, 3]))
def test_any_cut_gives_the_same_round(data, hot_every, swap_every):
    state = paced(hot_every, swap_every)
    chosen = [data.draw(cuts(size)) for size in (STEPS, state.tuning.rungs, WALKERS)]
    assert_same(uncut(hot_every, swap_every), advanced(state, STEPS, *chosen))


@pytest.mark.parametrize("pace", [(1, 1), (2, 3)])
def test_a_round_that_was_cut_in_every_way_gives_the_same_next_state(pace):
    pieces = advanced(paced(*pace), STEPS, {1, 4}, {1, 5}, {3, WALKERS - 1})
    assert_same(*(end_round(PROBLEM, each, evaluate) for each in (uncut(*pace), pieces)))


def test_another_step_gives_another_round():
    state = paced(1, 1)
    with pytest.raises(AssertionError, match="walkers"):
        assert_same(advanced(state, 1), advanced(replace(state, step=state.step + 1), 1))


def test_a_rounds_end_can_be_repeated_as_it_changes_nothing_that_it_is_given():
    state = advanced(paced(1, 1), STEPS)
    assert_same(end_round(PROBLEM, state, evaluate), end_round(PROBLEM, state, evaluate))
    assert_same(state, advanced(paced(1, 1), STEPS))


def test_every_state_keeps_its_own_point_and_likelihood():
    walkers = advanced(paced(2, 1), STEPS).walkers
    found = evaluate(walkers.latent.reshape(-1, MODEL.dim))
    np.testing.assert_allclose(found.points, walkers.points.reshape(-1, MODEL.dim))
    np.testing.assert_allclose(found.log_likelihood, walkers.log_likelihood.ravel())
    assert np.isfinite(walkers.log_likelihood).all()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 6000), st.sampled_from([1, 4]))
def test_affordable_steps_stay_within_the_budget_and_use_it(budget, hot_every):
    state = paced(hot_every, 1)
    steps = state.affordable_steps(budget)
    assert steps >= min(STEPS, budget // (WALKERS * state.tuning.rungs))
    if steps:
        assert advanced(state, steps).evaluations - state.evaluations <= budget
