import numpy as np
import pytest
from astropy import units
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ptmpi.errors import InputError
from ptmpi.model import GaussianProcess, gaussian_log_likelihood

RNG = np.random.default_rng(0)
X, ERRORS = RNG.uniform(0, 30, 25), RNG.uniform(0.5, 1, 25)
RESIDUALS, JITTER = RNG.normal(size=(7, 25)), RNG.uniform(0, 2, 7)
LAGS = np.abs(X[:, None] - X)


def exact(kernel, row):
    covariance = kernel + np.diag(ERRORS**2 + JITTER[row] ** 2)
    return stats.multivariate_normal(cov=covariance).logpdf(RESIDUALS[row])


def test_independent_errors():
    batch = gaussian_log_likelihood(RESIDUALS, ERRORS, JITTER)
    np.testing.assert_allclose(batch, [exact(0, row) for row in range(7)])
    assert gaussian_log_likelihood(RESIDUALS[2], ERRORS, JITTER[2]) == batch[2]
    assert gaussian_log_likelihood([1, 2], 2) == pytest.approx(
        stats.norm(0, 2).logpdf([1, 2]).sum()
    )


@pytest.mark.parametrize(
    ("kernel", "shape", "correlation"),
    [
        (GaussianProcess.squared_exponential, (4,), np.exp(-(LAGS**2) / 32)),
        (GaussianProcess.matern32, (3**0.5,), (1 + LAGS) * np.exp(-LAGS)),
        (
            GaussianProcess.quasi_periodic,
            (10, np.pi, 0.5),
            np.exp(-2 * np.sin(LAGS) ** 2 - LAGS**2 / 200),
        ),
    ],
)
def test_free_and_fixed_kernels(kernel, shape, correlation):
    amplitudes = np.arange(1.0, 8)
    free = GaussianProcess(X, ERRORS, kernel)
    found = free.log_likelihood(RESIDUALS, amplitudes, *shape, jitter=JITTER)
    np.testing.assert_allclose(
        found, [exact(a**2 * correlation, i) for i, a in enumerate(amplitudes)]
    )
    assert free.log_likelihood(RESIDUALS[1], 2, *shape, jitter=JITTER[1]) == found[1]

    fixed = GaussianProcess(X, ERRORS, lambda lags: kernel(lags, 2, *shape))
    found = fixed.log_likelihood(RESIDUALS, jitter=JITTER)
    np.testing.assert_allclose(found, [exact(4 * correlation, row) for row in range(7)])
    assert fixed.log_likelihood(RESIDUALS[3:5], jitter=JITTER[3:5]).tolist() == found[3:5].tolist()


def test_an_impossible_covariance_has_zero_likelihood():
    process = GaussianProcess(X, ERRORS, lambda lags, level: np.full_like(lags, level))
    assert process.log_likelihood(RESIDUALS[0], -5.0) == -np.inf


def test_a_column_of_errors_is_not_broadcast_against_a_row():
    with pytest.raises(InputError, match="shape"):
        gaussian_log_likelihood(RESIDUALS[0], ERRORS[:, None])
    with pytest.raises(InputError, match="shape"):
        gaussian_log_likelihood(RESIDUALS[0][:, None], ERRORS)


def helpers(x, errors):
    """Each way to a log-likelihood, as a function of residuals and jitter."""
    free = GaussianProcess(x, errors, GaussianProcess.matern32)
    fixed = GaussianProcess(x, errors, lambda lags: GaussianProcess.matern32(lags, 2, 3))
    return [
        lambda residuals, jitter: gaussian_log_likelihood(residuals, errors, jitter),
        lambda residuals, jitter: free.log_likelihood(residuals, 2, 3, jitter=jitter),
        lambda residuals, jitter: fixed.log_likelihood(residuals, jitter=jitter),
    ]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.booleans(), min_size=25, max_size=25).map(np.array),
    st.sampled_from([np.ma.masked_array, Masked, MaskedColumn]),
    st.sampled_from([-999, 0, np.nan]),
    st.booleans(),
)
def test_masked_entries_are_left_out(mask, kind, placeholder, in_errors):
    def masked(values):
        return kind(np.where(mask, placeholder, values), mask=mask)

    errors, residuals = (
        (masked(ERRORS), RESIDUALS[0]) if in_errors else (ERRORS, masked(RESIDUALS[0]))
    )
    found = [helper(residuals, 0.3) for helper in helpers(X, errors)]
    kept = [h(RESIDUALS[0][~mask], 0.3) for h in helpers(X[~mask], ERRORS[~mask]) if not mask.all()]
    np.testing.assert_allclose(found, kept or 0)


@pytest.mark.parametrize("form", [np.ma.asarray, list])
def test_each_row_keeps_its_own_mask(form):
    residuals = np.ma.masked_greater(RESIDUALS, 1)
    for helper in helpers(X, ERRORS):
        rows = [helper(row, jitter) for row, jitter in zip(residuals, JITTER, strict=True)]
        np.testing.assert_allclose(helper(form(residuals), JITTER), rows)


def test_quantities_are_brought_to_one_unit():
    residuals, jitter = RESIDUALS[0] / 1000 * units.km, 30 * units.cm
    for with_units, plain in zip(helpers(X, ERRORS * units.m), helpers(X, ERRORS), strict=True):
        expected = pytest.approx(plain(RESIDUALS[0], 0.3))
        assert with_units(residuals, jitter) == expected
        assert plain(residuals / units.m, 0.3) == expected
