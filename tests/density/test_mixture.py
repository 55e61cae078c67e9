import numpy as np
import pytest
from scipy import special, stats

from ptmpi.density.mixture import Mixture, combine, single, stack
from ptmpi.space import CIRCLE, Space

FLAT = Space(np.zeros(3, dtype=bool))


def random_mixture(size, dof, seed):
    rng = np.random.default_rng(seed)
    roots = np.eye(3) + 0.4 * rng.standard_normal((size, 3, 3))
    return Mixture(rng.dirichlet(np.ones(size)), rng.normal(0, 2, (size, 3)), roots, np.array(dof))


@pytest.mark.parametrize("count", [1, 64, 30_001], ids=["one point", "whole tiles", "in pieces"])
@pytest.mark.parametrize("dof", [3.0, 400.0])
def test_density_is_scipys(dof, count):
    mixture = random_mixture(4, dof, seed=0)
    points = np.random.default_rng(1).normal(0, 30, (count, 3))
    terms = [
        np.log(weight) + stats.multivariate_t(mean, root.T @ root, dof).logpdf(points)
        for weight, mean, root in zip(mixture.weights, mixture.means, mixture.roots, strict=True)
    ]
    np.testing.assert_allclose(mixture.log_density(points, FLAT), special.logsumexp(terms, 0))
    assert (mixture.nearest(points, FLAT) == np.argmax(terms, axis=0)).all()


def test_padding_a_stack_changes_no_density():
    parts = [random_mixture(size, dof, seed=size) for size, dof in [(1, 4.0), (5, 9.0), (2, 60.0)]]
    points = np.random.default_rng(0).standard_normal((3, 32, 3))
    alone = np.array([part.log_density(at, FLAT) for part, at in zip(parts, points, strict=True)])
    np.testing.assert_allclose(stack(parts).log_density(points, FLAT), alone)
    some = np.array([0, 2])
    np.testing.assert_allclose(
        stack(parts).of_rungs(some).log_density(points[some], FLAT), alone[some]
    )


def test_placing_undoes_whitening():
    mixture, rng = (
        stack([random_mixture(3, 5.0, seed) for seed in (0, 1)]),
        np.random.default_rng(2),
    )
    whitened, component = rng.standard_normal((2, 32, 3)), rng.integers(3, size=(2, 32))
    latent, inside = mixture.place(whitened, component, FLAT)
    seen = mixture.whiten(latent, FLAT)[np.arange(2)[:, None], component, np.arange(32)]
    np.testing.assert_allclose(seen, whitened)
    assert inside.all()


class TestAngles:
    """Two wide components on a circle, one of them across the point where it wraps."""

    space, count, widths = Space(np.ones(1, dtype=bool)), 64_000, np.array([1.5, 0.4])
    mixture = combine(
        [single(np.array([1.6]), np.array([[1.5]]), 4), single(np.zeros(1), np.array([[0.4]]), 4)]
    )
    edges = np.linspace(-CIRCLE / 2, CIRCLE / 2, 9)

    def masses(self):
        grid = (np.arange(8000)[:, None] + 0.5) / 8000 * CIRCLE - CIRCLE / 2
        density = np.exp(self.mixture.log_density(grid, self.space))
        return density.reshape(8, -1).mean(axis=1) * CIRCLE / 8

    def assert_follows_the_density(self, kept):
        expected = self.count * self.masses()
        assert (np.abs(np.histogram(kept, self.edges)[0] - expected) < 4 * np.sqrt(expected)).all()

    def test_mass_is_that_within_the_cuts(self):
        within = 1 - 2 * stats.t.sf(CIRCLE / 2 / self.widths, 4)
        assert self.masses().sum() == pytest.approx(within.mean(), rel=1e-5)

    def test_proposals_that_are_not_refused_follow_the_density(self):
        rng = np.random.default_rng(0)
        whitened, component = (
            rng.standard_t(4, (1, self.count, 1)),
            rng.integers(2, size=self.count),
        )
        latent, inside = stack([self.mixture]).place(whitened, component[None], self.space)
        self.assert_follows_the_density(latent[inside])

    def test_rank_0s_draws_follow_the_density(self):
        kept = self.mixture.draw(self.count, self.space, np.random.default_rng(1))
        self.assert_follows_the_density(kept)
