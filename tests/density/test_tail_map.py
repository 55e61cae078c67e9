"""The map of a tail in which the other densities are too thin."""

from dataclasses import replace

import numpy as np
import pytest
from exact.fresh_f.biology import heritability
from scipy import stats

import ptmpi
from ptmpi.adapt.densities import fit_cold_rung, prior_rung
from ptmpi.adapt.maps import TAIL, thin_tail
from ptmpi.density.base import WeightedSample
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.settings import Settings
from ptmpi.walkers import Walkers


def sample_of(latent, log_likelihood):
    return WeightedSample.of(Walkers.plain(latent, latent, log_likelihood).reshape(-1, 50))


@pytest.mark.parametrize(("column", "side"), [(0, -1), (2, 1), (None, 1)])
def test_only_a_tail_that_holds_many_thin_points_is_chosen(column, side):
    rng, priors = np.random.default_rng(0), dict.fromkeys("abc", stats.norm())
    problem, latent = (
        Problem(ptmpi.Model(sum, priors), Settings(seed=1)),
        rng.normal(size=(3000, 3)),
    )
    is_thin = rng.random(3000) < 0.03 if column is None else side * latent[:, column] > 1.9
    blend = prior_rung(problem, latent).proposal
    tail = thin_tail(blend, sample_of(latent, 5.0 * is_thin), problem.model)
    if column is None:
        assert tail is None
    else:
        assert len(tail) == pytest.approx(TAIL * 3000, abs=2)
        assert (side * tail.latent[:, column]).min() == pytest.approx(stats.norm.isf(TAIL), abs=0.1)


def test_it_covers_the_neck_of_a_non_centred_model(monkeypatch):
    target, rng = heritability(2, 2, 3, cells=200), np.random.default_rng(0)
    problem = Problem(model := target.model(), Settings(seed=1))
    points = target.draw(16_000, rng)
    exact = sample_of(model.to_latent(points), target.log_likelihood(points))
    seen, unseen = exact[:8000], exact[8000:]

    def underrated_share():
        rung = replace(prior_rung(problem, seen.latent), beta=1.0)
        proposal = fit_cold_rung(problem, rung, seen, None, np.random.default_rng(1), 1).proposal
        excess = unseen.log_posterior(model.space) - proposal.log_density(
            unseen.latent, model.space
        )
        return np.mean(excess - target.log_z > POLICY.underrated)

    with_it = underrated_share()
    monkeypatch.setattr(POLICY, "tail_map", False)
    assert with_it < 0.7 * underrated_share()
