"""The published weights against the slide's integrals, the flux sums, and the multiplier."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from ptmpi.methods.flux import Flux
from ptmpi.methods.multiplier import MOST_BOOST, Controller, multiplier
from ptmpi.methods.published import published_weights

quick = settings(derandomize=True, deadline=None, max_examples=60)
heights = st.lists(st.floats(-5000, 0), min_size=2, max_size=40).map(np.array)


def slide(x, boost, f):
    def arrivals(y):
        y = min(y, 1)  # f is zero above one
        return integrate.quad(f, 0, y)[0] + y * integrate.quad(lambda t: f(t) / t, y, 1)[0]

    return arrivals(x) / arrivals(boost * x)


@pytest.mark.parametrize("boost", [2, 5, 20])
def test_first_and_second_pass_match_quadrature(boost):
    def f(t):
        return 12 * t * (1 - t) ** 2

    x = stats.beta(2, 3).ppf((np.arange(20_000) + 0.5) / 20_000)
    probes, grid = [5, 300, 3000, 12_000, 19_000], np.geomspace(1e-5, 1, 2001)
    first = [slide(each, boost, f) for each in x[probes]]
    np.testing.assert_allclose(published_weights(np.log(x), boost, 1)[0][probes], first, rtol=1e-3)

    reweighted = f(grid) * [slide(each, boost, f) for each in grid]

    def arrivals(y):
        return integrate.trapezoid(reweighted * np.minimum(1, y / grid), grid)

    second = [arrivals(each) / arrivals(boost * each) for each in x[probes]]
    np.testing.assert_allclose(published_weights(np.log(x), boost, 2)[0][probes], second, rtol=1e-3)


@quick
@given(heights, st.floats(1, 1000), st.sampled_from([0, -1e9]))
def test_published_weights_match_the_double_sum_in_any_range(values, boost, offset):
    values = np.round(values) + offset
    gaps = values[:, None] - values
    plain, boosted = (np.exp(np.minimum(gaps + lift, 0)).sum(1) for lift in (0, np.log(boost)))
    np.testing.assert_allclose(published_weights(values, boost, 1)[0], plain / boosted, rtol=1e-8)
    settled, _ = published_weights(values, boost)
    assert (settled >= 1 / boost - 1e-9).all()
    assert (settled <= 1 + 1e-9).all()


@quick
@given(heights, st.integers(0, 99))
def test_flux_weights_keep_the_total_mass(values, seed):
    rng = np.random.default_rng(seed)
    old, new = rng.choice(values, (2, 2000))
    flux = Flux.around(values).with_proposals(old, new, new - old)
    weights = flux.weights()[0][flux.shell(old)]
    assert weights.min() >= 0
    assert weights.mean() == pytest.approx(1)


def test_multiplier_is_the_published_curve_and_follows_its_target():
    rates = np.linspace(0, 1, 11)
    np.testing.assert_allclose(multiplier(rates), 1.6 * np.exp(-12.5 * rates**2))
    assert multiplier(0.194 * 2, target=0.4) == pytest.approx(1, abs=1e-3)


def steered(rate_at, target=0.2):
    controller = Controller()
    for _ in range(60):
        controller = controller.after(rate_at(controller.boost), target)
    assert controller.settled
    return controller.boost


@pytest.mark.parametrize("target", [0.2, 0.4])
def test_controller_reaches_a_rate_that_answers_to_it(target):
    assert 0.05 * steered(lambda boost: 0.05 * boost**0.6, target) ** 0.6 == pytest.approx(
        0.97 * target, rel=0.02
    )


def test_controller_is_bounded_and_backs_off():
    assert steered(lambda boost: 1e-4 * boost) == MOST_BOOST
    assert steered(lambda boost: 0.6) == 1
    assert steered(lambda boost: 0.1) == 1
    assert steered(lambda boost: 0.0) == 1
    assert 4 <= steered(lambda boost: 0.02 * min(boost, 4)) < 13
