"""What a run learns from its replicates, and from a find that dwarfs all that it knew."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from small_targets import peaks
from stepping import evaluator, run_until

from ptmpi.density.mixture import single
from ptmpi.estimate.coverage import Coverage
from ptmpi.phases import particles, replicate
from ptmpi.phases.exploration import absorb
from ptmpi.phases.machine import is_finished
from ptmpi.phases.tools import Tools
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
    state = state.with_attempts(recaptures=earlier)
    return replicate._recaptured(tools, state, coverage, latent, values).attempts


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
    new = particles.from_prior(tools, 4, state.suspended(coverage))
    phase = replace(new.phase, log_evidence=new.phase.log_evidence - lag)
    assert particles._is_far_behind(phase, new.tuning.cold.beta) == is_hurried


@pytest.mark.parametrize(("nats", "is_kept"), [(10, True), (40, False)])
def test_what_was_known_is_dropped_only_if_a_find_dwarfs_it(nats, is_kept):
    tools, state, coverage = finished()
    peak = single(np.array([1.5, -1.5]), 0.01 * np.eye(2), 30)
    evaluate = tools.target.evaluate

    def with_the_peak(latent):
        found = evaluate(latent)
        added = peak.log_density(latent, tools.space) - tools.space.log_prior(latent)
        is_near = peak.squared_radii(latent, tools.space)[0] < 100
        found.log_likelihood[is_near] = (added + coverage.log_evidence + nats)[is_near]
        return found

    tools = replace(tools, target=replace(tools.target, evaluate=with_the_peak))
    after, found = absorb(tools, state, peak, coverage)
    assert found > 0.99
    assert (after.tuning.cold.mixture.size > 1) == is_kept
    assert (np.abs(after.pool.latent - peak.means).max() > 0.5) == is_kept
