"""Hill-valley clustering, on posteriors whose basins are known."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from search_problems import normal, objective_of, seeds

from ptmpi.modes import basins
from ptmpi.modes.basins import highest_in_each_basin
from ptmpi.space import CIRCLE, Space


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.integers(1, 2 * basins.PIECE), st.integers(1, 4))
def test_neighbours_are_the_nearest_earlier_points(seed, size, count):
    latent, space = np.random.default_rng(seed).normal(size=(size, 3)), Space(np.zeros(3, bool))
    nearest = basins._nearest_higher(latent, count, space)
    for row, found in list(enumerate(nearest))[:: 1 + size // 20]:
        earlier = np.argsort(np.linalg.norm(latent[:row] - latent[row], axis=1))
        assert found.tolist() == [*earlier, *[row] * count][:count]


def test_neighbours_may_lie_across_the_cut_of_an_angle():
    latent, circle = CIRCLE * np.array([[-0.49], [0.3], [0.49]]), Space(np.ones(1, bool))
    assert basins._nearest_higher(latent, 1, circle)[2] == 0


@seeds
def test_a_basin_with_few_and_low_points_gets_a_start(seed):
    rng, centres = np.random.default_rng(seed), 2 * np.eye(4)
    objective = objective_of(lambda x: normal(x[:, None], centres, 0.01).max(axis=1))
    counts, spreads = [2000, 1000, 500, 3], [0.01, 0.02, 0.05, 0.1]
    latent = rng.normal(np.repeat(centres, counts, 0), np.repeat(spreads, counts)[:, None])
    values, basin = objective(latent), latent.argmax(axis=1)
    tops = highest_in_each_basin(objective, latent, values, 10, rng)
    highest = sorted((values[basin == each].max() for each in range(4)), reverse=True)
    np.testing.assert_allclose(objective(tops), highest)
