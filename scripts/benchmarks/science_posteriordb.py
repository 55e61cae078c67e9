"""The six posteriordb models, vectorised, each a function from its data to a Model."""

import numpy as np
from scipy import stats

from ptmpi.model import Flat, GaussianProcess, Model, gaussian_log_likelihood


def garch11(data):
    y = np.array(data["y"])

    def log_likelihood(rows):
        mu, alpha0, alpha1, beta1 = rows.T
        residuals = y[:, None] - mu
        variance = np.empty_like(residuals)
        variance[0] = data["sigma1"] ** 2
        variance[1:] = alpha0 + alpha1 * residuals[:-1] ** 2
        for t in range(1, len(y)):
            variance[t] += beta1 * variance[t - 1]
        return gaussian_log_likelihood(residuals.T, np.sqrt(variance.T))

    priors = {"mu": Flat(), "alpha0": Flat(low=0), "alpha1": (0, 1), "beta1": (0, 1)}
    return Model(log_likelihood, priors, True, constraints=lambda x: x[:, 2] + x[:, 3] < 1)


def gp_regr(data):
    process = GaussianProcess(data["x"], 0.0, GaussianProcess.squared_exponential)

    def log_likelihood(x):
        rho, alpha, sigma = x
        return process.log_likelihood(data["y"], alpha, rho, jitter=np.sqrt(sigma))

    priors = {
        "rho": stats.gamma(25, scale=1 / 4),
        "alpha": stats.halfnorm(scale=2),
        "sigma": stats.halfnorm(),
    }
    return Model(log_likelihood, priors)


def kidiq(data):
    score, iq = np.array(data["kid_score"]), np.array(data["mom_iq"])
    return Model(
        lambda x: gaussian_log_likelihood(score - x[:, [0]] - x[:, [1]] * iq, x[:, [2]]),
        {"beta[1]": Flat(), "beta[2]": Flat(), "sigma": stats.halfcauchy(scale=2.5)},
        vectorized=True,
    )


def lotka_volterra(data):
    observed = np.log([data["y_init"], *data["y"]])  # a year apart
    step = 0.25

    def log_likelihood(rows):
        growth, predation, death, feeding = rows.T[:4]
        constant, coupling = np.array([growth, -death]), np.array([-predation, feeding])

        def slope(logs):  # in logarithms, so that no population goes negative
            return constant + coupling * np.exp(np.minimum(logs[::-1], 50))

        path = [np.log(rows.T[4:6])]
        for _ in range(round(data["ts"][-1] / step)):
            a = slope(path[-1])
            b = slope(path[-1] + step / 2 * a)
            c = slope(path[-1] + step / 2 * b)
            path.append(path[-1] + step / 6 * (a + 2 * b + 2 * c + slope(path[-1] + step * c)))
        residuals = (observed[..., None] - np.array(path[:: round(1 / step)])).T
        return gaussian_log_likelihood(residuals, rows[:, 6:, None]).sum(axis=1)

    rate, coupling = stats.truncnorm(-2, np.inf, 1, 0.5), stats.truncnorm(-1, np.inf, 0.05, 0.05)
    priors = {f"theta[{i}]": prior for i, prior in enumerate([rate, coupling] * 2, 1)}
    priors |= {f"z_init[{k}]": stats.lognorm(1, scale=10) for k in (1, 2)}
    priors |= {f"sigma[{k}]": stats.lognorm(1, scale=np.exp(-1)) for k in (1, 2)}
    return Model(log_likelihood, priors, vectorized=True)


def low_dim_gauss_mix(data):
    y = np.array(data["y"])

    def log_likelihood(x):
        mu1, mu2, sigma1, sigma2, theta = x
        first = np.log(theta / sigma1) - ((y - mu1) / sigma1) ** 2 / 2
        second = np.log((1 - theta) / sigma2) - ((y - mu2) / sigma2) ** 2 / 2
        return np.logaddexp(first, second).sum() - len(y) * np.log(2 * np.pi) / 2

    priors = {f"mu[{k}]": stats.norm(0, 2) for k in (1, 2)}
    priors |= {f"sigma[{k}]": stats.halfnorm(scale=2) for k in (1, 2)}
    priors["theta"] = stats.beta(5, 5)
    return Model(log_likelihood, priors, constraints=lambda x: x[0] < x[1])


def sblrc(data):
    y, design = np.array(data["y"]), np.array(data["X"])
    priors = {f"beta[{k}]": stats.norm(0, 10) for k in range(1, 6)}
    return Model(
        lambda x: gaussian_log_likelihood(y - np.einsum("nk,mk->nm", x[:, :5], design), x[:, 5:]),
        priors | {"sigma": stats.halfnorm(scale=10)},
        vectorized=True,
    )


MODELS = (garch11, gp_regr, kidiq, lotka_volterra, low_dim_gauss_mix, sblrc)
