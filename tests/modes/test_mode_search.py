"""The search on made-up posteriors, of which the walkers are taken to know one Gaussian part."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from search_problems import (
    DIM,
    HOME,
    WIDTH,
    coverage_of,
    normal,
    objective_of,
    pushed,
    searched,
    seeds,
    target_of,
    weighed,
    with_second_mode,
)

from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import single
from ptmpi.density.transport_fit import fit_transport
from ptmpi.modes.barriers import barrier_depth
from ptmpi.modes.bfgs import Climbs, climb
from ptmpi.modes.candidates import new_peaks
from ptmpi.modes.laplace import laplace
from ptmpi.modes.line_scan import refine, survey
from ptmpi.modes.maxima import has_many_maxima
from ptmpi.modes.profiles import _pinning
from ptmpi.modes.stepwise import conditional_moments, coordinate_ascent, other_values
from ptmpi.policy import POLICY
from ptmpi.space import CIRCLE
from ptmpi.walkers import Walkers


def assert_found(find, mean, width, weight):
    assert find.mixture.size == 1
    assert find.mixture.means[0] == pytest.approx(mean, abs=width)
    # Importance draws weigh it to 6% or better.
    assert find.share == pytest.approx(weight, rel=4 * 0.06)


@seeds
@pytest.mark.parametrize("narrowest", [1e-2, 1e-4])
def test_climbing_reaches_the_maximum_of_a_tilted_ridge(narrowest, seed):
    rng = np.random.default_rng(seed)
    axes = stats.ortho_group.rvs(DIM, random_state=rng) / np.geomspace(narrowest, 0.1, DIM)
    objective = objective_of(lambda x: -np.square((x - 0.7) @ axes).sum(axis=1) / 2)
    climbs = climb(objective, rng.normal(0.7, 0.3, (8, DIM)), np.ones(8, dtype=bool))
    assert climbs.value == pytest.approx(objective(climbs.latent), abs=1e-6)
    assert np.median(climbs.value) > -0.1


def test_climbing_crosses_an_angles_ends():
    top = CIRCLE / 2 - 0.1
    objective = objective_of(
        lambda x: 300 * np.cos(2 * np.pi * (x[:, 0] - top) / CIRCLE), np.zeros(1), periodic=True
    )
    climbs = climb(objective, np.array([[0.3 - CIRCLE / 2]]), np.ones(1, dtype=bool))
    assert climbs.latent[0, 0] == pytest.approx(top, abs=0.01)


def test_climbs_survive_zero_likelihood():
    objective = objective_of(lambda x: np.where(x[:, 0] < 1, normal(x, 0.8, 0.05), -np.inf))
    climbs = climb(objective, np.array([[0.0] * DIM, [2.0] * DIM]), np.ones(2, dtype=bool))
    assert climbs.latent[0] == pytest.approx(0.8, abs=0.02)
    assert climbs.value[1] == -np.inf


def test_only_climbs_bound_for_a_known_mode_stop_early():
    objective, starts = with_second_mode(1.0, 0.05, 0.5), np.array([HOME - 0.6, np.full(DIM, 1.2)])
    assert climb(objective, starts, np.zeros(2, dtype=bool)).known.tolist() == [True, False]
    depths = barrier_depth(objective, starts, objective(starts))
    assert depths[0] <= 0 < depths[1]


def test_a_path_along_the_fitted_curve_shows_that_a_ridges_end_is_no_other_mode(monkeypatch):
    def log_posterior(x):
        return normal(x[:, :1], 0, 0.3) + normal(x[:, 1:] - 3 * x[:, :1] ** 2, 0, 0.01)

    rng, objective = np.random.default_rng(0), objective_of(log_posterior, np.zeros(2), 0.05)
    seen = rng.normal(0, [0.3, 0.01], (2000, 2))
    seen[:, 1] += 3 * seen[:, 0] ** 2
    sample = WeightedSample.of(Walkers.plain(seen, seen, objective.log_likelihood(seen)))
    curve = fit_transport(sample, objective.space, np.zeros(2, bool))
    objective, ends = replace(objective, maps=(curve,)), np.array([[-1.0, 3.03], [1.0, 2.97]])
    assert (barrier_depth(objective, ends, objective(ends)) <= 0).all()
    monkeypatch.setattr(POLICY, "curved_paths", False)
    assert (barrier_depth(objective, ends, objective(ends)) > 0).all()


def test_a_maximum_gets_its_covariance_and_its_mass():
    rng, maximum = np.random.default_rng(0), np.ones(DIM)
    root = 1e-3 * (np.eye(DIM) + 0.3 * rng.standard_normal((DIM, DIM)))
    density = stats.multivariate_normal(maximum, root.T @ root)
    objective = objective_of(lambda x: 3 + np.atleast_1d(density.logpdf(x)))
    peak = laplace(objective, maximum, 3 + density.logpdf(maximum), WIDTH * np.eye(DIM))
    ratios = np.linalg.svd(peak.roots[0] @ np.linalg.inv(root), compute_uv=False)
    assert ratios == pytest.approx(1, abs=0.05)
    assert special.logit(weighed(objective, peak, rng).share) == pytest.approx(3, abs=4 * 0.06)


def test_axes_that_are_thinner_than_rounding_give_a_maximum_no_mass_that_it_lacks():
    width, top = 1e-6, np.ones(DIM)
    objective = objective_of(lambda x: np.log(1e-3) + normal(x, top, width))
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((DIM, DIM)))[0]
    axes = np.array([1, 1, 1, 1e-16])[:, None] * width * turn
    peak = laplace(objective, top, objective(top[None])[0], axes, passes=0)
    find = weighed(objective, peak, rng)
    assert find is None or find.share < 2e-3


@seeds
def test_scan_resolves_a_rugged_axis_and_spends_little_on_a_smooth_one(seed):
    peaks, best = 300, 210.5 / 300

    def log_likelihood(x):
        quantile = special.ndtr(x[:, 0])
        ripple = -5 * np.cos(2 * np.pi * peaks * quantile)
        return ripple + 20 * np.exp(-(((quantile - best) * peaks) ** 2)) - 50 * x[:, 1] ** 2

    objective = objective_of(lambda x: log_likelihood(x) + normal(x, 0, 1), np.zeros(2))
    rng = np.random.default_rng(seed)
    rugged, smooth = survey(objective, np.zeros(2), rng)
    assert rugged.rugged
    refine(objective, [rugged, smooth], rng)
    assert 2 * peaks < len(rugged.values) < 40 * peaks
    assert special.ndtr(rugged.other_peaks(objective)[0, 0]) == pytest.approx(best, abs=0.5 / peaks)
    assert not smooth.rugged
    assert len(smooth.values) <= 64
    assert not len(smooth.other_peaks(objective))


def test_scan_of_pure_noise_ends():
    rng = np.random.default_rng(0)
    objective = objective_of(lambda x: normal(x, 0, 1) + rng.standard_normal(len(x)), np.zeros(1))
    refine(objective, lines := survey(objective, np.zeros(1), rng), rng)
    assert 1000 < len(lines[0].values) < 200_000


@seeds
def test_nothing_is_found_where_nothing_is_missing(seed):
    objective, rng = objective_of(lambda x: normal(x, HOME, WIDTH)), np.random.default_rng(seed)
    assert searched(objective, seed) == (None, False)
    find = pushed(objective, rng.normal(HOME, WIDTH, (256, DIM)), rng)
    assert find is None or find.missed < POLICY.notable_mass


@seeds
def test_a_planted_narrow_mode_is_found_and_weighed(seed):
    mean = np.array([0.8, -0.9, 0.7, 0.5])
    assert_found(searched(with_second_mode(mean, 0.03, 0.4), seed)[0], mean, 0.03, 0.4)


@seeds
def test_a_spike_on_a_known_mode_is_found(seed):
    assert_found(searched(with_second_mode(HOME, 0.004, 0.5), seed)[0], HOME, 0.004, 0.5)


def test_a_guess_leads_to_a_mode_that_chance_would_not():
    objective = with_second_mode(1.5, 1e-4, 0.3)
    assert_found(searched(objective, 0, guesses=np.full(DIM, 1.5005))[0], 1.5, 1e-4, 0.3)


def test_a_mode_that_many_climbs_reach_is_no_sign_of_ruggedness_but_many_modes_are():
    centres = np.random.default_rng(0).uniform(0.3, 1.8, (12, DIM))

    def is_rugged(guesses):
        def log_posterior(x):
            others = normal(x[:, None], guesses, 0.02)
            return np.logaddexp(normal(x, HOME, WIDTH), special.logsumexp(others, axis=1))

        return searched(objective_of(log_posterior), 0, guesses + 0.01)[1]

    assert not is_rugged(centres[[0] * 12])
    assert is_rugged(centres)


@pytest.mark.parametrize("ripple", [0, 3])
def test_climbs_that_stall_along_a_curved_ridge_are_many_maxima_only_if_it_dips(ripple):
    def log_posterior(x):
        return normal(x[:, 1:], x[:, :1] ** 2, 0.01) + ripple * np.cos(20 * np.pi * x[:, 0])

    objective, along = objective_of(log_posterior, np.array([-3.0, 0])), np.arange(12) / 10
    latent = np.column_stack([along, along**2])
    climbs = Climbs(latent, objective(latent), np.zeros((12, 2, 2)), np.zeros(12, dtype=bool))
    assert has_many_maxima(objective, climbs, 8) == bool(ripple)


def test_a_maximum_at_a_cliff_where_climbs_lose_their_axes_is_measured_in_new_ones(monkeypatch):
    dim, home = 12, np.full(12, -0.5)

    def log_posterior(x):
        beyond = normal(x[:, 1:], 1 + 0.3 * (x[:, :1] - 1), 0.02) + 10 * (x[:, 0] - 1)
        return np.logaddexp(normal(x, home, WIDTH), np.where(x[:, 0] < 1, beyond, -1e3))

    def finds():
        objective, count = objective_of(log_posterior, home), 0
        for rng in map(np.random.default_rng, range(20)):
            climbs = climb(objective, rng.normal(0.8, 0.05, (1, dim)), np.ones(1, dtype=bool))
            count += bool(new_peaks(objective, coverage_of(objective), climbs, rng))
        return count

    assert finds() == 20
    monkeypatch.setattr("ptmpi.modes.candidates.SECOND_TRIES", 0)
    assert finds() < 20


@pytest.mark.parametrize(("dim", "measured"), [(5, 21), (40, 4)])
def test_costly_maxima_with_no_mass_are_passed_over_for_a_heavy_one(dim, measured, monkeypatch):
    def log_posterior(x):
        return np.logaddexp(normal(x, -0.5, WIDTH), normal(x, 0.5, WIDTH))

    def laplace(objective, top, value, axes):
        tops.append(top)
        return single(top, axes, 30)

    # Twenty climbs claim to stand just higher than the last, where in truth there is nothing.
    objective, tops = objective_of(log_posterior, np.full(dim, -0.5)), []
    latent = np.append(np.linspace(-1.5, -3.5, 20), 0.5)[:, None] * np.ones(dim)
    values = log_posterior(latent[-1]) + np.linspace(2, 0, 21)
    roots = np.append(np.full(20, WIDTH / 1.5), WIDTH)[:, None, None] * np.eye(dim)
    climbs = Climbs(latent, values, roots, np.zeros(21, dtype=bool))
    monkeypatch.setattr("ptmpi.modes.candidates.laplace", laplace)
    monkeypatch.setattr("ptmpi.modes.candidates.SECOND_TRIES", 0)
    (peak,) = new_peaks(objective, coverage_of(objective), climbs, np.random.default_rng(0))
    assert peak.log_mass == pytest.approx(0, abs=0.3)
    assert len(tops) == measured


@seeds
def test_the_points_of_a_profile_show_the_mass_in_a_neck(seed, monkeypatch):
    """The known part is the mouth of a funnel, with a fifth of the mass."""

    def log_posterior(x):
        return normal(x[:, :1], -0.5, 1) + normal(x[:, 1:], 0, 0.05 * np.exp(1.5 * x[:, :1]))

    widths = np.array([0.2, 0.15, 0.15, 0.15])
    objective = objective_of(log_posterior, np.array([0.7, 0, 0, 0]), widths, mass=0.2)

    def components():
        find = searched(objective, seed)[0]
        return find.mixture.size if find else 0

    assert components() >= 3
    monkeypatch.setattr(POLICY, "profile_ridges", False)
    assert components() <= 1


@seeds
def test_only_a_parameter_that_pins_another_is_held_and_on_the_side_where_it_does(seed):
    def log_posterior(x):
        width = WIDTH * np.exp(4 * (x[:, 3:] - HOME[3]))
        return normal(x[:, :1], HOME[0], width) + normal(x[:, 1:], HOME[1], WIDTH) - x[:, 1] ** 4

    rng = np.random.default_rng(seed)
    starts = _pinning(objective_of(log_posterior), HOME, np.array([1, 2, 3]), rng)
    assert (starts != HOME).tolist() == [[False, False, False, True]]
    assert starts[0, 3] < HOME[3]


def test_a_mode_of_no_weight_is_passed_over():
    assert searched(with_second_mode(0.7, 0.1, 1e-8), 0, guesses=np.full(DIM, 0.7))[0] is None


@seeds
def test_one_outward_push_finds_most_of_a_ridge_beyond_the_mixture(seed):
    def log_posterior(x):
        return normal(x[:, :1], 0, 0.6) + normal(x[:, 1:], 0.3 * x[:, :1] ** 2, 0.01)

    rng = np.random.default_rng(seed)
    objective = objective_of(log_posterior, np.zeros(2), np.array([0.08, 0.01]), mass=0.13)
    along = rng.uniform(-0.15, 0.15, 256)
    cold = np.column_stack([along, rng.normal(0.3 * along**2, 0.01)])
    along = rng.normal(0, 0.6, 20_000)
    exact = np.column_stack([along, rng.normal(0.3 * along**2, 0.01)])
    coverage = coverage_of(objective)
    excess = coverage.excess(exact, objective.log_likelihood(exact), objective.space)
    unknown = (excess > coverage.threshold).mean() / 0.13
    find = pushed(objective, cold, rng)
    # A push that finds mass is repeated, so one need not reach the very ends.
    assert 0.5 < find.share / (1 - find.share) / unknown < 1 + 4 * 0.06
    assert find.missed > 0.5


SIGNS = np.array([1, -1, -1, 1, 1, -1, 1, 1, -1, 1, -1, -1])


def switches():
    """One smooth parameter and twelve switches, each of which costs 5 nats if it is wrong."""

    def log_likelihood(x):
        return -50 * x[:, 0] ** 2 - 5.0 * (np.sign(x[:, 1:]) != SIGNS).sum(axis=1)

    objective = objective_of(lambda x: log_likelihood(x) + normal(x, 0, 1), np.zeros(13))
    objective, rng = replace(objective, log_likelihood=log_likelihood), np.random.default_rng(0)
    return objective.with_steps_at(
        target_of(objective)(rng.normal(size=(32, 13))), np.zeros(13, bool)
    )


def test_parameters_without_a_slope_are_told_from_smooth_ones():
    assert switches().smooth.tolist() == [0]


@seeds
def test_coordinate_ascent_sets_every_switch_and_leaves_the_rest(seed):
    rng = np.random.default_rng(seed)
    starts = rng.normal(size=(20, 13))
    reached = coordinate_ascent(switches(), starts, rng)
    assert (np.sign(reached[:, 1:]) == SIGNS).all()
    assert (reached[:, 0] == starts[:, 0]).all()


@seeds
def test_coordinate_ascent_never_descends_where_switches_interact(seed):
    rng = np.random.default_rng(seed)
    couplings, starts = rng.normal(size=(12, 12)), rng.normal(size=(50, 13))

    def log_likelihood(x):
        return np.einsum("ni,ij,nj->n", np.sign(x[:, 1:]), couplings, np.sign(x[:, 1:]))

    objective = replace(switches(), log_likelihood=log_likelihood)
    reached = coordinate_ascent(objective, starts, rng)
    assert (log_likelihood(reached) >= log_likelihood(starts)).all()
    flips = reached[:, None] * (1 - 2 * np.eye(13))
    at_a_maximum = objective.at(flips).max(axis=1) <= log_likelihood(reached) + objective.ripple
    assert at_a_maximum.mean() > 0.9


def test_a_switch_gets_the_moments_of_its_half_of_the_prior():
    means, widths = conditional_moments(switches(), np.append(0, 0.8 * SIGNS))
    # The grid's spacing is 0.3 at the step, which limits the accuracy to about half of that.
    assert means == pytest.approx(SIGNS * stats.halfnorm.mean(), abs=0.15)
    assert widths == pytest.approx(stats.halfnorm.std(), abs=0.15)


def others_of_an_index(most, stepwise):
    """The last two parameters are indices with 5 and 2 values, which stand at 1 and 0."""

    def indices(x):
        return np.floor(special.ndtr(x[:, 1:]) * [5, 2])

    def log_likelihood(x):
        return -30 * np.abs(indices(x) - [1, 0]).sum(axis=1) - x[:, 0] ** 2

    base = np.array([[0.3, -0.45, -0.7]])
    objective = objective_of(None, base[0])
    objective = replace(objective, log_likelihood=log_likelihood, stepwise=np.array(stepwise, int))
    lines = survey(objective, base[0], np.random.default_rng(0))
    found = other_values(objective, lines, most)
    assert (found[:, 0] == 0.3).all()
    return indices(found).tolist()


def test_every_other_value_of_an_index_is_a_start_however_low_and_near_ones_come_first():
    found = others_of_an_index(20, [1, 2])
    assert sorted(found) == [[0, 0], [1, 1], [2, 0], [3, 0], [4, 0]]
    assert others_of_an_index(2, [1, 2]) == [[2, 0], [1, 1]]


@pytest.mark.parametrize("stepwise", [[], [0, 1, 2]])
def test_other_values_need_an_index_and_something_to_refit(stepwise):
    assert others_of_an_index(20, stepwise) == []


def test_a_climb_gives_up_sooner_if_a_far_higher_mode_is_known_elsewhere():
    def log_posterior(x):  # Rosenbrock's valley, which takes many steps
        return -(1e3 * np.square(x[:, 1:] - x[:, :1] ** 2) + np.square(1 - x[:, :1])).sum(axis=1)

    def height(to_beat):
        objective = objective_of(log_posterior, np.full(4, 3.0))
        objective = replace(objective, level=-1e9, to_beat=to_beat)
        return climb(objective, np.array([[-1.0, 1, 1, 1]]), np.zeros(1, bool)).value[0]

    assert height(1e3) < height(-np.inf) - 1


def test_a_crowd_of_peaks_in_a_small_part_of_the_prior_makes_a_posterior_rugged():
    def log_posterior(x):
        quantile = special.ndtr(x[:, 0])
        crowd = 10 * np.sin(9000 * quantile) * (np.abs(quantile - 0.5) < 0.04)
        return 3 * np.sin(6 * np.pi * quantile + 1) + crowd + normal(x, HOME, [1, 0.1, 0.1, 0.1])

    objective = objective_of(log_posterior, mass=1e6)
    assert sum(searched(objective, seed)[1] for seed in range(4)) >= 3
