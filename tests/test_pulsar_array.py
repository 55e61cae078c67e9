import numpy as np
import pulsar_array as mock
import pytest
from scipy import stats


def test_the_likelihood_is_that_of_the_whole_covariance():
    columns = mock.simulate(np.random.default_rng(0), mock.COMMON_OF_THREE)
    basis, residuals = columns[:, :-1], columns[:, -1]
    variances = mock.power_law(-14.0, 3.0) + mock.power_law(-14.5, 13 / 3)
    covariance = np.eye(len(basis)) + basis * variances @ basis.T
    exact = stats.multivariate_normal(cov=covariance).logpdf(residuals)
    constant = len(basis) * np.log(2 * np.pi) / 2
    assert mock.log_likelihoods(columns.T @ columns, variances) == pytest.approx(exact + constant)


@pytest.mark.parametrize(("kind", "index"), [("noise", 0), ("common", 1)])
def test_the_grid_integrates_the_model(kind, index):
    """On a grid of one point, the evidence is the likelihood at the middle of the priors."""
    model = mock.model("2", kind)
    middle = model.evaluate(np.zeros((1, model.dim)), nan_is_zero=False).log_likelihood
    assert mock.exact_log_evidences(mock.mock_array(2), (1, 1, 1))[index] == pytest.approx(
        middle[0]
    )
