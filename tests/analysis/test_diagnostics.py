import numpy as np
import pytest
from scipy.signal import lfilter
from synthetic_records import angle, normal_points, result_of

from ptmpi.analysis import diagnostics
from ptmpi.report.optional import require


def autoregressive(memory, walkers=8, length=1000):
    """Stationary chains of unit variance, whose autocorrelation at a lag is memory ** lag."""
    noise = normal_points(1, walkers, length + 500)[..., 0] * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise)[:, 500:]


CASES = {
    "independent": autoregressive(0),
    "sticky": autoregressive(0.95),
    "very sticky": autoregressive(0.995),
    "alternating": autoregressive(-0.7),
    "many short": autoregressive(0.6, 64, 31),
    "shortest": autoregressive(0.3, 64, 4),
    "odd length": autoregressive(0.5, 3, 101),
    "ties": np.round(autoregressive(0.5), 1),
    "heavy tails": np.exp(5 * autoregressive(0.5)),
    "one stuck apart": autoregressive(0.5) + 5 * (np.arange(8) == 0)[:, None],
    "one narrow": autoregressive(0.5) / (1 + 9 * (np.arange(8) == 0))[:, None],
    "drifting": autoregressive(0.5) + np.linspace(0, 3, 1000),
}


@pytest.mark.parametrize("case", CASES)
def test_agreement_with_arviz(case):
    arviz, x = require("arviz"), CASES[case]
    result = result_of(x[..., None])
    ours, data = result.diagnostics(), result.to_arviz()
    for figures, theirs in (
        (ours.r_hat, arviz.rhat(data, method="rank")),
        (ours.gelman_rubin, arviz.rhat(data, method="identity")),
        (ours.ess_bulk, arviz.ess(data, method="bulk")),
        (ours.ess_tail, arviz.ess(data, method="tail", prob=(0.05, 0.95))),
    ):
        assert figures["x0"] == pytest.approx(float(theirs["x0"]), rel=1e-9)


def test_sizes_of_chains_with_a_known_autocorrelation():
    x = autoregressive(0.82, 16, 10_000)
    assert diagnostics.effective_length(x) == x.size / 4  # 0.82 ** 3 = 0.55, 0.82 ** 4 = 0.45
    assert diagnostics.effective_size(x) == pytest.approx(x.size * 0.18 / 1.82, rel=0.1)


def test_chains_that_never_meet_count_once_each():
    x = autoregressive(0) + 100 * np.arange(8)[:, None]
    assert diagnostics.effective_length(x) == 8
    assert diagnostics.gelman_rubin(x) > 100


def test_split_r_hat_of_healthy_short_chains_is_one_plus_walkers_over_ess():
    r_hat, bulk, _ = diagnostics.rank_statistics(autoregressive(0.9, 64, 600))
    assert r_hat - 1 == pytest.approx(64 / bulk, rel=0.3)


def test_burn_in_ends_where_a_chain_first_reaches_its_median_likelihood():
    log_likelihood = np.array([[-90, -40, -9, -1, -3, -2, -1.5], [-1, -2, -1, -2, -1, -2, -1]])
    result = result_of(normal_points(1, 2, 7), log_likelihood=log_likelihood)
    assert result.diagnostics().burn_in.tolist() == [3, 0]


def test_an_angle_across_its_seam_is_judged_as_on_a_line():
    x = 0.1 * autoregressive(0.8)[..., None]
    line, circle = result_of(x), result_of(x % (2 * np.pi), [angle("x0")])
    assert circle.diagnostics().ess_bulk == pytest.approx(line.diagnostics().ess_bulk)


@pytest.mark.parametrize("x", [np.ones((4, 50)), np.arange(4.0)[:, None]])
def test_frozen_or_tiny_chains_give_no_figure(x):
    found = result_of(x[..., None], rounds=1).diagnostics()
    figures = (found.r_hat, found.gelman_rubin, found.ess_bulk, found.effective_length)
    assert all(np.isnan(each["x0"]) for each in figures)


def test_the_sampler_s_own_rates_are_passed_on():
    found = result_of(normal_points()).diagnostics()
    assert (found.swap_rates, found.round_trips) == ((0.5, 0.6, 0.55), 12)
    assert found.acceptance == {"mixture": 0.7, "dream": 0.2}
