"""One-parameter priors in closed form, each a map from a standard normal latent value.

Fields may hold arrays, so that one instance serves every column of its family at once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Floats
from ptmpi.space import CIRCLE

Values = Any  # a number, or an array with one entry for each column
LOG_ROOT_TAU = float(np.log(2 * np.pi) / 2)
# Further out than this share of a prior, other packages' quantile functions may fail: many of them
# round 1 - u or 2u - 1. Such a place has no point, and `check_draws` refuses a posterior near it.
THIN_TAIL = 1e-14


class Prior(ABC):
    stackable: ClassVar[bool] = True  # a dataclass whose fields are all numbers

    @abstractmethod
    def to_points(self, latent: Floats) -> Values: ...

    @abstractmethod
    def to_latent(self, points: Floats) -> Values: ...

    @abstractmethod
    def log_density(self, points: Floats) -> Values:
        """Normalised, and meaningful only inside the support."""

    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    @abstractmethod
    def __str__(self) -> str: ...


def latent_from_tails(below: Floats, above: Floats) -> Floats:
    """The latent value with these shares of the prior on each side, read from the smaller one."""
    return np.asarray(np.where(below < above, 1.0, -1.0) * ndtri(np.minimum(below, above)))


@dataclass(frozen=True)
class Interval(Prior):
    low: Values
    high: Values

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def log_density(self, points: Floats) -> Values:
        return -np.log(self.high - self.low)

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()}({self.low:.12g}, {self.high:.12g})"


class Uniform(Interval):
    def to_points(self, latent: Floats) -> Values:
        margin = (self.high - self.low) * ndtr(-np.abs(latent))
        return np.where(latent < 0, self.low + margin, self.high - margin)

    def to_latent(self, points: Floats) -> Values:
        width = self.high - self.low
        return latent_from_tails((points - self.low) / width, (self.high - points) / width)


class Periodic(Interval):
    """A uniform prior on a circle, where `low` and `high` are the same point."""

    def to_points(self, latent: Floats) -> Values:
        turns = latent / CIRCLE + 0.5
        return self.low + (self.high - self.low) * (turns - np.floor(turns))

    def to_latent(self, points: Floats) -> Values:
        turns = (points - self.low) / (self.high - self.low)
        return (turns - np.floor(turns) - 0.5) * CIRCLE


@dataclass(frozen=True)
class LogUniform(Interval):
    """Density proportional to 1 / (x + knee)."""

    knee: Values = 0.0

    def _span(self) -> Values:
        low, high = np.add(self.low, self.knee), np.add(self.high, self.knee)
        return np.where(np.isfinite(high / low), np.log(high / low), np.log(high) - np.log(low))

    def to_points(self, latent: Floats) -> Values:
        lower = latent < 0
        end = np.where(lower, self.low, self.high)
        exponent = np.where(lower, 1.0, -1.0) * self._span() * ndtr(-np.abs(latent))
        # expm1 keeps the digits near an end; exp keeps them many decades below the upper one.
        near = end + (end + self.knee) * np.expm1(exponent)
        return np.where(exponent > -1, near, (end + self.knee) * np.exp(exponent) - self.knee)

    def to_latent(self, points: Floats) -> Values:
        below = np.log1p((points - self.low) / (self.low + self.knee))
        above = np.log1p((self.high - points) / (points + self.knee))
        return latent_from_tails(below / self._span(), above / self._span())

    def log_density(self, points: Floats) -> Values:
        return -np.log((points + self.knee) * self._span())

    def __str__(self) -> str:
        return super().__str__() + (f" with a knee at {self.knee:g}" if self.knee else "")


@dataclass(frozen=True)
class Normal(Prior):
    mean: Values
    width: Values

    def to_points(self, latent: Floats) -> Values:
        return self.mean + self.width * latent

    def to_latent(self, points: Floats) -> Values:
        return (points - self.mean) / self.width

    def log_density(self, points: Floats) -> Values:
        return -(((points - self.mean) / self.width) ** 2) / 2 - np.log(self.width) - LOG_ROOT_TAU

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def __str__(self) -> str:
        return f"normal({self.mean:.12g}, {self.width:.12g})"


class LogNormal(Normal):
    """The logarithm has this mean and width."""

    def to_points(self, latent: Floats) -> Values:
        return np.exp(super().to_points(latent))

    def to_latent(self, points: Floats) -> Values:
        return super().to_latent(np.log(points))

    def log_density(self, points: Floats) -> Values:
        return super().log_density(np.log(points)) - np.log(points)

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def __str__(self) -> str:
        return f"log{super().__str__()}"


@dataclass(frozen=True)
class TruncatedNormal(Normal):
    low: Values
    high: Values

    def _between(self, start: Values, end: Values) -> Values:
        """The uncut normal's mass between two points, taken in the tail that keeps its digits."""
        start, end = super().to_latent(start), super().to_latent(end)
        return np.where(start > 0, ndtr(-start) - ndtr(-end), ndtr(end) - ndtr(start))

    def to_points(self, latent: Floats) -> Values:
        mass = self._between(self.low, self.high)
        below = ndtr(super().to_latent(self.low)) + mass * ndtr(latent)
        above = ndtr(-super().to_latent(self.high)) + mass * ndtr(-latent)
        return super().to_points(latent_from_tails(below, above))

    def to_latent(self, points: Floats) -> Values:
        mass = self._between(self.low, self.high)
        below, above = self._between(self.low, points), self._between(points, self.high)
        return latent_from_tails(below / mass, above / mass)

    def log_density(self, points: Floats) -> Values:
        return super().log_density(points) - np.log(self._between(self.low, self.high))

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def __str__(self) -> str:
        return f"{super().__str__()} cut to ({self.low:.12g}, {self.high:.12g})"
