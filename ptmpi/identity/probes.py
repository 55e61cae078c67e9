"""Make probes, and choose among points."""

from contextlib import suppress

import numpy as np
from scipy.spatial.distance import cdist

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.errors import InputError
from ptmpi.model import Model
from ptmpi.record import Probes, Restart
from ptmpi.walkers import fieldwise

_FAINT = 0.1  # of the mean weight; a fainter point may have a placeholder for its value
_MOST_CANDIDATES = 4096  # in a choice among points, which bounds its time
# Shares of the points' spread. A flat prior's map follows the guess, however little that moves.
_SAME_POINT, _SAME_POINT_IF_FLAT = 1e-5, 1e-13


def probes_at(model: Model, latent: Floats, tempered: Floats) -> Probes:
    """With the prior's part taken out of the tempered term. Derived values are left unknown."""
    points, finite = model.to_points(latent), np.isfinite(tempered)
    log_likelihood, log_prior = tempered.copy(), np.where(np.isnan(tempered), np.nan, -np.inf)
    log_likelihood[finite] -= model.log_correction(points[finite])
    log_prior[finite] = model.log_prior(points[finite])
    derived = np.full((len(points), len(model.derived_parameters)), np.nan)
    return Probes(latent, points, log_likelihood, log_prior, derived)


def take(probes: Probes, rows: Ints | Bools | slice) -> Probes:
    return fieldwise(lambda array: array[rows], probes)


def spread_out(latent: Floats, count: int) -> Ints:
    """Rows in farthest-point order (Gonzalez 1985): each cluster gets one, and then their edges."""
    rows = np.arange(0, len(latent), 1 + len(latent) // _MOST_CANDIDATES)
    if not len(rows):
        return rows
    scaled, chosen = latent[rows] / _widths(latent[rows]), [0]
    distance = cdist(scaled, scaled[:1])[:, 0]
    while len(chosen) < count and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, cdist(scaled, scaled[chosen[-1:]])[:, 0])
    return rows[chosen[:count]]


def nearest(latent: Floats, targets: Floats, sample: Floats) -> Ints:
    """The row of `latent` that is nearest to each target, in units of the sample's spread."""
    widths = _widths(sample)
    return np.asarray(cdist(targets / widths, latent / widths).argmin(axis=1))


def cold_points(restart: Restart, count: int) -> tuple[Floats, Floats]:
    """Latent points from all over the coldest distribution, and their tempered terms."""
    cold, weights = restart.betas == restart.betas[0], restart.sample_weights
    weighty = weights * len(weights) > _FAINT * weights.sum()
    walkers = restart.latent[cold].reshape(-1, restart.latent.shape[-1])
    latent = np.vstack([walkers, restart.sample_latent[weighty]])
    values = np.append(restart.log_likelihood[cold], restart.sample_log_likelihood[weighty])
    finite = np.flatnonzero(np.isfinite(values))
    rows = finite[spread_out(latent[finite], count)]
    return latent[rows], values[rows]


def differing(model: Model, points: Floats, others: Floats) -> Bools:
    """Where two sets of points, (n, dim), differ by more than rounding."""
    share = _SAME_POINT if model.log_evidence_offset is not None else _SAME_POINT_IF_FLAT
    finite = np.nan_to_num(points, posinf=0, neginf=0)
    spread = np.median(np.abs(finite - finite[:1]), axis=0) if len(points) else 0
    return ~np.isclose(points, others, rtol=1e-13, atol=share * spread, equal_nan=True)


def latent_of(model: Model, points: Floats) -> Floats:
    """NaN where the priors have no exact inverse."""
    with suppress(InputError):
        latent = model.to_latent(points)
        rows = np.asarray(np.isfinite(latent).all(axis=1))
        rows[rows] = np.isclose(model.to_points(latent[rows]), points[rows], 1e-9, 0).all(axis=1)
        return np.where(rows[:, None], latent, np.nan)
    return np.full(points.shape, np.nan)


def _widths(latent: Floats) -> Floats:
    widths = latent.std(axis=0)
    return np.where(widths > 0, widths, 1.0)
