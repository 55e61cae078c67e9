"""A bilby PriorDict as a transform of the unit cube."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import NATS, RowFunction, batched, looped, probe_cube
from ptmpi.model.unit_cube import UnitCube, apply_transform
from ptmpi.record import Parameter
from ptmpi.space import CIRCLE

DISCRETE_CLASSES = {"Categorical", "DiscreteValues", "WeightedDiscreteValues"}
ROUND_TRIP = 1e-4  # in quantile: bilby interpolates some priors in tables of 1,000 values
STEP = 1e-7  # in quantile, for slopes


@dataclass
class InvertibleCube(UnitCube):
    """With an inverse and a density, the model takes jumps and a guess."""

    inverse: RowFunction = np.asarray
    invertible: bool = True

    def to_latent(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            cube = self.inverse(points)
        return np.where(self.space.periodic, (cube - 0.5) * CIRCLE, ndtri(cube))

    def is_consistent(self, cube: Floats) -> bool:
        """Whether the inverse and the density are those of the transform, at these points."""
        transform = partial(apply_transform, self.transform, vectorized=True)
        points = transform(cube)
        slopes = [(transform(cube + step) - points) / STEP for step in STEP * np.eye(cube.shape[1])]
        log_volumes = np.linalg.slogdet(np.stack(slopes, axis=1))[1]
        mismatch = np.abs(self.log_density(points) + log_volumes)
        is_inverse = np.allclose(self.inverse(points), cube, rtol=0, atol=ROUND_TRIP)
        return is_inverse and bool(np.median(mismatch[np.isfinite(mismatch)]) < NATS)


class BilbyPriors:
    """Methods that take `x` or `u` accept one row, (dim,), or several, (n, dim)."""

    def __init__(self, priors: Any) -> None:
        from bilby.core.prior import ConditionalPriorDict, Constraint, JointPrior, Prior, PriorDict

        if not isinstance(priors, Mapping):
            raise InputError(f"priors must be a bilby PriorDict, not {type(priors).__name__}")
        self._conditional = [key for key, each in priors.items() if hasattr(each, "condition_func")]
        if not isinstance(priors, PriorDict):
            priors = (ConditionalPriorDict if self._conditional else PriorDict)(dict(priors))
        priors.convert_floats_to_delta_functions()
        self._priors = priors
        own = {key: each for key, each in priors.items() if not isinstance(each, Constraint)}
        for key, each in own.items():
            if not isinstance(each, Prior):
                raise InputError(f"the prior of {key!r} must be a bilby Prior or a number")
        for key in self._conditional:
            if not isinstance(priors, ConditionalPriorDict):
                raise InputError(f"the prior of {key!r} is conditional: use a ConditionalPriorDict")
            if priors[key].is_fixed:
                raise InputError(f"{key!r} is fixed and conditional: compute it in the likelihood")
            if key not in priors.sorted_keys:
                raise InputError(f"the prior of {key!r} depends on a missing key, or on itself")
        self._constrained = len(own) < len(priors)
        self._fixed = {key: each.sample() for key, each in own.items() if each.is_fixed}
        self.free = {key: each for key, each in own.items() if not each.is_fixed}
        if not self.free:
            raise InputError("the model has no free parameter")
        self._indices = index_keys(self.free)
        joint = {key: each.dist for key, each in self.free.items() if isinstance(each, JointPrior)}
        self._joint = {tuple(dist.names): dist for dist in joint.values()}
        for names in self._joint:
            if not all(name in joint and tuple(joint[name].names) == names for name in names):
                raise InputError(f"the joint prior of {', '.join(names)} needs all of those keys")
        self._bounds = {k: d.bounds[k] for k, d in joint.items() if np.isfinite(d.bounds[k]).any()}
        self._cube = probe_cube(len(self.free))
        self._points = apply_transform(self.rescale, self._cube, vectorized=False)

    def sample(self, x: Floats) -> dict[str, Any]:
        """Values by key, as bilby's functions take them."""
        if x.ndim == 1:
            values = self._fixed | dict(zip(self.free, x, strict=True))
            return values | {key: int(values[key]) for key in self._indices}
        values = dict(zip(self.free, x.T, strict=True))
        values |= {key: np.full(len(x), value) for key, value in self._fixed.items()}
        return values | {key: values[key].astype(int) for key in self._indices}

    def rescale(self, u: Floats) -> Floats:
        """bilby's own call for one row, except where it would misplace a joint prior's values."""
        if self._joint:
            return self._rescale_each(u)
        return np.hstack(self._priors.rescale(list(self.free), u))

    def _rescale_each(self, u: Floats) -> Floats:
        """Prior by prior, since a ConditionalPriorDict mishandles arrays."""
        cube, values = dict(zip(self.free, u.T, strict=True)), dict(self._fixed)
        for names, dist in self._joint.items():
            block = np.stack([cube[name] for name in names], axis=-1)
            values |= zip(names, _rescale_joint(dist, block).T, strict=True)
        for key in getattr(self._priors, "sorted_keys", self.free):
            if key in self.free and key not in values:
                prior = self.free[key]
                given = {name: values[name] for name in getattr(prior, "required_variables", ())}
                values[key] = np.reshape(prior.rescale(cube[key], **given), u.shape[:-1])[()]
        return np.stack([values[key] for key in self.free], axis=-1)

    def allows(self, x: Floats) -> Any:
        """`rescale` knows nothing of constraints, nor of a joint prior's bounds."""
        sample, allowed = self.sample(x), np.ones(x.shape[:-1], bool)
        for key, (low, high) in self._bounds.items():
            allowed &= (low <= sample[key]) & (sample[key] <= high)
        if self._constrained:
            allowed &= np.squeeze(self._priors.evaluate_constraints(sample)) > 0
        return allowed

    def constraints(self) -> list[RowFunction]:
        needed = self._constrained or self._bounds
        return [batched(self.allows, self.allows, self._points)] if needed else []

    def _each(self, method: str, x: Floats) -> dict[str, Any]:
        """Call a method of every prior that is not joint, under its conditions."""
        values, found = self.sample(x), {}
        for key, prior in self.free.items():
            if not hasattr(prior, "dist"):
                given = {name: values[name] for name in getattr(prior, "required_variables", ())}
                found[key] = np.reshape(getattr(prior, method)(values[key], **given), x.shape[:-1])
        return found

    def _block(self, x: Floats, names: tuple[str, ...]) -> Floats:
        return x[..., [list(self.free).index(name) for name in names]]

    def _log_density(self, x: Floats) -> Any:
        joint = (dist.ln_prob(self._block(x, names)) for names, dist in self._joint.items())
        terms = [*self._each("ln_prob", x).values(), *joint]
        return sum(np.reshape(term, x.shape[:-1]) for term in terms)

    def _quantiles(self, x: Floats) -> Floats:
        """The inverse of `rescale`, given that each joint prior is one normal."""
        cube = self._each("cdf", x)
        for key, density in self._each("prob", x).items():  # a gap in a prior has no quantile
            cube[key] = np.where((density > 0) | (cube[key] % 1 == 0), cube[key], np.nan)
        for names, dist in self._joint.items():
            centre, *steps = _rescale_joint(dist, ndtr(np.eye(len(names) + 1, len(names), -1)))
            scores = (self._block(x, names) - centre)[..., None]
            scores = np.linalg.solve(np.transpose(steps - centre), scores)[..., 0]
            cube |= zip(names, ndtr(scores).T, strict=True)
        return np.stack([cube[key] for key in self.free], axis=-1)

    def _over_rows(self, single: RowFunction, batch: RowFunction, probes: Floats) -> RowFunction:
        # A condition may be right on some arrays and wrong on others.
        return looped(single) if self._conditional else batched(single, batch, probes)

    def _if_known(self, method: RowFunction) -> RowFunction | None:
        """A user's prior need have no more than `rescale`."""
        with suppress(Exception), np.errstate(all="ignore"):
            if np.isfinite(looped(method)(self._points)).any():
                return self._over_rows(method, method, self._points)
        return None

    def unit_cube(self) -> UnitCube:
        parameters = tuple(
            map(_describe, self.free, self.free.values(), self._points.T, strict=True)
        )
        discrete = [key for key, each in self.free.items() if _is_discrete(each)]
        transform = self._over_rows(self.rescale, self._rescale_each, self._cube)
        density, inverse = self._if_known(self._log_density), self._if_known(self._quantiles)
        fields = (parameters, transform, True, density, discrete)
        if not (density and inverse) or discrete:
            return UnitCube(*fields)
        cube = InvertibleCube(*fields, inverse)
        return cube if cube.is_consistent(self._cube) else UnitCube(*fields)


