"""Normalised log-likelihoods for Gaussian noise, on one row of residuals or on a batch."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.calls import unit_of
from ptmpi.model.priors import LOG_ROOT_TAU

Kernel = Callable[..., Floats]  # (lags, *hyperparameters) -> covariances


def gaussian_log_likelihood(
    residuals: ArrayLike, errors: ArrayLike, jitter: ArrayLike = 0.0
) -> Any:
    """Independent errors, with `jitter` added in quadrature. (m,) -> float, or (n, m) -> (n,).

    `jitter` is one value, one for each row, or one for each residual. A masked entry leaves its
    residual out, and quantities are converted to one unit.
    """
    unit = _common_unit(errors, residuals, jitter)
    residuals, errors, jitter = (_numbers(each, unit) for each in (residuals, errors, jitter))
    _require_fit(errors, residuals, "errors")
    jitter = _by_row(jitter, residuals)
    kept = _kept(residuals, errors, jitter)
    variance = np.square(np.asarray(errors)) + np.square(np.asarray(jitter))
    return _independent(np.ascontiguousarray(residuals), variance, kept)


class GaussianProcess:
    """Correlated noise at positions `x`, (m,), on top of independent `errors` and a jitter.

    `kernel(lags, *hyperparameters)` maps an array of absolute differences of `x` to covariances.
    """

    def __init__(self, x: ArrayLike, errors: ArrayLike, kernel: Kernel) -> None:
        self._errors = errors
        x, errors = _numbers(x, None), _numbers(errors, _common_unit(errors))
        if x.ndim != 1 or errors.shape not in (x.shape, ()):
            raise InputError("a GaussianProcess needs x and errors of one length")
        self._kernel = kernel
        self._kept = _kept(x, errors)
        self._lags = np.abs(np.subtract.outer(np.asarray(x), np.asarray(x)))
        self._variance = np.broadcast_to(np.square(np.asarray(errors)), x.shape)

    def log_likelihood(
        self, residuals: ArrayLike, *hyperparameters: ArrayLike, jitter: ArrayLike = 0.0
    ) -> Any:
        """(m,) -> float, or (n, m) -> (n,) with each hyperparameter one value or one a row.

        A covariance that is not positive definite gives -inf.
        """
        unit = _common_unit(self._errors, residuals, jitter)
        residuals, jitter = _numbers(residuals, unit), _numbers(jitter, unit)
        _require_fit(self._variance, residuals, "x")
        jitter = _by_row(jitter, residuals)
        kept = _kept(residuals, jitter) & self._kept
        residuals, extra = np.ascontiguousarray(residuals), np.square(np.asarray(jitter))
        if not hyperparameters and extra.shape[-1] == 1 and kept is True:
            eigenvalues, eigenvectors = self._spectrum
            # A product for each row, because BLAS rounds by the shape of a batch.
            rotated = (residuals[..., None, :] @ eigenvectors)[..., 0, :]
            return _independent(rotated, eigenvalues + extra)
        rows = residuals.shape[:-1]
        diagonal = np.broadcast_to(self._variance + extra, residuals.shape)
        settings = [np.broadcast_to(self._setting(value), rows) for value in hyperparameters]
        values = np.empty(rows)
        for row in np.ndindex(rows):
            used = slice(None) if kept is True else np.broadcast_to(kept, residuals.shape)[row]
            lags = self._lags[used][:, used]
            covariance = self._kernel(lags, *(setting[row] for setting in settings))
            covariance = covariance + np.diag(diagonal[row][used])
            values[row] = _correlated(residuals[row][used], covariance)
        return values[()]

    @staticmethod
    def _setting(value: ArrayLike) -> ArrayLike:
        if unit_of(value) is not None:
            raise InputError("hyperparameters must be plain numbers, in the units of x and errors")
        return value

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


def _common_unit(*arguments: Any) -> Any:
    """The unit of the first quantity, without any mere scale such as km/m."""
    unit = next((unit for unit in map(unit_of, arguments) if unit is not None), None)
    if unit is not None:
        with suppress(TypeError, ValueError):
            return unit_of((1 * unit).to(""))
    return unit


def _numbers(values: Any, unit: Any) -> Floats:
    """A plain array, or a masked one if `values` has a mask."""
    mask: Any = np.ma.getmask(values)
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        mask = np.array([np.broadcast_to(np.ma.getmask(each), np.shape(each)) for each in values])
    if unit is not None and unit_of(values) is not None:
        values = values.to(unit)
    plain = np.asarray(values, dtype=float)
    if mask is np.ma.nomask or not mask.any():
        return plain
    masked = np.where(mask, 1.0, plain).view(np.ma.MaskedArray)  # placeholders may be NaN
    masked.mask = mask
    return masked


def _kept(*arrays: Floats) -> Any:
    """Where no array is masked: plain True if that is everywhere."""
    masks = [each.mask for each in arrays if isinstance(each, np.ma.MaskedArray)]
    return ~reduce(np.logical_or, masks) if masks else True


def _by_row(jitter: Floats, residuals: Floats) -> Floats:
    jitter = jitter if jitter.ndim == residuals.ndim else jitter[..., None]
    _require_fit(jitter, residuals, "jitter")
    return jitter


def _require_fit(values: ArrayLike, residuals: Floats, name: str) -> None:
    """Broadcasting a column against a row would give a wrong answer in silence."""
    shape = np.shape(values)
    pairs = zip(shape[::-1], residuals.shape[::-1], strict=False)
    if len(shape) > residuals.ndim or any(own not in (1, other) for own, other in pairs):
        raise InputError(f"{name} of shape {shape} cannot go with residuals of {residuals.shape}")


def _independent(residuals: Floats, variance: Floats, kept: Any = True) -> Any:
    count = residuals.shape[-1]
    if kept is not True:
        residuals, variance = np.where(kept, residuals, 0), np.where(kept, variance, 1)
        count = np.broadcast_to(kept, residuals.shape).sum(axis=-1)
    terms = np.ascontiguousarray(residuals * residuals / variance + np.log(variance))
    return -terms.sum(axis=-1) / 2 - count * LOG_ROOT_TAU


def _correlated(residuals: Floats, covariance: Floats) -> float:
    from scipy import linalg

    if not len(residuals):
        return 0.0
    if np.isnan(covariance).any():
        return np.nan
    try:
        root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return -np.inf
    white = linalg.solve_triangular(root, residuals, lower=True, check_finite=False)
    return float(_independent(white, np.ones(1)) - np.log(np.diag(root)).sum())
