"""What moves a run between phases: its own progress, a new guess, a restart, and a bad model."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from exact.tools import log_normal
from jobs import slow
from stepping import evaluator, next_round

import ptmpi
from ptmpi.phases import replicate, sampling
from ptmpi.phases.machine import begin, is_finished
from ptmpi.phases.outcome import assessed
from ptmpi.phases.restart import from_restart, to_restart
from ptmpi.phases.tools import Tools
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.target import Target

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOLERANCE, LOG_EVIDENCE = 4.5, -2 * np.log(20)
DYNAMIC = {"method": "dynamic-temperature", "boost": 2}


def two_peaks(weight, width, **keywords):
    """A wide peak at 3, and one of this `weight` and `width` at -5."""

    def log_likelihood(x):
        wide, other = (log_normal(x, *each).sum(axis=1) for each in ((3, 0.4), (-5, width)))
        return np.logaddexp(np.log1p(-weight) + wide, np.log(weight) + other)

    return ptmpi.Model(log_likelihood, dict.fromkeys("xy", (-10, 10)), True, **keywords)


def run(model, **keywords):
    return ptmpi.sample(model, **{"seed": 0, "progress": False} | keywords)


def phases(outcome):
    return [event.phase for event in outcome.events]


@cache
def counted_run(**keywords):
    """The problem, the state after each round, and the rows that the likelihood was given."""
    model, calls = two_peaks(0.3, 0.1), []

    def counting(x):
        calls.append(len(x))
        return model.log_likelihood(x)

    counted = ptmpi.Model(counting, dict.fromkeys("xy", (-10, 10)), True)
    problem = Problem(counted, Settings(seed=0, **keywords))
    calls.clear()
    states = [begin(problem, evaluator(problem.model))]
    while not is_finished(problem, states[-1]):
        assert states[-1].evaluations < 1_000_000
        states.append(next_round(problem, states[-1])[0])
    return problem, states, sum(calls)


def states_of_a_run(**keywords):
    return counted_run(**keywords)[:2]


@pytest.mark.parametrize("keywords", [{}, DYNAMIC], ids=["tempering", "dynamic"])
def test_every_change_of_phase_is_an_event_with_a_reason(keywords):
    states = states_of_a_run(**keywords)[1]
    for before, after in pairwise(states):
        old, new = before.outcome.events, after.outcome.events
        assert new[: len(old)] == old
        assert new[-1].phase == type(after.phase).__name__
        assert all(
            before.evaluations <= e.evaluations <= after.evaluations for e in new[len(old) :]
        )
    last = states[-1].outcome
    assert all(event.reason for event in last.events)
    assert (phases(last)[:2], phases(last)[-1]) == (["SMC", "Warmup"], "Sampling")
    assert ("Boosted" in phases(last)) == bool(keywords)


def test_the_search_check_needs_an_empty_search_after_a_find():
    problem, states = states_of_a_run()

    def passed(empty):
        tried = replace(states[-1].attempts, made=(("search", 0.3), *[("search", 0.0)] * empty))
        return tried.checks(problem.model)[0].passed

    assert [passed(empty) for empty in (0, 1)] == [False, True]


@pytest.mark.parametrize("rugged", [False, True])
def test_a_replicate_makes_a_whole_search_if_the_posterior_is_rugged(rugged, monkeypatch):
    problem, states = states_of_a_run()
    state = next(s for s in reversed(states) if getattr(s.phase, "replicate_of", None))
    searches, search = [], replicate.search
    monkeypatch.setattr(replicate, "search", lambda *given: searches.append(1) or search(*given))
    next_round(problem, state.with_attempts(rugged=rugged, recaptures=states[-1].cold.latent))
    assert len(searches) == rugged


def test_pushes_that_kept_finding_mass_lower_the_size_and_widen_the_evidences_error():
    problem, states = states_of_a_run()
    made = (("push", 0.02),) * 3 + states[-1].attempts.made
    before, after = states[-1].outcome, assessed(problem, states[-1].with_attempts(made=made))
    assert after.outcome.ess == pytest.approx(before.ess / 3, rel=0.05)
    assert after.outcome.log_evidence_error > 0.012 > before.log_evidence_error
    assert "mixing" in [check.name for check in after.outcome.checks if check.passed is False]


@pytest.mark.parametrize("wait", [0, 10**6])
def test_the_modes_are_counted_again_only_once_the_chains_have_had_their_turn(wait):
    problem, states = states_of_a_run()
    state = states[-1].with_attempts(partition_from=wait)
    target = Target(problem.model, evaluator(problem.model))
    tools = Tools(problem, target, np.random.default_rng(0))
    after = sampling._with_modes_confirmed(tools, state, state.phase)
    assert (target.calls > 0) == (wait == 0)
    assert after.attempts.partition_from >= state.evaluations + 2 * target.calls


def test_a_failed_check_or_too_few_draws_keep_a_run_going():
    problem, states = states_of_a_run()
    last = states[-1]
    assert is_finished(problem, assessed(problem, last))
    doubted = replace(last, attempts=last.attempts.with_result("push", 0.3, last.evaluations))
    assert not is_finished(problem, assessed(problem, doubted))
    more = Problem(problem.model, Settings(seed=0, ess=last.outcome.ess + 1))
    assert not is_finished(more, assessed(more, last))


def test_the_events_are_stored(output):
    result = run(two_peaks(0.3, 0.1), output=output, max_evaluations=5000)
    assert ptmpi.load(output).record.outcome.events == result.record.outcome.events != ()


@pytest.mark.parametrize("keywords", [{}, DYNAMIC], ids=["tempering", "dynamic"])
def test_every_call_in_every_phase_is_counted(keywords):
    _, states, calls = counted_run(**keywords)
    assert states[-1].evaluations == calls


@pytest.mark.parametrize("weight", [3e-3, 3e-4])
def test_a_mode_too_light_for_its_share_of_draws_has_its_weight(weight):
    result = run(two_peaks(weight, 0.3))
    assert result.converged
    _, light = result.modes
    assert light.weight_error < 0.25 * weight
    assert light.weight == pytest.approx(weight, abs=TOLERANCE * light.weight_error)


def needles(*guess):
    """Two like peaks on a plain, of which a run finds only those that it has a guess at."""

    def log_likelihood(x):
        first, second = (log_normal(x, mean, 1e-4).sum(axis=1) for mean in (3, -5))
        return np.logaddexp(np.logaddexp(first, second), -30)

    rows = np.column_stack([guess, guess]) + 2e-4
    return ptmpi.Model(log_likelihood, dict.fromkeys("xy", (-10, 10)), True, guess=rows)


METHODS = pytest.mark.parametrize(
    "keywords",
    [{}, DYNAMIC, slow(DYNAMIC | {"reweighting": "flux"})],
    ids=["tempering", "exact", "flux"],
)


@METHODS
def test_a_new_guess_on_a_finished_run_is_searched(keywords, output):
    keywords = keywords | {"output": output, "max_evaluations": 1_500_000}
    first = run(needles(3), **keywords)
    assert first.converged
    assert (first.samples > 0).all()
    second = run(needles(3, -5), **keywords)
    assert second.converged, second.summary()
    error = 0.5 / np.sqrt(second.ess)
    assert (second.samples[:, 0] < 0).mean() == pytest.approx(0.5, abs=TOLERANCE * error)
    assert phases(second.record.outcome)[len(first.record.outcome.events)] == "Warmup"
    assert run(needles(3, -5), **keywords).evaluations == second.evaluations


@METHODS
def test_a_new_guess_that_finds_nothing_loses_no_draws(keywords, output):
    keywords = keywords | {"output": output, "max_evaluations": 500_000}
    first = run(needles(3), **keywords)
    kept, second = list(first.record.read_draws()), run(needles(3, 7), **keywords)
    assert second.converged
    assert first.evaluations < second.evaluations < 2 * first.evaluations
    # The burn-in may take the first round, as at the end of any other.
    now = {draws.round: draws.points for draws in second.record.read_draws()}
    assert len(kept) > 1
    assert all(np.array_equal(draws.points, now[draws.round]) for draws in kept[1:])
    assert max(now) > kept[-1].round
    assert second.ess > first.ess
    assert phases(second.record.outcome) == phases(first.record.outcome)


def test_a_new_guess_on_a_finished_best_fit_is_searched(output):
    model, keywords = two_peaks(0.4, 1e-5), {"seed": 0, "progress": False, "output": output}
    assert ptmpi.find_best_fit(model, **keywords).point == pytest.approx(3, abs=0.01)
    fit = ptmpi.find_best_fit(model, guess=[-5.00002, -4.99999], **keywords)
    assert fit.finished
    assert fit.point == pytest.approx(-5, abs=1e-6)


def continued(problem, restart):
    state, rounds = from_restart(problem, restart, evaluator(problem.model)), []
    while not is_finished(problem, state):
        assert state.evaluations < restart.evaluations + 500_000
        state, draws = next_round(problem, state)
        rounds += [draws] if draws else []
    outcome = state.outcome
    assert outcome.converged
    assert outcome.evaluations > restart.evaluations
    assert min(draws.round for draws in rounds) >= restart.next_round
    assert abs(outcome.log_evidence - LOG_EVIDENCE) < TOLERANCE * outcome.log_evidence_error
    return outcome


def first_in(states, phase, visit=0):
    """The state on entering a phase, for the first time or a later one."""
    names = [type(state.phase).__name__ for state in states]
    entries = [
        n for n, name in enumerate(names) if name == phase and (not n or names[n - 1] != name)
    ]
    return states[entries[visit]]


@pytest.mark.parametrize(
    ("keywords", "phase", "visit"),
    [
        ({}, "SMC", 0),
        slow({}, "Warmup", 0),
        ({}, "SMC", 1),
        ({}, "Sampling", 0),
        (DYNAMIC, "Boosted", 0),
    ],
    ids=["SMC", "warm-up", "replicate", "sampling", "boosted"],
)
def test_a_restart_from_any_phase_reaches_the_answer(keywords, phase, visit):
    problem, states = states_of_a_run(**keywords)
    restart = to_restart(first_in(states, phase, visit))
    assert (restart.betas[0] == 1) == ((phase, visit) != ("SMC", 0))
    outcome = continued(problem, restart)
    assert outcome.modes[1].weight == pytest.approx(0.3, abs=TOLERANCE * outcome.modes[1].error)
    assert outcome.betas[-1] == 0


def test_a_restart_trusts_no_stored_likelihood_and_loses_no_stored_mode():
    states = states_of_a_run()[1]
    problem, restart = Problem(two_peaks(0.4, 1e-5), Settings(seed=0)), to_restart(states[-1])
    restart = replace(
        restart,
        log_likelihood=np.nan * restart.log_likelihood,
        latent=np.abs(restart.latent),
        sample_weights=0 * restart.sample_weights,
        mode_latent=problem.model.to_latent(np.array([[-5.0, -5.0]])),
    )
    outcome = continued(problem, restart)
    assert outcome.modes[1].weight == pytest.approx(0.4, abs=TOLERANCE * outcome.modes[1].error)


def test_a_restart_at_which_the_likelihood_is_now_zero_is_refused():
    model = ptmpi.Model(
        lambda x: np.where(x[:, 0] > 9.999, 0, -np.inf), {"x": (-10, 10), "y": (-10, 10)}, True
    )
    restart = to_restart(states_of_a_run()[1][-1])
    with pytest.raises(ptmpi.InputError, match="zero at every stored point"):
        from_restart(Problem(model, Settings(seed=0)), restart, evaluator(model))


@pytest.mark.parametrize(
    ("log_likelihood", "names"),
    [
        (lambda x: -(x[:, 0] ** 2), "b"),
        pytest.param(lambda x: -((x[:, 0] + x[:, 1]) ** 2), "[ab]", marks=pytest.mark.slow),
        slow(lambda x: -(x[:, 0] ** 2) - np.logaddexp(0, -x[:, 1]), "b"),
    ],
    ids=["ignored", "only a sum", "one side open"],
)
def test_an_improper_posterior_is_refused(log_likelihood, names):
    model = ptmpi.Model(log_likelihood, {"a": ptmpi.Flat(), "b": ptmpi.Flat()}, True)
    with pytest.raises(ptmpi.InputError, match=f"improper.*confine {names}"):
        run(model, max_evaluations=1_000_000)


@pytest.mark.parametrize(
    "bounds",
    [(-1e17, 1e17), (-1e17, 3e17), slow((-10, 1e17)), slow((-1e40, 1e20)), (-1e150, 1e150)],
    ids=str,
)
def test_vast_bounds_give_the_answer_or_are_refused(bounds):
    model = ptmpi.Model(lambda x: -np.square(x[:, 0] - 3) / 2, {"a": bounds}, True)
    try:
        result = run(model, max_evaluations=1_000_000)
    except (ptmpi.InputError, ptmpi.ModelError) as error:
        assert "narrow the prior" in str(error)  # noqa: PT017
        return
    assert result.converged
    assert result.samples.mean() == pytest.approx(3, abs=TOLERANCE / np.sqrt(result.ess))
    assert result.samples.std() == pytest.approx(1, abs=TOLERANCE / np.sqrt(result.ess))
