import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.adapt.pool import refreshed
from ptmpi.density.base import WeightedSample
from ptmpi.walkers import Walkers, concatenate

quick = settings(derandomize=True, max_examples=50, deadline=None)


def normal_states(*shape, mean=0.0):
    latent = np.random.default_rng(shape).normal(mean, 1, (*shape, 1))
    return Walkers.plain(latent, latent, -(latent[..., 0] ** 2) / 2)


def independent(weights):
    return WeightedSample.of(normal_states(len(weights)), np.array(weights, dtype=float))


def test_each_state_keeps_its_walker():
    states = normal_states(5, 3, 7)
    sample = WeightedSample.of(states)
    for walker in range(7):
        assert (
            sample[sample.walker == walker].latent == states.latent[:, :, walker].reshape(-1, 1)
        ).all()
    assert set(sample.walker[sample.half]).isdisjoint(sample.walker[~sample.half])


def test_the_count_is_kishs_and_chains_count_for_less():
    assert independent([1, 1, 2]).count == pytest.approx(16 / 6)
    assert independent([1, 1, 2]).with_total(1e-30).count == pytest.approx(16 / 6)
    assert WeightedSample.of(normal_states(10, 10)).count < independent(np.ones(100)).count
    assert independent([1, 1, 2]).counts(np.array([[1, 1, 0], [0, 0, 1]])) == pytest.approx([2, 1])


def test_tempering_a_normal_narrows_it():
    sample = independent(np.ones(40_000)).tempered(3)
    assert sample.weights.sum() == pytest.approx(1)
    variance = sample.weights @ sample.latent[:, 0] ** 2
    assert variance == pytest.approx(1 / 4, rel=4 * np.sqrt(2 / sample.count))


@quick
@given(st.integers(1, 3000), st.integers(1, 3000))
def test_thinning_keeps_the_total_and_repeats_no_point(size, most):
    sample = independent(1 + np.arange(size) % 3)
    thinned = sample.thinned(most)
    assert len(np.unique(thinned.latent)) == len(thinned) == min(size, most)
    assert thinned.weights.sum() == pytest.approx(sample.weights.sum())


@pytest.mark.parametrize("stride", [2, 4, 8, 16, 64])
def test_thinning_by_a_divisor_of_the_walkers_still_meets_most_of_them(stride):
    thinned = WeightedSample.of(normal_states(32 * stride, 64)).thinned(32 * 64)
    assert len(set(thinned.walker)) > 32
    assert thinned.half.mean() == pytest.approx(0.5, abs=0.2)


def test_thinning_costs_independent_points_more_than_chains():
    chains, points = WeightedSample.of(normal_states(100, 10)), independent(np.ones(1000))
    assert points.thinned(600).count == pytest.approx(600)
    assert chains.thinned(600).count == pytest.approx(chains.count)


def test_draws_follow_the_weights():
    sample = independent([0, 1, 3])
    draws = sample.draws(400, np.random.default_rng(0))
    assert (draws == sample.latent.T).sum(axis=0).tolist() == [0, 100, 300]


def test_repeats_are_joined_and_no_point_may_dominate():
    sample = independent(np.ones(400))
    distinct = concatenate([sample, sample[:1], sample[np.ones(1000, dtype=int)]]).distinct()
    weights = dict(zip(distinct.latent[:, 0], distinct.weights, strict=True))
    assert len(distinct) == 400
    assert [weights[x] for x in sample.latent[[0, 2], 0]] == [2, 1]
    assert 2 < weights[sample.latent[1, 0]] <= 1401 / np.sqrt(400)


@quick
@given(st.integers(1, 900), st.integers(1, 900), st.floats(0.01, 0.99), st.integers(200, 900))
def test_a_refreshed_pool_is_bounded_and_gives_the_new_round_its_share(old, new, share, most):
    old, new = (WeightedSample.of(normal_states(n, 4, mean=m)) for n, m in ((old, -9), (new, 9)))
    pool = refreshed(old.thinned(most), new, share, most)
    assert len(pool) <= most
    assert pool.weights[pool.latent[:, 0] > 0].sum() == pytest.approx(share)
