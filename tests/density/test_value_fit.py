"""Maps fitted to values and to gradients, against densities that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import ptmpi
from ptmpi.adapt.densities import prior_rung
from ptmpi.adapt.maps import fit_map
from ptmpi.density.base import WeightedSample
from ptmpi.density.blend import Blend, Kind
from ptmpi.density.marginals import OUTER, SCORES, with_heavy_tails
from ptmpi.density.pursuit import _dense_terms
from ptmpi.density.quadratic import Quadratic
from ptmpi.density.transport_fit import fit_transport
from ptmpi.density.transport_linear import linear_map
from ptmpi.density.transport_values import Fit
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.space import Space
from ptmpi.walkers import Walkers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))


def space_of(points):
    return Space(np.zeros(points.shape[1], dtype=bool))


def sample_of(points, log_density, independence=0.1):
    """The likelihood is what the latent prior leaves of `log_density`."""
    values = log_density(points) - space_of(points).log_prior(points)
    sample = WeightedSample.of(Walkers.plain(points, points, values))
    return replace(sample, independence=np.full(len(points), independence))


def plain_log_density(transport, latent, space):
    """Without the defensive draws."""
    scores, log_jacobian = transport.to_scores(latent, space)
    return stats.norm.logpdf(scores).sum(axis=1) + log_jacobian


def divergence(transport, exact, log_density):
    return np.mean(log_density(exact) - plain_log_density(transport, exact, space_of(exact)))


def before_and_after(seen, exact, log_density):
    space, sample = space_of(seen), sample_of(seen, log_density)
    first = fit_transport(sample, space, np.zeros(space.dim, dtype=bool))
    second = Fit.of(first, sample, 1.0, space).refined(8).transport
    return [divergence(each, exact, log_density) for each in (first, second)]


def turned_normal(dim, rng, least=0.01):
    root = np.geomspace(least, 0.3, dim)[:, None] * stats.ortho_group.rvs(dim, random_state=rng)
    return stats.multivariate_normal(rng.uniform(-1, 1, dim), root.T @ root, seed=rng)


def normal_of(sample, beta=1.0, bounded=False, order=None):
    space = space_of(sample.latent)
    quadratic = Quadratic.fit(sample, beta, space, np.full(space.dim, bounded))
    return quadratic.normal(beta, np.arange(space.dim) if order is None else order, space)


def assert_is_the_normal(transport, law):
    """Within two deviations of each score, as a map proposes with heavier tails than it has."""
    points = law.mean + 0.4 * (law.rvs(100) - law.mean)
    found = plain_log_density(transport, points, space_of(points))
    assert found == pytest.approx(law.logpdf(points), 1e-4)


@seeds
def test_values_show_the_true_width_from_draws_that_are_too_narrow(seed):
    law = turned_normal(10, np.random.default_rng(seed))
    seen = law.mean + 0.6 * (law.rvs(1000) - law.mean)
    before, after = before_and_after(seen, law.rvs(20_000), law.logpdf)
    assert before > 1
    assert after < 0.15


def test_a_run_fits_its_maps_to_values_only_with_the_switch_on(monkeypatch):
    rng = np.random.default_rng(0)
    law, priors = turned_normal(6, rng), {f"x{n}": stats.norm() for n in range(6)}
    problem = Problem(ptmpi.Model(lambda x: 0.0, priors), Settings(seed=1))
    sample = sample_of(law.mean + 0.6 * (law.rvs(1000) - law.mean), law.logpdf)
    rung, exact = replace(prior_rung(problem, sample.latent), beta=1.0), law.rvs(20_000)
    assert (
        divergence(fit_map(problem, rung, Kind.WHOLE_MAP, sample, True, rng), exact, law.logpdf)
        < 0.15
    )
    monkeypatch.setattr(POLICY, "value_fit", False)
    assert (
        divergence(fit_map(problem, rung, Kind.WHOLE_MAP, sample, True, rng), exact, law.logpdf)
        > 0.6
    )


def test_a_new_structure_is_tried_the_less_often_the_more_it_has_lost(monkeypatch):
    rng, tries = np.random.default_rng(0), []
    problem = Problem(
        ptmpi.Model(lambda x: 0.0, dict.fromkeys("ab", stats.norm())), Settings(seed=1)
    )
    sample = sample_of(rng.normal(size=(200, 2)), lambda x: 3 * np.sin(99 * x[:, 0]))
    rung = replace(prior_rung(problem, sample.latent), beta=1.0)
    old = fit_map(problem, rung, Kind.WHOLE_MAP, sample, True, rng)
    monkeypatch.setattr("ptmpi.adapt.maps.fit_transport", lambda *_: tries.append(1) or old)
    whole, tail = Kind.WHOLE_MAP, Kind.TAIL_MAP
    for wins, kind, expected in ((0, whole, 30), (9, whole, 3), (9, tail, 30)):
        blend = Blend.of(rung.mixture).with_map(replace(old, wins=wins), whole, 0.5)
        tries.clear()
        for _ in range(30):
            fit_map(problem, replace(rung, blend=blend), kind, sample, True, rng)
        assert len(tries) == pytest.approx(expected, abs=5)


@seeds
def test_values_reshape_cusped_marginals(seed):
    rng, law = np.random.default_rng(seed), stats.laplace(0, 0.1)
    seen, exact = (law.rvs((n, 10), rng) for n in (1500, 20_000))
    before, after = before_and_after(seen, exact, lambda x: law.logpdf(x).sum(axis=1))
    assert after < min(0.1, before / 2)


def test_many_marginals_are_reshaped_though_the_skew_of_each_is_too_faint_to_show():
    rng, law = np.random.default_rng(0), stats.loggamma(12, scale=0.1)
    seen, exact = (law.rvs((n, 150), rng) for n in (2400, 4000))

    def log_density(x):
        return law.logpdf(x).sum(axis=1)

    space, sample = space_of(seen), sample_of(seen, log_density)
    start = linear_map(sample, space, np.zeros(150, dtype=bool), np.arange(150))
    fitted = Fit.of(start, sample, 1.0, space).refined(4).transport
    assert divergence(start, exact, log_density) > 1
    assert divergence(fitted, exact, log_density) < 0.15


@seeds
def test_pursuit_finds_a_bend_that_is_too_faint_for_the_positions(seed):
    def log_density(x):
        return stats.norm.logpdf([x[:, 0], x[:, 1] - 0.2 * x[:, 0] ** 2]).sum(axis=0)

    x = np.random.default_rng(seed).standard_normal((2, 21_000))
    points = np.column_stack([x[0], x[1] + 0.2 * x[0] ** 2])
    sample = sample_of(points[:1000], log_density, independence=0.03)
    start = linear_map(sample, space_of(points), np.zeros(2, dtype=bool), np.arange(2))
    fitted = Fit.of(start, sample, 1.0, space_of(points)).refined(8).transport
    assert not len(start.parents)
    assert fitted.parents.tolist() == [0]
    assert divergence(fitted, points[1000:], log_density) < 0.02


@pytest.mark.parametrize("is_dense", [False, True])
def test_pursuit_tells_many_faint_correlations_from_wrong_locations(is_dense):
    rng, dim = np.random.default_rng(0), 30
    scores = rng.standard_normal((3000, dim))
    start = linear_map(
        sample_of(scores, lambda x: 0 * x[:, 0]),
        space_of(scores),
        np.zeros(dim, bool),
        np.arange(dim),
    )
    errors = 0.03 * scores.sum(axis=1) ** 2 if is_dense else 0.3 * scores.sum(axis=1)
    seen = scores if is_dense else scores + 0.5
    features, _ = _dense_terms(start, seen, errors - errors.mean(), np.full(3000, errors.var()))
    assert (len(features) > 0) == is_dense


@seeds
def test_values_that_no_map_can_match_leave_the_fit_to_the_positions(seed):
    rng = np.random.default_rng(seed)
    seen, exact = rng.normal(0, 0.1, (1000, 5)), rng.normal(0, 0.1, (20_000, 5))
    sample, space = sample_of(seen, lambda x: rng.normal(0, 10, len(x)), 1.0), space_of(seen)
    start = fit_transport(sample, space, np.zeros(5, dtype=bool))
    fitted = Fit.of(start, sample, 1.0, space).refined(8).transport
    assert divergence(fitted, exact, lambda x: stats.norm.logpdf(x, 0, 0.1).sum(axis=1)) < 0.1


@pytest.mark.parametrize("beta", [1.0, 0.3])
def test_gradients_give_a_normal_exactly_from_a_few_points_anywhere(beta):
    law = turned_normal(20, np.random.default_rng(0))
    seen = np.random.default_rng(1).normal(0.2, 0.1, (40, 20))
    gradient = (seen - np.linalg.solve(law.cov, (seen - law.mean).T).T) / beta
    sample = sample_of(seen, law.logpdf)
    sample = replace(sample, log_likelihood=sample.log_likelihood / beta, gradient=gradient)
    assert_is_the_normal(normal_of(sample, beta), law)


@seeds
def test_values_give_a_normal_exactly_from_few_more_points_than_it_has_coefficients(seed):
    law = turned_normal(10, np.random.default_rng(seed))
    seen = law.mean + 3 * (law.rvs(90) - law.rvs())
    sample, order = sample_of(seen, law.logpdf), np.random.default_rng(seed).permutation(10)
    assert_is_the_normal(normal_of(sample, order=order), law)


def test_exact_values_show_a_width_ten_times_that_of_the_positions():
    law = turned_normal(5, np.random.default_rng(0))
    seen = law.mean + (law.rvs(100) - law.mean) / 10
    assert_is_the_normal(normal_of(sample_of(seen, law.logpdf)), law)


@pytest.mark.parametrize("noise", [0.1, 2.0])
def test_the_error_of_a_quadratic_allows_for_its_coefficients(noise):
    rng = np.random.default_rng(0)
    seen = rng.standard_normal((600, 20))  # for 231 coefficients
    sample = sample_of(seen, lambda x: rng.normal(-np.square(x).sum(axis=1), noise))
    found = Quadratic.fit(sample, 0.01, space_of(seen), np.zeros(20, bool))
    assert found.error == pytest.approx(noise, rel=4 / np.sqrt(2 * 369))


def test_a_direction_in_which_the_values_are_flat_keeps_about_the_width_of_the_positions():
    rng = np.random.default_rng(0)
    seen = np.column_stack([rng.normal(0, 0.1, 500), rng.uniform(-1, 1, 500)])
    sample = sample_of(seen, lambda x: stats.norm.logpdf(x[:, 0], 0, 0.1))
    found = normal_of(sample)
    draws = found.to_latent(rng.normal(size=(4096, 2)), space_of(seen))[0]
    assert draws.std(axis=0) == pytest.approx([0.1, 0.69], rel=0.1)


def test_points_that_all_share_a_value_still_give_a_normal():
    seen = np.column_stack([np.random.default_rng(0).normal(size=50), np.zeros(50)])
    sample = sample_of(seen, lambda x: -(x[:, 0] ** 2) / 2)
    found = normal_of(sample)
    assert np.isfinite(found.log_density(seen, space_of(seen))).all()


def test_a_map_that_has_lost_its_way_is_replaced_by_that_normal(monkeypatch):
    rng = np.random.default_rng(0)
    law, priors = turned_normal(12, rng), {f"x{n}": stats.norm() for n in range(12)}
    problem = Problem(ptmpi.Model(lambda x: 0.0, priors), Settings(seed=1))
    sample, exact = sample_of(law.rvs(400), law.logpdf), law.rvs(20_000)
    few = sample_of(law.rvs(40), law.logpdf, independence=1)
    old = fit_transport(few, problem.space, np.zeros(12, bool))
    rung = replace(prior_rung(problem, sample.latent), beta=1.0)
    rung = replace(rung, blend=Blend.of(rung.mixture).with_map(old, Kind.WHOLE_MAP, 0.5))
    monkeypatch.setattr("ptmpi.adapt.maps.fit_transport", lambda *_: old)
    assert (
        divergence(fit_map(problem, rung, Kind.WHOLE_MAP, sample, False, rng), exact, law.logpdf)
        < 0.05
    )
    monkeypatch.setattr(POLICY, "normal_fit", False)
    assert (
        divergence(fit_map(problem, rung, Kind.WHOLE_MAP, sample, False, rng), exact, law.logpdf)
        > 0.1
    )


def test_gradients_give_a_normal_between_uniform_parameters_in_their_quantiles():
    law = stats.multivariate_normal([0.3, 0.8], [[1e-4, 9e-5], [9e-5, 1e-4]], seed=0)
    seen, space = special.ndtri(law.rvs(20)), Space(np.zeros(2, dtype=bool))
    slopes = -np.linalg.solve(law.cov, (special.ndtr(seen) - law.mean).T).T * stats.norm.pdf(seen)
    sample = replace(
        sample_of(seen, lambda x: law.logpdf(special.ndtr(x)) + space.log_prior(x)), gradient=slopes
    )
    found = normal_of(sample, bounded=True)
    assert plain_log_density(found, seen, space) == pytest.approx(
        law.logpdf(special.ndtr(seen)) + space.log_prior(seen)
    )


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 999))
def test_tails_never_get_lighter_outwards_and_the_rest_stays(seed):
    knots = np.cumsum(np.random.default_rng(seed).exponential(size=(3, len(SCORES))), axis=1)
    heavy = with_heavy_tails(knots)
    np.testing.assert_array_equal(heavy[:, OUTER:-OUTER], knots[:, OUTER:-OUTER])
    for rises in (np.diff(heavy), np.diff(heavy)[:, ::-1]):
        assert (rises[:, :OUTER] > rises[:, OUTER : OUTER + 2].mean(axis=1, keepdims=True)).all()
