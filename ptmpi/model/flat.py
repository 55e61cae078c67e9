"""Improper flat priors, and the proper references that stand in for them at high temperature."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import ndtr, ndtri

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.priors import LOG_ROOT_TAU, Prior, Uniform, Values

# A latent step of one widens the range by e to this power, so a poor guess costs little.
GROWTH = 2.0
PAD = 3.0  # the latent value at which the tails of a PaddedInterval begin


def default_scale(guess: float) -> float:
    return 3 * max(abs(guess), 1.0)


@dataclass(frozen=True)
class Flat:
    """A constant prior density, unbounded unless `low` or `high` is given. It gives no evidence.

    `scale` is roughly how far from the guess the answer may lie.
    """

    low: float = -np.inf
    high: float = np.inf
    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and not (
            isinstance(self.scale, Real) and 0 < float(self.scale) < np.inf
        ):
            raise InputError(
                f"the scale of a Flat prior must be a positive number, not {self.scale!r}"
            )

    def reference(self, guess: float | None) -> Prior:
        """The distribution that the hottest rung draws from."""
        if not self.low < self.high or (np.isfinite(self.low) and np.isfinite(self.high)):
            return Uniform(self.low, self.high)
        if np.isinf(self.low) and np.isinf(self.high):
            centre = guess or 0.0
            return WholeLine(centre, self.scale or default_scale(centre))
        end, side = (self.low, 1.0) if np.isfinite(self.low) else (self.high, -1.0)
        distance = 0.0 if guess is None else abs(guess - end)
        return HalfLine(end, side * (self.scale or distance or 1.0))


class Reference(Prior):
    """A distribution that is no part of the prior: the model divides it out again."""


@dataclass(frozen=True)
class Spread(Reference):
    origin: Values
    scale: Values


class WholeLine(Spread):
    def to_points(self, latent: Floats) -> Values:
        return self.origin + self.scale * np.sinh(GROWTH * latent)

    def to_latent(self, points: Floats) -> Values:
        return np.arcsinh((points - self.origin) / self.scale) / GROWTH

    def log_density(self, points: Floats) -> Values:
        slope = GROWTH * np.hypot(self.scale, points - self.origin)
        return -(self.to_latent(points) ** 2) / 2 - LOG_ROOT_TAU - np.log(slope)

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def __str__(self) -> str:
        return "flat"


class HalfLine(Spread):
    """Extends from `origin` in the direction of the sign of `scale`."""

    def to_points(self, latent: Floats) -> Values:
        return self.origin + self.scale * np.exp(GROWTH * latent * np.sign(self.scale))

    def to_latent(self, points: Floats) -> Values:
        return np.log((points - self.origin) / self.scale) / GROWTH * np.sign(self.scale)

    def log_density(self, points: Floats) -> Values:
        slope = GROWTH * np.abs(points - self.origin)
        return -(self.to_latent(points) ** 2) / 2 - LOG_ROOT_TAU - np.log(slope)

    def support(self) -> tuple[float, float]:
        return (self.origin, np.inf) if self.scale > 0 else (-np.inf, self.origin)

    def __str__(self) -> str:
        return f"flat {'above' if self.scale > 0 else 'below'} {self.origin:.12g}"


@dataclass(frozen=True)
class PaddedInterval(Reference):
    """Nearly all uniform on an interval, with tails that reach the whole line."""

    low: Values
    high: Values

    def _slopes(self) -> tuple[Values, Values]:
        """Length for each unit of probability inside, and the scale of tails that join smoothly."""
        inner = (self.high - self.low) / (1 - 2 * ndtr(-PAD))
        return inner, inner * np.exp(-(PAD**2) / 2 - LOG_ROOT_TAU) / GROWTH

    def to_points(self, latent: Floats) -> Values:
        inner, outer = self._slopes()
        inside = np.clip(latent, -PAD, PAD)
        beyond = outer * np.sinh(GROWTH * (latent - inside))
        return self.low + inner * (ndtr(inside) - ndtr(-PAD)) + beyond

    def to_latent(self, points: Floats) -> Values:
        inner, outer = self._slopes()
        inside = np.clip(points, self.low, self.high)
        beyond = np.arcsinh((points - inside) / outer) / GROWTH
        return ndtri((inside - self.low) / inner + ndtr(-PAD)) + beyond

    def log_density(self, points: Floats) -> Values:
        inner, outer = self._slopes()
        beyond = (points - np.clip(points, self.low, self.high)) / outer
        latent = PAD + np.abs(np.arcsinh(beyond)) / GROWTH
        return (PAD**2 - latent**2) / 2 - np.log(inner * np.hypot(1, beyond))

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def __str__(self) -> str:
        return "log_prior"
