"""Missed mass, where the proposal knows one normal part of a posterior that has two."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.density.mixture import single
from ptmpi.estimate.coverage import Coverage
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers

LINE, LOG_EVIDENCE, COUNT = Space(np.zeros(1, dtype=bool)), -40.0, 20_000
KNOWN, OTHER = stats.norm(-1, 0.1), stats.norm(1, 0.1)
RUNG = Rung(1.0, single(np.array([-1.0]), np.array([[0.1]]), 1e6), *[None] * 5)


def states_of(weight, share):
    """Of a posterior whose unknown part has this `weight`, with `share` of the states in it."""
    rng = np.random.default_rng(0)
    x = np.where(np.arange(COUNT) < share * COUNT, OTHER.rvs(COUNT, rng), KNOWN.rvs(COUNT, rng))
    density = (1 - weight) * KNOWN.pdf(x) + weight * OTHER.pdf(x)
    values = LOG_EVIDENCE + np.log(density) - stats.norm.logpdf(x)
    return Walkers.plain(x[:, None], x[:, None], values)


def missed(weight, share=0.0):
    """Going by exact draws, each with its due part of the mass."""
    coverage, exact = Coverage.of(RUNG, states_of(weight, share), LINE), states_of(weight, weight)
    excess = coverage.excess(exact.latent, exact.log_likelihood, LINE)
    return coverage.missed(excess, np.full(COUNT, 1 / COUNT / (1 - weight)))


def test_the_known_mass_is_that_of_the_walkers_own_part():
    coverage = Coverage.of(RUNG, states_of(0.3, share=0), LINE)
    assert coverage.log_evidence == pytest.approx(LOG_EVIDENCE + np.log(0.7), abs=1e-4)
    assert coverage.underrated_share == 0
    assert Coverage.of(RUNG, states_of(0.3, share=0.2), LINE).underrated_share == 0.2


@pytest.mark.parametrize("weight", [0, 0.001, 0.3, 0.99])
def test_a_part_without_walkers_is_missed_by_its_weight(weight):
    assert missed(weight) == pytest.approx(weight, abs=1e-4)


@pytest.mark.parametrize("weight", [0.01, 0.1])
def test_a_part_with_its_due_walkers_is_not_missed_though_the_proposal_lacks_it(weight):
    assert missed(weight, share=weight) == 0


@pytest.mark.parametrize(
    ("points", "mass", "is_missed"), [(4, 0.2, False), (4000, 0.2, True), (4, 2, True)]
)
def test_a_few_heavy_points_must_show_much_more_than_the_walkers_hold(points, mass, is_missed):
    coverage = Coverage.of(RUNG, states_of(0.1, share=0.1), LINE)
    assert (coverage.missed(np.full(points, 20.0), np.full(points, mass / points)) > 0) == is_missed


def test_a_few_walkers_do_not_hide_a_heavy_part():
    assert 0.25 < missed(0.3, share=0.01) < 0.3


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(-50, 50), st.floats(0, 1e6))), st.floats(-5, 20))
def test_missed_mass_is_a_share_that_only_underrated_points_raise(points, held):
    coverage = replace(Coverage.of(RUNG, states_of(0, 0)[:8], LINE), held=np.linspace(-5, held, 64))
    excess, masses = np.reshape(points, (-1, 2)).T
    underrated = excess > POLICY.underrated
    share = coverage.missed(excess, masses)
    assert 0 <= share <= coverage.missed(excess, 2 * masses) < 1
    assert share == coverage.missed(np.where(underrated, excess, -np.inf), masses)
    assert underrated.any() or share == 0


@pytest.mark.parametrize(("heavy", "mass"), [(2, 0.0002), (3, 0.3)])
def test_a_weight_counts_for_no_more_than_the_third_largest(heavy, mass):
    coverage, is_heavy = Coverage.of(RUNG, states_of(0, 0), LINE), np.arange(100) < heavy
    share = coverage.missed(20.0 * is_heavy, np.where(is_heavy, 0.1, 0.0001))
    assert share == pytest.approx(mass / (1 + mass))
