"""The running sums and the checks, on made-up chains whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import combine, single
from ptmpi.density.partition import ModePartition
from ptmpi.estimate import checks
from ptmpi.estimate.errors import Estimate, bridge_evidence, effective_sizes, mode_weights
from ptmpi.estimate.stationarity import burned_in, drift_p_value, round_is_stationary
from ptmpi.estimate.statistics import LEVELS, MOST_BATCHES, ChainStatistics
from ptmpi.policy import POLICY
from ptmpi.record import Check, Outcome
from ptmpi.space import Space
from ptmpi.tempering.trace import Counts, Decisions, Trace
from ptmpi.walkers import Walkers

WALKERS, STEPS = 64, 600
LINE = Space(np.zeros(1, dtype=bool))
TWO_MODES = ModePartition(
    combine([single(np.array([side]), np.eye(1), 9) for side in (-1.0, 1.0)]),
    np.arange(2),
    np.zeros((2, 1), dtype=int),
)
COLUMNS = ["parameter", "log-likelihood", "mode", "evidence"]


def chains(seed, memory=0.0, steps=STEPS, walkers=WALKERS):
    """Stationary AR(1) chains of unit variance, (steps, walkers, COLUMNS)."""
    shocks = np.random.default_rng(seed).standard_normal((steps, walkers, len(COLUMNS)))
    shocks[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks, axis=0)


def as_states(values, column=0):
    latent = values[..., [column]]
    return Walkers.plain(latent, latent, values[..., 1])


def as_trace(values):
    """Log weights are normal with variance 1/4, and the evidence is 1 if `values` are centred."""
    cold = values[:, None]
    log_weight = cold[..., 3] / 2
    decisions = Decisions(log_weight > 0, log_weight, log_weight - 1 / 8, log_weight + 1 / 8)
    counts = Counts(np.zeros((1, 1, 3, 1)), np.zeros((1, 1, 2)))
    return Trace(as_states(cold), as_states(cold, 2), decisions, as_states(cold[:0]), counts)


EARLIER = WeightedSample.of(as_states(chains(seed=1000)))


def statistics_of(values, rounds=6, pool=EARLIER):
    statistics = ChainStatistics.start(pool, TWO_MODES, rough_log_evidence=0.0, discarded=10**6)
    for number, part in enumerate(np.array_split(values, rounds)):
        batch = statistics.batch(number, as_trace(part), 1 * (part[..., 2] > 0), None, LINE)
        statistics = statistics.with_batch(batch)
    return statistics


@pytest.mark.parametrize("memory", [0, 0.6, 0.95])
def test_effective_size_is_that_of_chains_of_known_memory(memory):
    walkers, lags = 512, np.arange(1, STEPS)
    sizes = effective_sizes(statistics_of(chains(0, memory, walkers=walkers)).whole)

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
    whole = statistics_of(values).whole
    assert effective_sizes(whole).min() == pytest.approx(WALKERS, rel=0.1)
    assert checks.mixing_check(whole, WALKERS, False).passed is False


def test_sums_do_not_depend_on_the_rounds_and_take_bounded_room():
    values = chains(0)
    few, many = statistics_of(values, rounds=2), statistics_of(values, rounds=100)
    assert len(many.batches) <= MOST_BATCHES
    for name, value in vars(few.whole).items():
        np.testing.assert_allclose(getattr(many.whole, name), value, err_msg=name)
    firsts = [batch.first_round for batch in many.batches]
    assert (6 * np.diff([*firsts, 100]) == [batch.draws for batch in many.batches]).all()


@pytest.mark.parametrize("memory", [0, 0.9])
def test_healthy_chains_seldom_raise_an_alarm(memory):
    runs = [statistics_of(chains(seed, memory, steps=240)) for seed in range(100)]
    # At one false alarm in a thousand, three in a hundred would have a chance of 1.5e-4.
    assert sum(not checks.drift_check(statistics).passed for statistics in runs) < 3
    assert not any(statistics.is_stale for statistics in runs)
    scores = [found.value / found.error for found in map(bridge_evidence, runs)]
    assert abs(np.mean(scores)) < 4 / np.sqrt(100)
    assert np.std(scores) == pytest.approx(1, abs=4 / np.sqrt(200))


@pytest.mark.parametrize("column", range(4), ids=COLUMNS)
def test_a_late_shift_is_drift_and_the_early_rounds_are_given_back(column):
    values = chains(0, memory=0.5)
    values[: STEPS // 3, :, column] += 0.25
    statistics = statistics_of(values)
    assert checks.drift_check(statistics).passed is False
    kept = burned_in(statistics, WALKERS)
    assert kept.batches[0].first_round >= 2
    assert kept.discarded - statistics.discarded + kept.whole.draws == STEPS


def test_one_round_cannot_rule_out_drift():
    assert checks.drift_check(statistics_of(chains(0), rounds=1)).passed is False


def test_leaving_the_old_posterior_is_noticed():
    assert statistics_of(chains(0) + 2).is_stale


def test_ties_on_a_plateau_are_no_departure():
    values = chains(0)
    values[..., 1] = np.searchsorted([-1.28, -0.52, 0.77, 1.28], values[..., 1])
    assert not statistics_of(values, pool=WeightedSample.of(as_states(values))).is_stale


def test_weightless_points_do_not_set_the_thresholds():
    values = chains(0)
    both = np.vstack([values, values - 50])
    weights = np.repeat([1.0, 0], STEPS)[:, None] * np.ones(WALKERS)
    whole = statistics_of(values, pool=WeightedSample.of(as_states(both), weights)).whole
    assert whole.below.mean(axis=0) / STEPS == pytest.approx(np.array([LEVELS] * 2), abs=1e-3)


def test_one_dominant_importance_weight_fails():
    def passed(values):
        statistics = statistics_of(values)
        return checks.weights_check(statistics, bridge_evidence(statistics)).passed

    values = chains(0)
    assert passed(values)
    values[5, 5, 3] = 2 * np.log(STEPS * WALKERS)
    assert passed(values) is False
    assert checks.weights_check(statistics_of(values), None).passed is None


@pytest.mark.parametrize(
    ("ladder", "passed"),
    [
        (Estimate(0.1, 0.1), True),
        (Estimate(5, 0.1), False),
        (Estimate(-5, 0.1), None),
        (Estimate(np.nan, 0.1), False),
        (Estimate(5, 100), None),
        (None, None),
    ],
    ids=str,
)
def test_evidences_must_agree_where_they_can_be_compared(ladder, passed):
    whole = replace(statistics_of(chains(0)).whole, round_trips=POLICY.least_round_trips)
    assert checks.ladder_check(Estimate(0, 0.01), ladder, whole).passed is passed
    assert (
        checks.ladder_check(Estimate(0, 0.01), ladder, replace(whole, round_trips=0)).passed is None
    )


def test_size_mixing_and_round_trip_checks_can_go_either_way():
    assert [checks.size_check(ess, 2000).passed for ess in (1999, 2000)] == [False, True]
    assert [checks.size_check(ess, None).passed for ess in (100, 1e5)] == [False, True]
    whole = replace(statistics_of(chains(0)).whole, rejections=0)
    ess = effective_sizes(whole).min()
    for unlisted, draws_per_chain in ((False, (2, 12)), (True, (12, 40))):
        verdicts = [checks.mixing_check(whole, ess // n, unlisted).passed for n in draws_per_chain]
        assert verdicts == [False, True]
    few, many = (replace(whole, round_trips=n) for n in (10, 10_000))
    assert [checks.round_trip_check(each).passed for each in (few, many)] == [False, True]


@pytest.mark.parametrize(("passed", "converged"), [(True, True), (None, True), (np.False_, False)])
def test_any_failed_check_denies_convergence(passed, converged):
    outcome = Outcome("running", "sampling", 1, (Check("any", passed, ""),), ess=1e6)
    assert outcome.converged is converged


@pytest.mark.parametrize("walkers", [4, 64])
@pytest.mark.parametrize("columns", [1, 30])
def test_drift_p_values_raise_false_alarms_at_their_stated_rate(walkers, columns):
    trials, level = 2000, 0.05
    averages = np.random.default_rng(0).standard_normal((trials, 2, walkers, columns))
    rate = np.mean([drift_p_value(early, late, 10**6) < level for early, late in averages])
    assert rate == pytest.approx(level, abs=4 * np.sqrt(level / trials))


def test_a_shift_of_six_errors_in_one_statistic_of_thirty_is_nearly_always_caught():
    averages = np.random.default_rng(0).standard_normal((200, 2, WALKERS, 30))
    averages[:, 1, :, 7] += 6 * np.sqrt(2 / WALKERS)
    # The noncentral t distribution gives the test a power of 0.93.
    power = np.mean([drift_p_value(*each, 10**6) < 1e-3 for each in averages])
    assert power > 0.93 - 4 * np.sqrt(0.93 * 0.07 / 200)


@pytest.mark.parametrize("memory", [0, 0.95])
def test_a_round_of_settled_chains_is_stationary_and_one_of_settling_chains_is_not(memory):
    rounds = [chains(seed, memory, steps=16, walkers=256) for seed in range(200)]
    # At one false alarm in a thousand, four in two hundred would have a chance of 6e-5.
    assert sum(not round_is_stationary(as_trace(values)) for values in rounds) < 4
    settling = np.exp(-np.arange(16) / 8)[:, None, None] * np.eye(4)[1]
    assert not any(round_is_stationary(as_trace(values - settling)) for values in rounds)


def test_a_mode_that_no_chain_visits_is_weighed_by_its_proposals():
    values, weight = chains(0), 1e-6
    trace = as_trace(values)
    light = trace.proposals.latent[..., 0] > 0
    trace.decisions.log_weight[light] += np.log(weight / (1 - weight))
    batch = statistics_of(values).batch(0, trace, np.zeros(light.shape, dtype=int), None, LINE)
    weights, errors = mode_weights(batch)
    assert weights.sum() == pytest.approx(1)
    assert errors[1] < 0.02 * weight
    assert weights[1] == pytest.approx(weight, abs=4 * errors[1])
