"""For each check of the verdict, a run that it alone keeps from being called converged.

Jumps with wrong Hastings ratios stand for chains that do not follow the posterior.
"""

import numpy as np
import pytest
from jobs import slow
from small_targets import cusp_beside_normal, funnel, needles, peaks, switch_off

import ptmpi
from ptmpi.phases import machine
from ptmpi.phases.attempts import is_notable
from ptmpi.policy import POLICY

SEED = 1
ATTEMPTS = "mode_search", "outward_push", "replicates"
PLAIN = peaks([np.zeros(2)], [1])


def run(model, budget, **keywords):
    return ptmpi.sample(model, seed=SEED, max_evaluations=budget, progress=False, **keywords)


def failures(outcome):
    return [check.name for check in outcome.checks if check.passed is False]


def assert_stopped_by(result, *names):
    assert failures(result) == list(names)
    assert (result.converged, result.status) == (False, "unconverged")


class Reached(BaseException):
    """Passes the handlers that would take an `Exception` for a crash."""


def cut_short_on(names, model, given=lambda state: True, most=300_000, **keywords):
    """Where checks fail only for a while, a first run shows the budget that ends in that while."""
    end_round = machine.end_round

    def watched(*arguments):
        state, draws = end_round(*arguments)
        if failures(state.outcome) == names and given(state):
            raise Reached(state.evaluations)
        return state, draws

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "end_round", watched)
        with pytest.raises(Reached) as reached:
            run(model, most, **keywords)
    # A round's last step is taken only if every walker could afford a call.
    assert_stopped_by(run(model, reached.value.args[0] + POLICY.cold_chains, **keywords), *names)


def test_effective_size_stops_a_sound_run_that_is_too_short():
    assert_stopped_by(run(PLAIN.model(), 50_000, ess=100_000), "effective size")


def test_mixing_stops_chains_that_never_leave_their_modes(monkeypatch):
    switch_off(monkeypatch, *ATTEMPTS)
    target = peaks([np.full(2, -4.0), np.full(2, 4.0)], [0.3, 0.5])
    assert_stopped_by(run(target.model(), 100_000, ess=50, rungs=1, moves="metropolis"), "mixing")


@pytest.mark.slow
def test_doubling_stops_a_run_whose_tails_were_slow_to_learn(monkeypatch):
    switch_off(monkeypatch, "mode_search", "replicates", "tempering_in_doubt")
    monkeypatch.setattr(POLICY, "draws_per_chain", (1, 1))  # or mixing would stop it for longer
    cut_short_on(["doubling"], funnel(4, 1.5).model(), ess=100)


def test_no_drift_stops_chains_that_creep(monkeypatch):
    def ever_further(x, step, beta):
        return x + step / 100, 0.0

    def fails_by_its_p_value(state):
        return state.phase.statistics.retest_at > 0

    switch_off(monkeypatch, *ATTEMPTS)
    keywords = {"ess": None, "rungs": 1, "moves": {"mixture": 1, ever_further: 1}}
    cut_short_on(["no drift"], PLAIN.model(), fails_by_its_p_value, 150_000, **keywords)


@pytest.mark.slow
def test_importance_weights_stop_chains_that_lack_what_the_proposals_see(monkeypatch):
    def into_the_core(x, step, beta):
        return np.clip(x, -0.3, 0.3), 0.0

    switch_off(monkeypatch, *ATTEMPTS, "tempering_in_doubt", "reseed_from_proposals")
    monkeypatch.setattr(POLICY, "thin_tail", 1.0)  # these two would stop this run too
    monkeypatch.setattr(POLICY, "draws_per_chain", (1, 1))
    moves = {"mixture": 1, into_the_core: 8}
    cut_short_on(["importance weights"], PLAIN.model(), most=200_000, ess=100, rungs=1, moves=moves)


def test_tails_stop_a_run_whose_proposal_gives_up_a_neck(monkeypatch):
    switch_off(monkeypatch, *ATTEMPTS, "transport_maps", "tempering_in_doubt")
    monkeypatch.setattr(POLICY, "cold_components", 2)
    cut_short_on(["tails"], funnel(3, 1.0).model(), ess=100, rungs=1)


def test_the_two_evidences_stop_a_run_with_a_jump_whose_ratio_is_wrong(monkeypatch):
    def inwards(x, step, beta):
        return x / 2 if beta < 1 else x, 0.0

    monkeypatch.setattr(POLICY, "least_hot_effort", 1.0)
    result = run(PLAIN.model(), 80_000, ess=None, moves={"mixture": 4, inwards: 1})
    assert_stopped_by(result, "evidence estimates agree")


@pytest.mark.slow
def test_round_trips_stop_a_run_with_unlisted_modes_whose_rungs_never_swap(monkeypatch):
    switch_off(monkeypatch, "mode_search", "replicates")
    monkeypatch.setattr(POLICY, "cold_components", 1)
    monkeypatch.setattr(POLICY, "room_for_peaks", 1)  # so that any find is one too many
    keywords = {"ess": None, "rungs": 2, "swap_every": 10**6}
    assert_stopped_by(run(funnel(3, 1.0).model(), 400_000, **keywords), "round trips")


@pytest.mark.parametrize(
    ("name", "kind", "switch", "target"),
    [
        ("mode search", "search", "mode_search", cusp_beside_normal(6, 0.01)),
        slow("outward push", "push", "outward_push", funnel(4, 1.5)),
        slow("replicate", "replicate", "replicates", needles(12, 0.05)),
    ],
    ids=ATTEMPTS,
)
def test_an_attempt_that_found_mass_holds_a_run_in_the_warm_up(
    name, kind, switch, target, monkeypatch
):
    """These checks guard the end of the warm-up, so that check fails with them."""

    def has_found_mass(state):
        return any(map(is_notable, state.attempts.found_by(kind)))

    switch_off(monkeypatch, *(each for each in ATTEMPTS if each != switch))
    cut_short_on(["warm-up", name], target.model(), has_found_mass, rungs=1)
