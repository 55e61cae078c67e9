"""Normalised log-likelihoods for Gaussian noise, on one row of residuals or on a batch."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.priors import LOG_ROOT_TAU

Kernel = Callable[..., Floats]  # (lags, *hyperparameters) -> covariances


def gaussian_log_likelihood(
    residuals: ArrayLike, errors: ArrayLike, jitter: ArrayLike = 0.0
) -> Any:
    """Independent errors, with `jitter` added in quadrature. (m,) -> float, or (n, m) -> (n,).

    `jitter` is one value, one for each row, or one for each residual.
    """
    residuals = np.ascontiguousarray(residuals, dtype=float)
    _require_fit(errors, residuals, "errors")
    variance = np.square(errors) + np.square(_by_row(jitter, residuals))
    return _independent(residuals, variance)


class GaussianProcess:
    """Correlated noise at positions `x`, (m,), on top of independent `errors` and a jitter.

    `kernel(lags, *hyperparameters)` maps an array of absolute differences of `x` to covariances.
    """

    def __init__(self, x: ArrayLike, errors: ArrayLike, kernel: Kernel) -> None:
        x = np.asarray(x, dtype=float)
        if x.ndim != 1 or np.shape(errors) not in (x.shape, ()):
            raise InputError("a GaussianProcess needs x and errors of one length")
        self._kernel = kernel
        self._lags = np.abs(x[:, None] - x)
        self._variance = np.broadcast_to(np.square(errors), x.shape)

    def log_likelihood(
        self, residuals: ArrayLike, *hyperparameters: ArrayLike, jitter: ArrayLike = 0.0
    ) -> Any:
        """(m,) -> float, or (n, m) -> (n,) with each hyperparameter one value or one a row.

        A covariance that is not positive definite gives -inf.
        """
        residuals = np.ascontiguousarray(residuals, dtype=float)
        _require_fit(self._variance, residuals, "x")
        extra = np.square(_by_row(jitter, residuals))
        if not hyperparameters and extra.shape[-1] == 1:
            eigenvalues, eigenvectors = self._spectrum
            # A product for each row, because BLAS rounds by the shape of a batch.
            rotated = (residuals[..., None, :] @ eigenvectors)[..., 0, :]
            return _independent(rotated, eigenvalues + extra)
        rows = residuals.shape[:-1]
        diagonal = np.broadcast_to(self._variance + extra, residuals.shape)
        settings = [np.broadcast_to(value, rows) for value in hyperparameters]
        values = np.empty(rows)
        for row in np.ndindex(rows):
            covariance = self._kernel(self._lags, *(setting[row] for setting in settings))
            values[row] = _correlated(residuals[row], covariance + np.diag(diagonal[row]))
        return values[()]

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """A shared jitter only shifts the eigenvalues, so a fixed kernel is decomposed once."""
        values, vectors = np.linalg.eigh(self._kernel(self._lags) + np.diag(self._variance))
        if values[0] < -1e-10 * values[-1]:
            raise InputError("the kernel's covariance is not positive definite")
        return np.maximum(values, 0), vectors

    @staticmethod
    def squared_exponential(lags: Floats, amplitude: float, length: float) -> Floats:
        return np.asarray(amplitude**2 * np.exp(-((lags / length) ** 2) / 2))

    @staticmethod
    def matern32(lags: Floats, amplitude: float, length: float) -> Floats:
        scaled: Floats = np.sqrt(3) * lags / length
        return np.asarray(amplitude**2 * (1 + scaled) * np.exp(-scaled))

    @staticmethod
    def quasi_periodic(
        lags: Floats, amplitude: float, decay: float, period: float, smoothness: float
    ) -> Floats:
        exponent: Floats = (np.sin(np.pi * lags / period) / smoothness) ** 2 + (lags / decay) ** 2
        return np.asarray(amplitude**2 * np.exp(-exponent / 2))


def _by_row(jitter: ArrayLike, residuals: Floats) -> Floats:
    jitter = np.asarray(jitter, dtype=float)
    jitter = jitter if jitter.ndim == residuals.ndim else jitter[..., None]
    _require_fit(jitter, residuals, "jitter")
    return jitter


def _require_fit(values: ArrayLike, residuals: Floats, name: str) -> None:
    """Broadcasting a column against a row would give a wrong answer in silence."""
    shape = np.shape(values)
    pairs = zip(shape[::-1], residuals.shape[::-1], strict=False)
    if len(shape) > residuals.ndim or any(own not in (1, other) for own, other in pairs):
        raise InputError(f"{name} of shape {shape} cannot go with residuals of {residuals.shape}")


def _independent(residuals: Floats, variance: Floats) -> Any:
    terms = np.ascontiguousarray(residuals * residuals / variance + np.log(variance))
    return -terms.sum(axis=-1) / 2 - residuals.shape[-1] * LOG_ROOT_TAU


def _correlated(residuals: Floats, covariance: Floats) -> float:
    from scipy import linalg

    if np.isnan(covariance).any():
        return np.nan
    try:
        root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return -np.inf
    white = linalg.solve_triangular(root, residuals, lower=True, check_finite=False)
    return float(_independent(white, np.ones(1)) - np.log(np.diag(root)).sum())
