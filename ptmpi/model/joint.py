"""The prior over all free parameters, as a map from the latent space."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple
from functools import cached_property

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.model.distributions import Discrete
from ptmpi.model.flat import Reference
from ptmpi.model.priors import LOG_ROOT_TAU, LogUniform, Periodic, Prior, Uniform, Values
from ptmpi.record import Parameter
from ptmpi.space import CIRCLE, Space

# Heavy-tailed proposals visit places with no prior mass to speak of, where squares overflow or
# vanish and an honest likelihood gives NaN. Points stay within this factor of the prior's median.
REACH = 1e50

NUDGE = 1e-6  # latent, for the slopes of functions that come with no gradient

Family = tuple[Ints, Prior]  # columns, and one prior that serves them all


class JointPrior(ABC):
    """Arrays are (n, dim), and each row's result is the same however rows are batched."""

    parameters: tuple[Parameter, ...]
    discrete: Bools  # (dim,)
    flat: Bools  # (dim,): the prior is improper, and `to_points` draws from a reference
    invertible: bool = False
    has_reference: bool = False  # `log_reference` is not zero

    @abstractmethod
    def to_points(self, latent: Floats) -> Floats:
        """A row with no valid point holds a value that is not finite."""

    @abstractmethod
    def to_latent(self, points: Floats) -> Floats: ...

    @cached_property
    def space(self) -> Space:
        return Space(np.array([parameter.periodic for parameter in self.parameters]))

    def probes(self, count: int) -> Floats:
        """Latent prior draws that are the same on every call and rank."""
        return self.space.draw(np.random.default_rng(0), count)

    def log_density(self, points: Floats) -> Floats:
        """Of the distribution that `to_points` draws from; zero if that is unknown."""
        return np.zeros(len(points))

    def log_reference(self, points: Floats) -> Floats:
        """The part of `log_density` that is not the prior's, as with an improper one."""
        return np.zeros(len(points))

    def latent_gradient(self, latent: Floats, points: Floats, gradient: Floats) -> Floats:
        """Of a function less `log_reference`, from that function's `gradient` at the `points`."""
        return slopes(lambda rows: ((self.to_points(rows) - points) * gradient).sum(axis=1), latent)


class IndependentPriors(JointPrior):
    def __init__(self, priors: Mapping[str, Prior]) -> None:
        self.parameters = tuple(_describe(name, prior) for name, prior in priors.items())
        self._families = _group(priors.values())
        self._references = [each for each in self._families if isinstance(each[1], Reference)]
        self.flat = np.array([isinstance(prior, Reference) for prior in priors.values()])
        self.has_reference = bool(self._references)
        self.discrete = np.array([isinstance(prior, Discrete) for prior in priors.values()])
        self.invertible = not self.discrete.any()
        self.priors = dict(priors)

        self._low, self._high = np.array([(p.low, p.high) for p in self.parameters]).T
        median = _apply(self._families, _to_points, np.zeros((1, len(priors))))[0]
        self._floor = np.where(self.discrete, self._low, _inside(self._low, median))
        self._ceiling = np.where(self.discrete, self._high, _inside(self._high, median))
        bounded = np.isfinite(self._high - self._low)
        self._limit = np.where(bounded, np.inf, REACH * (1 + np.abs(median)))

    def to_points(self, latent: Floats) -> Floats:
        points = _apply(self._families, _to_points, latent)
        np.maximum(points, self._floor, out=points)
        np.minimum(points, self._ceiling, out=points)
        points[np.abs(points) > self._limit] = np.nan
        return points

    def to_latent(self, points: Floats) -> Floats:
        return _apply(self._families, lambda prior, block: prior.to_latent(block), points)

    def log_density(self, points: Floats) -> Floats:
        terms = _apply(self._families, _log_density, points)
        terms[~(self.space.periodic | ((points >= self._low) & (points <= self._high)))] = -np.inf
        return np.asarray(terms.sum(axis=1))

    def log_reference(self, points: Floats) -> Floats:
        return np.asarray(_apply(self._references, _log_density, points).sum(axis=1))

    def latent_gradient(self, latent: Floats, points: Floats, gradient: Floats) -> Floats:
        # A quantile map's slope is the ratio of the densities at its two ends.
        log_normal = np.where(self.space.periodic, -np.log(CIRCLE), -(latent**2) / 2 - LOG_ROOT_TAU)
        chained = gradient * np.exp(log_normal - _apply(self._families, _log_density, points))
        if self.has_reference:
            chained -= _apply(self._references, _log_density_slope, latent)
        return np.asarray(chained)


def slopes(function: Callable[[Floats], Floats], latent: Floats) -> Floats:
    """The gradient of (n, dim) -> (n,), by central differences."""
    steps = NUDGE * np.eye(latent.shape[1])
    rises = [function(latent + step) - function(latent - step) for step in steps]
    return np.stack(rises, axis=1) / (2 * NUDGE)


def differing(points: Floats, others: Floats, share: float = 1e-7) -> Bools:
    """Where two sets of prior draws, (n, dim), differ by more than a `share` of their spread."""
    spread = np.median(np.abs(np.diff(np.nan_to_num(points, posinf=0, neginf=0), axis=0)), axis=0)
    close: Bools = np.isclose(points, others, rtol=1e-14, atol=share * spread, equal_nan=True)
    return ~close


def _describe(name: str, prior: Prior) -> Parameter:
    low, high = prior.support()
    periodic = isinstance(prior, Periodic)
    logarithmic = isinstance(prior, LogUniform) and not prior.knee
    shape = "log" if logarithmic else "value" if isinstance(prior, Uniform) else ""
    return Parameter(name, name, "", str(prior), float(low), float(high), periodic, shape)


def _inside(bound: Floats, median: Floats) -> Floats:
    """The nearest values to the bounds that the likelihood is ever shown."""
    return np.where(bound == 0, median / REACH, np.nextafter(bound, median))


def _group(priors: Iterable[Prior]) -> list[Family]:
    members: dict[object, dict[int, Values]] = {}
    for column, prior in enumerate(priors):
        members.setdefault(type(prior) if prior.stackable else id(prior), {})[column] = prior
    families = []
    for group in members.values():
        prior = next(iter(group.values()))
        if prior.stackable:
            fields = np.array([astuple(member) for member in group.values()], dtype=float)
            prior = type(prior)(*fields.T.copy())
        families.append((np.array(list(group)), prior))
    return families


def _to_points(prior: Prior, latent: Floats) -> Values:
    return prior.to_points(latent)


def _log_density(prior: Prior, points: Floats) -> Values:
    return prior.log_density(points)


def _log_density_slope(prior: Prior, latent: Floats) -> Values:
    above, below = (prior.log_density(prior.to_points(latent + step)) for step in (NUDGE, -NUDGE))
    return (above - below) / (2 * NUDGE)


def _apply(
    families: list[Family], function: Callable[[Prior, Floats], Values], rows: Floats
) -> Floats:
    # The result is in C order, so that a row's sum does not depend on the number of rows.
    result = np.zeros(rows.shape)
    with np.errstate(all="ignore"):
        for columns, prior in families:
            result[:, columns] = function(prior, rows.take(columns, axis=1))
    return result
