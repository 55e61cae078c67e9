"""The ledger's sums and the verdict, on made-up chains whose faults are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from ptmpi.engine.judging import verdict
from ptmpi.engine.judging.estimates import effective_sizes, has_moved_away, trimmed
from ptmpi.engine.judging.evidence import Evidence, bridge_evidence
from ptmpi.engine.judging.ledger import LEVELS, MOST_EPOCHS, Ledger, total
from ptmpi.engine.state.pool import Pool
from ptmpi.mixture.density import combine, single
from ptmpi.mixture.modes import Atlas
from ptmpi.record import Check, Outcome

WALKERS, STEPS = 64, 600
POPULATION = np.arange(WALKERS) // 16
TWO_MODES = Atlas(combine([single(np.zeros(1), np.eye(1), 9)] * 2), np.arange(2))
COLUMNS = ["parameter", "log-likelihood", "mode", "evidence"]


def chains(seed, memory=0.0, steps=STEPS, walkers=WALKERS):
    """Stationary AR(1) chains of unit variance, (steps, walkers, COLUMNS)."""
    shocks = np.random.default_rng(seed).standard_normal((steps, walkers, len(COLUMNS)))
    shocks[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks, axis=0)


def as_trace(values):
    """Log weights are normal with variance 1/4, and the evidence is 1 if `values` are centred."""
    cold = values[:, None]
    log_weight = cold[..., 3] / 2
    return SimpleNamespace(
        cold=SimpleNamespace(latent=cold[..., :1], log_likelihood=cold[..., 1]),
        offers=SimpleNamespace(log_weight=log_weight - 1 / 8, log_weight_held=log_weight + 1 / 8),
        tally=SimpleNamespace(scores=np.zeros((1, 1, 4, 1))),
    )


def ledger_of(values, rounds=6, pool=None):
    if pool is None:
        earlier = chains(seed=1000)
        pool = Pool.of(earlier[..., :1], earlier[..., 1])
    ledger = Ledger.open(pool, TWO_MODES, log_guess=0.0, discarded=10**6)
    for number, part in enumerate(np.array_split(values, rounds)):
        ledger = ledger.with_round(number, as_trace(part), 1 * (part[..., 2] > 0), None)
    return ledger


def populations_agree(ledger):
    return verdict.populations_check(total(ledger.epochs), ledger.log_pivot, POPULATION).passed


@pytest.mark.parametrize("memory", [0, 0.6, 0.95])
def test_effective_size_is_that_of_chains_of_known_memory(memory):
    walkers, lags = 512, np.arange(1, STEPS)
    sizes = effective_sizes(total(ledger_of(chains(0, memory, walkers=walkers)).epochs))

    def size(correlations):
        return walkers * STEPS / (1 + 2 * (1 - lags / STEPS) @ correlations)

    # The mode is the chain's sign. Other quantiles forget sooner, and the mean later than any.
    of_sign, of_mean = size(2 / np.pi * np.arcsin(memory**lags)), size(memory**lags)
    tolerance = 4 * np.sqrt(2 / walkers)
    assert sizes[-1] == pytest.approx(of_sign, rel=tolerance)
    assert (sizes[:-1] > (1 - tolerance) * of_mean).all()
    assert (sizes[:-1] < 1.5 * of_sign).all()


@pytest.mark.parametrize("column", range(3), ids=COLUMNS[:3])
def test_chains_that_never_move_count_once_each_and_fail_to_mix(column):
    values = chains(0)
    values[..., column] = values[0, :, column]
    ess = effective_sizes(total(ledger_of(values).epochs)).min()
    assert ess == pytest.approx(WALKERS, rel=0.1)
    assert verdict.mixing_check(ess, WALKERS, cells=WALKERS).passed is False


def test_sums_do_not_depend_on_the_rounds_and_take_bounded_room():
    values = chains(0)
    few, many = ledger_of(values, rounds=2), ledger_of(values, rounds=100)
    assert len(many.epochs) <= MOST_EPOCHS
    for name, value in vars(total(few.epochs)).items():
        np.testing.assert_allclose(getattr(total(many.epochs), name), value, err_msg=name)
    firsts = [epoch.first_round for epoch in many.epochs]
    assert (6 * np.diff([*firsts, 100]) == [epoch.draws for epoch in many.epochs]).all()


@pytest.mark.parametrize("memory", [0, 0.9])
def test_healthy_chains_seldom_raise_an_alarm(memory):
    ledgers = [ledger_of(chains(seed, memory, steps=240)) for seed in range(100)]
    # At one false alarm in a thousand, three in a hundred would have a chance of 1.5e-4.
    assert sum(not verdict.drift_check(ledger).passed for ledger in ledgers) < 3
    assert sum(not populations_agree(ledger) for ledger in ledgers) < 3
    assert not any(map(has_moved_away, ledgers))
    scores = [found.value / found.error for found in map(bridge_evidence, ledgers)]
    assert abs(np.mean(scores)) < 4 / np.sqrt(100)
    assert np.std(scores) == pytest.approx(1, abs=4 / np.sqrt(200))


@pytest.mark.parametrize("column", range(4), ids=COLUMNS)
def test_a_late_shift_is_drift_and_the_early_rounds_are_given_back(column):
    values = chains(0, memory=0.5)
    values[: STEPS // 3, :, column] += 0.25
    ledger = ledger_of(values)
    assert verdict.drift_check(ledger).passed is False
    assert populations_agree(ledger)
    kept = trimmed(ledger, WALKERS)
    assert kept.epochs[0].first_round >= 2
    assert kept.discarded - ledger.discarded + total(kept.epochs).draws == STEPS


@pytest.mark.parametrize("column", range(4), ids=COLUMNS)
def test_one_stray_population_is_a_disagreement(column):
    values = chains(0, memory=0.5)
    values[:, POPULATION == 2, column] += 0.25
    ledger = ledger_of(values)
    assert populations_agree(ledger) is False
    assert verdict.drift_check(ledger).passed


def test_one_round_cannot_rule_out_drift():
    assert verdict.drift_check(ledger_of(chains(0), rounds=1)).passed is False


def test_leaving_the_old_posterior_is_noticed():
    assert has_moved_away(ledger_of(chains(0) + 2))


def test_ties_on_a_plateau_are_no_departure():
    values = chains(0)
    values[..., 1] = np.searchsorted([-1.28, -0.52, 0.77, 1.28], values[..., 1])
    assert not has_moved_away(ledger_of(values, pool=Pool.of(values[..., :1], values[..., 1])))


def test_weightless_points_do_not_set_the_thresholds():
    values = chains(0)
    both = np.vstack([values, values - 50])
    weights = np.repeat([1.0, 0], STEPS)[:, None] * np.ones(WALKERS)
    whole = total(ledger_of(values, pool=Pool(both[..., :1], both[..., 1], weights)).epochs)
    assert whole.below.mean(axis=0) / STEPS == pytest.approx(np.array([LEVELS] * 2), abs=1e-3)


def test_one_dominant_importance_weight_fails():
    values = chains(0)
    assert verdict.weights_check(total(ledger_of(values).epochs)).passed
    values[5, 5, 3] = 2 * np.log(STEPS * WALKERS)
    whole = total(ledger_of(values).epochs)
    assert verdict.weights_check(whole).passed is False
    assert verdict.weights_check(replace(whole, importance=np.zeros(3))).passed is None


@pytest.mark.parametrize(
    ("ladder", "passed"),
    [
        (Evidence(0.1, 0.1), True),
        (Evidence(5, 0.1), False),
        (Evidence(-5, 0.1), False),
        (Evidence(np.nan, 0.1), False),
        (Evidence(5, 100), None),
        (None, None),
    ],
)
def test_evidences_must_agree_where_they_can_be_compared(ladder, passed):
    assert verdict.evidences_check(Evidence(0, 0.01), ladder, rungs=8).passed is passed


def test_size_mixing_and_hunt_checks_can_go_either_way():
    assert [verdict.size_check(ess, 2000).passed for ess in (1999, 2000)] == [False, True]
    assert [verdict.size_check(ess, None).passed for ess in (100, 1e5)] == [False, True]
    assert [verdict.mixing_check(ess, 64, 256).passed for ess in (300, 1e4)] == [False, True]
    assert [verdict.hunt_check(9, empty, 3).passed for empty in (2, 3)] == [False, True]


@pytest.mark.parametrize(("passed", "enough"), [(True, True), (None, True), (np.False_, False)])
def test_any_failed_check_keeps_a_run_going(passed, enough):
    outcome = Outcome("running", "sampling", 1, (Check("any", passed, ""),), ess=1e6)
    assert verdict.is_enough(outcome, 2000) is enough
    assert outcome.converged is enough
    assert not verdict.is_enough(replace(outcome, ess=1999), 2000)
