"""A quadratic fitted to the log-likelihood, which gives a normal at any beta.

It is exact for a linear model with normal noise: from the values at a few more points than it has
coefficients, or from the gradients at a few more points than it has parameters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.transport import Frame, TransportMap
from ptmpi.density.transport_linear import covariance, normal_map
from ptmpi.space import Space

ROUGH, EXACT = 1e-3, 1e-6  # tolerances of LSQR. An exact fit must hold at a far higher beta
MOST_ITERATIONS = 100
AT_LEAST_ERROR = 2  # SciPy's code for that end of LSQR
# Curvatures, as shares of the positions' precision: that of a direction in which the values are
# flat, and the least that counts as any.
FLAT_CURVATURE, LEAST_CURVATURE = 0.7, 1e-3


def _rises(whitened: Floats, gradient: Floats, precision: Floats) -> Floats:
    return np.asarray(np.einsum("ni,ni->n", gradient - whitened @ precision / 2, whitened))


def _from_values(whitened: Floats, values: Floats, roots: Floats) -> tuple[Floats, Floats]:
    """By LSQR (Paige and Saunders 1982), since a design matrix would grow as dim^4."""
    dim = whitened.shape[1]

    # Less their means, the terms are Hermite polynomials, and so are nearly orthogonal.
    def predicted(terms: Floats) -> Floats:
        gradient, precision = terms[:dim], terms[dim:-1].reshape(dim, dim)
        level = terms[-1] + np.trace(precision) / 2
        return np.asarray(roots * (level + _rises(whitened, gradient, precision)))

    def transposed(errors: Floats) -> Floats:
        pulls = roots * errors
        bend = (pulls.sum() * np.eye(dim) - (whitened.T * pulls) @ whitened) / 2
        return np.concatenate([pulls @ whitened, bend.ravel(), [pulls.sum()]])

    design = LinearOperator((len(values), dim + dim**2 + 1), predicted, transposed, dtype=float)
    wanted = roots * (values - np.average(values, weights=roots**2))
    terms, ending, *_ = lsqr(design, wanted, atol=ROUGH, btol=ROUGH, iter_lim=MOST_ITERATIONS)
    if ending != AT_LEAST_ERROR:  # so the error may yet fall to zero
        terms = lsqr(design, wanted, atol=EXACT, btol=EXACT, iter_lim=MOST_ITERATIONS, x0=terms)[0]
    return terms[:dim], terms[dim:-1].reshape(dim, dim)


def _from_slopes(whitened: Floats, slopes: Floats, roots: Floats) -> tuple[Floats, Floats]:
    design = np.column_stack([-whitened, np.ones(len(whitened))])
    terms = np.linalg.lstsq(design * roots[:, None], slopes * roots[:, None])[0]
    return terms[-1], (terms[:-1] + terms[:-1].T) / 2


@dataclass(frozen=True)
class Quadratic:
    """In whitened values w, such that the frame's coordinates are `centre + w @ root`."""

    frame: Frame
    in_quantiles: Bools  # (dim,)
    centre: Floats  # (dim,)
    root: Floats  # (dim, dim)
    gradient: Floats  # (dim,), at the centre
    precision: Floats  # (dim, dim)
    error: float  # the root-mean-square error of the log-likelihood, allowing for overfitting

    @staticmethod
    def fit(sample: WeightedSample, beta: float, space: Space, bounded: Bools) -> Quadratic:
        """To a sample of the posterior at `beta`, with `bounded` parameters in their quantiles."""
        sample, frame, dim = sample.with_total(1), Frame.of(sample, space), space.dim
        offsets, values = space.wrap(sample.latent - frame.centre), sample.log_likelihood
        in_quantiles = bounded & frame.has_quantiles
        points = frame.coordinates(offsets, in_quantiles)
        variances, axes = np.linalg.eigh(covariance(points, sample.weights))
        widths, centre = (
            np.sqrt(np.maximum(variances, 1e-15 * variances[-1])),
            sample.weights @ points,
        )
        whitened, root = (points - centre) @ axes / widths, (axes * widths).T
        # The further a point lies below the top, the more a real posterior departs from a normal.
        roots, spare = 1 / (1 + beta * (values.max() - values) / dim), len(values) - 1.0
        if sample.gradient.size:
            log_slopes = np.where(
                in_quantiles, frame.log_quantile_slope(offsets), -np.log(frame.width)
            )
            terms = _from_slopes(whitened, sample.gradient / np.exp(log_slopes) @ root.T, roots)
        else:
            terms, spare = _from_values(whitened, values, roots), spare - dim * (dim + 3) / 2
        errors, weights = values - _rises(whitened, *terms), roots**2 / np.sum(roots**2)
        variance = weights @ np.square(errors - weights @ errors) * len(values) / max(spare, 1)
        return Quadratic(frame, in_quantiles, centre, root, *terms, float(np.sqrt(variance)))

    def __call__(self, latent: Floats, space: Space) -> Floats:
        """The log-likelihood that it predicts at (n, dim) points, up to a constant."""
        points = self.frame.coordinates(space.wrap(latent - self.frame.centre), self.in_quantiles)
        whitened = np.linalg.solve(self.root.T, (points - self.centre).T).T
        return _rises(whitened, self.gradient, self.precision)

    def normal(self, beta: float, order: Ints, space: Space) -> TransportMap:
        """The posterior at `beta`."""
        frame, root, has_normal_prior = self.frame, self.root, ~self.in_quantiles & ~space.periodic
        to_latent = root * frame.width * has_normal_prior
        gradient = beta * self.gradient - to_latent @ (frame.centre + frame.width * self.centre)
        curvatures, axes = np.linalg.eigh(beta * self.precision + to_latent @ to_latent.T)
        # Where the values are flat, bounds must hold the posterior in, so positions say how wide.
        of_bounds = np.square(axes.T @ root) @ (self.in_quantiles * frame.prior_precision)
        doubt = np.maximum(of_bounds, beta * self.error / 2)
        is_flat = curvatures < np.clip(doubt, LEAST_CURVATURE, FLAT_CURVATURE)
        slopes = gradient @ axes * np.where(is_flat, np.maximum(curvatures / FLAT_CURVATURE, 0), 1)
        widths = np.where(is_flat, FLAT_CURVATURE, curvatures) ** -0.5
        root = (axes * widths).T @ root
        return normal_map(
            frame, self.in_quantiles, order, self.centre + slopes * widths @ root, root
        )
