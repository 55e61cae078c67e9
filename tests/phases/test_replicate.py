"""What a run learns from its replicates, and from a find that dwarfs all that it knew."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from small_targets import peaks, switch_off
from stepping import evaluator, next_round, run_until, stepped

from ptmpi.density.mixture import single
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.multistart import multistart
from ptmpi.phases import exploration, particles, replicate
from ptmpi.phases.adaptation import planned
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import absorb, absorb_first_find
from ptmpi.phases.machine import is_finished, report
from ptmpi.phases.outcome import assessed
from ptmpi.phases.state import SMC, Sampling
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.target import Target

CENTRES = np.array([[-4.0, -4.0], [4.0, 4.0]])


@cache
def finished():
    """A run on two equal peaks: its tools, its last state, and its coverage."""
    problem = Problem(peaks(CENTRES, [0.3, 0.3]).model(), Settings(seed=0))
    state = run_until(problem, partial(is_finished, problem))
    target = Target(problem.model, evaluator(problem.model))
    tools = Tools(problem, target, np.random.default_rng(0))
    return tools, state, Coverage.of(state.tuning.cold, state.cold, problem.space)


def after_reaching(points, earlier):
    tools, state, coverage = finished()
    latent, earlier = (
        tools.problem.model.to_latent(np.reshape(x, (-1, 2))) for x in (points, earlier)
    )
    values = tools.target.log_likelihood(latent) + tools.space.log_prior(latent)
    state, known = state.with_attempts(recaptures=earlier), replicate._known_modes(tools, state)
    return replicate._with_recaptures(
        state, known, known.reached(coverage, latent, values)
    ).attempts


@pytest.mark.parametrize("count", [1, 2])
def test_recaptures_add_up_by_mass_and_by_count(count):
    attempts = after_reaching(CENTRES[0], earlier=CENTRES[1:count])
    assert attempts.recaptured == pytest.approx(count / 2, abs=0.05)
    assert attempts.recaptured_by_count == count / 2


def test_a_recapture_of_a_mode_that_was_dropped_counts_for_no_other():
    assert after_reaching(CENTRES[0], earlier=[9.0, 1.0]).recaptured_by_count == 0.5


@pytest.mark.parametrize(("lag", "is_hurried"), [(0, False), (50, True)])
def test_only_a_replicate_that_is_far_behind_is_hurried(lag, is_hurried):
    tools, state, coverage = finished()
    state = replicate.begin(tools, state, coverage)
    phase = replace(state.phase, log_evidence=state.phase.log_evidence - lag, slowness=16)
    state, _ = next_round(tools.problem, replace(state, phase=phase))
    assert (state.tuning.steps <= particles.FIRST_STEPS) == is_hurried


def test_later_replicates_come_once_the_draws_pass_and_keep_those():
    tools, state, _ = finished()
    problem, first = tools.problem, state.outcome.first_kept_round
    state = assessed(problem, state.with_attempts(rugged=True))
    state = run_until(problem, lambda each: isinstance(each.phase, SMC), state)
    outcome, provisional_draws = report(problem, stepped(problem, state))
    assert [check.name for check in outcome.checks if check.passed is False] == ["replicate"]
    assert (outcome.phase, provisional_draws) == ("sampling", None)
    assert outcome.ess > 1000
    state = run_until(problem, lambda each: isinstance(each.phase, Sampling), state)
    assert state.outcome.converged
    assert first <= state.outcome.first_kept_round == outcome.first_kept_round


def test_a_rugged_run_gives_its_hot_rungs_more_steps_and_must_mix_for_longer(monkeypatch):
    tools, state, _ = finished()
    state = replace(state.with_attempts(rugged=True), age=1000)

    def hot_every_and_mixing():
        checks = {check.name: check for check in assessed(tools.problem, state).outcome.checks}
        return planned(tools, state).tuning.hot_every, checks["mixing"].passed

    hot_every, mixes = hot_every_and_mixing()
    assert not mixes
    switch_off(monkeypatch, "tempering_in_doubt")
    assert hot_every_and_mixing()[0] > hot_every
    assert hot_every_and_mixing()[1]


def test_periodograms_are_left_out_after_an_empty_search_until_a_major_find(monkeypatch):
    (tools, state, coverage), asked, search = finished(), [], exploration.search
    monkeypatch.setattr(
        exploration, "search", lambda *given: asked.append(given[-1]) or search(*given)
    )
    state = replace(state, attempts=state.attempts.with_result("push", 0.9, 0))
    for _ in range(2):
        state, _ = exploration.search_if_due(tools, state.with_attempts(search_from=0), coverage)
    assert asked == [True, False]


def climbs_from_the_prior(calls, unreachable=()):
    """Their number and their calls, if those modes are known besides the two."""
    tools, state, coverage = finished()
    objective, before = exploration.objective_of(tools, state, coverage), tools.target.calls
    known = replicate._known_modes(tools, state)
    known = replace(known, masses=np.append(known.masses, unreachable))
    climbs = multistart(objective, known, tools.target, calls, np.random.default_rng(0))
    return len(climbs.value), tools.target.calls - before


@pytest.mark.parametrize("calls", [1000, 8000])
def test_climbs_from_the_prior_take_all_their_calls_while_they_miss_a_known_mode(calls):
    assert calls / 2 < climbs_from_the_prior(calls, unreachable=0.01)[1] < 2 * calls


def test_they_end_once_each_mode_has_been_reached_twice():
    assert climbs_from_the_prior(8000)[0] == POLICY.search_starts


PEAK = single(np.array([1.5, -1.5]), 0.01 * np.eye(2), 30)


def with_a_peak(nats, squared_radius):
    """The tools of that run, on a posterior that also has the middle of a heavier peak."""
    tools, _, coverage = finished()

    def evaluate(latent):
        found = tools.target.evaluate(latent)
        added = PEAK.log_density(latent, tools.space) - tools.space.log_prior(latent)
        is_near = PEAK.squared_radii(latent, tools.space)[0] < squared_radius
        found.log_likelihood[is_near] = (added + coverage.log_evidence + nats)[is_near]
        return found

    return Tools(tools.problem, replace(tools.target, evaluate=evaluate), np.random.default_rng(0))


@pytest.mark.parametrize(("nats", "is_kept"), [(10, True), (40, False)])
def test_what_was_known_is_dropped_only_if_a_find_dwarfs_it(nats, is_kept):
    _, state, coverage = finished()
    after, found = absorb(with_a_peak(nats, 100), state, PEAK, coverage)
    assert found > 0.99
    assert (after.tuning.cold.mixture.size > 1) == is_kept
    assert (np.abs(after.pool.latent - PEAK.means).max() > 0.5) == is_kept


def test_a_draw_or_two_of_enormous_weight_are_a_find_but_drop_nothing():
    (_, state, coverage), tools = finished(), with_a_peak(60, 0.006)
    results = [absorb(tools, state, PEAK, coverage) for _ in range(12)]
    hits = [(after, found) for after, found in results if after is not state]
    assert all(is_notable(found) for _, found in hits)
    sizes = [after.tuning.cold.mixture.size for after, found in hits if found < 0.5]
    assert min(sizes) > state.tuning.cold.mixture.size


def test_a_search_goes_on_if_its_early_result_proves_empty():
    (_, state, coverage), tools = finished(), with_a_peak(10, 100)
    candidates = None, PEAK, None
    assert absorb_first_find(tools, state, range(3), candidates.__getitem__, coverage)[2] == 1
