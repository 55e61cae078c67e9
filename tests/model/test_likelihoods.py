import numpy as np
import pytest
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