def index_keys(priors: Mapping[str, Any]) -> list[str]:
    """The keys whose values are integers, which a likelihood may use as indices."""
    return [
        key
        for key, each in priors.items()
        if _is_discrete(each) and np.asarray(getattr(each, "values", 0)).dtype.kind in "iu"
    ]


def _is_discrete(prior: Any) -> bool:
    return any(base.__name__ in DISCRETE_CLASSES for base in type(prior).__mro__)


def _rescale_joint(dist: Any, u: Floats) -> Floats:
    """bilby's result is complex in type, as NumPy's eigenvectors are."""
    if getattr(dist, "nmodes", 1) == 1:
        return np.reshape(np.real(dist.rescale(u)), u.shape)
    # bilby would pick a mixture's component at random. Here the first coordinate picks it.
    rows, edges = np.array(u, ndmin=2), np.r_[0, dist.cumweights[:-1], 1]
    for row in rows:
        mode = int(np.searchsorted(edges, row[0], side="right")) - 1
        share = (row[0] - edges[mode]) / (edges[mode + 1] - edges[mode])
        row[0] = np.clip(share, np.finfo(float).eps, np.nextafter(1, 0))
        row[:] = np.real(dist.rescale(row, mode=mode))
    return rows.reshape(u.shape)


def _describe(name: str, prior: Any, draws: Floats) -> Parameter:
    low, high = float(prior.minimum), float(prior.maximum)
    if hasattr(prior, "condition_func"):  # its range moves with other parameters
        low, high = -np.inf, np.inf
    words = f"{type(prior).__name__.lower()}({low:.12g}, {high:.12g})"
    if (
        not hasattr(prior, "dist")
        and not _is_discrete(prior)
        and ((draws < low) | (draws > high)).any()
    ):
        # The minimum and maximum of a SymmetricLogUniform are those of the absolute value.
        low, high = sorted(float(prior.rescale(end)) for end in (0.0, 1.0))
    # bilby calls a discrete prior periodic, but its first and last values are not the same point.
    turns = prior.boundary == "periodic" and np.isfinite(high - low) and not _is_discrete(prior)
    shape = {"Uniform": "value", "LogUniform": "log"}.get(type(prior).__name__, "")
    return Parameter(name, prior.latex_label or name, "", words, low, high, bool(turns), shape)
