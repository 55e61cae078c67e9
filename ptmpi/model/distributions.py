"""Priors from scipy.stats, which is never imported here: the user's objects bring it along."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats
from ptmpi.model.priors import (
    THIN_TAIL,
    LogNormal,
    LogUniform,
    Normal,
    Prior,
    TruncatedNormal,
    Uniform,
    Values,
    latent_from_tails,
)

Function = Callable[[Floats], Floats]
BULK = 3.7  # latent; a discrete prior is tabled within this
THINNEST = 1e-290  # of a tail: numerical inversion fails as floats run out


@dataclass(frozen=True)
class Quantiles(Prior):
    """Any distribution, through its functions under their scipy.stats names."""

    stackable: ClassVar[bool] = False

    ppf: Function
    isf: Function
    cdf: Function
    sf: Function
    logpdf: Function
    bounds: tuple[float, float]
    description: str
    thinnest_above: float = THINNEST

    def to_points(self, latent: Floats) -> Values:
        tail, points = ndtr(-np.abs(latent)), np.full(latent.shape, np.nan)
        below = (latent < 0) & (tail > THINNEST)
        above = (latent >= 0) & (tail > self.thinnest_above)
        for side, quantile in ((below, self.ppf), (above, self.isf)):
            if side.any():
                points[side] = _quantiles(quantile, tail[side])
        return points

    def to_latent(self, points: Floats) -> Values:
        return latent_from_tails(self.cdf(points), self.sf(points))

    def log_density(self, points: Floats) -> Values:
        return self.logpdf(points)

    def support(self) -> tuple[float, float]:
        return self.bounds

    def __str__(self) -> str:
        return self.description


class Discrete(Quantiles):
    """Each value owns an interval of the latent line; `to_latent` gives its middle."""

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """The values in the bulk, and the latent values between them."""
        values = np.unique(super().to_points(np.linspace(-BULK, BULK, 2**14)))
        return values, latent_from_tails(self.cdf(values), self.sf(values))

    def to_points(self, latent: Floats) -> Values:
        """By a table where one is exact, since SciPy's discrete quantiles are slow."""
        values, edges = self._table
        index = np.minimum(np.searchsorted(edges, latent), len(values) - 1)
        points, beyond = values[index], ~(np.abs(latent) < BULK) | self._has_gaps
        points[beyond] = super().to_points(latent[beyond])
        return points

    @cached_property
    def _has_gaps(self) -> bool:
        values = self._table[0]
        steps = np.diff(self.cdf(values))
        return not np.allclose(steps, np.exp(self.logpdf(values[1:])), rtol=1e-6, atol=1e-15)

    def to_latent(self, points: Floats) -> Values:
        half = np.exp(self.logpdf(points)) / 2
        return latent_from_tails(self.cdf(points) - half, self.sf(points) + half)


def _quantiles(quantile: Function, tail: Floats) -> Floats:
    """NaN where the function raises in a thin tail, as SciPy's Boost routines do."""
    try:
        return quantile(tail)
    except ArithmeticError, RuntimeError, ValueError:
        if tail.min() > THIN_TAIL:
            raise
    if len(tail) == 1:
        return np.full(1, np.nan)
    return np.concatenate([_quantiles(quantile, half) for half in np.array_split(tail, 2)])


def from_scipy(source: Any) -> Prior | None:
    """The prior for a frozen distribution or a random variable; None for anything else."""
    if hasattr(source, "iccdf"):
        kind, density = Quantiles, source.logpdf
        if any(base.__name__ == "DiscreteDistribution" for base in type(source).__mro__):
            kind, density = Discrete, source.logpmf
        functions = (source.icdf, source.iccdf, source.cdf, source.ccdf, density)
        return kind(*functions, source.support(), str(source))
    if hasattr(source, "freeze") and not source.shapes:  # such as an rv_histogram
        source = source.freeze()
    if not hasattr(source, "dist"):
        return None
    names = [*(source.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, source.args, strict=False)) | source.kwds
    words = ", ".join(f"{key}={value}" for key, value in given.items())
    description = f"{source.dist.name}({words})"
    tails = (source.cdf, source.sf)
    # Without an isf of its own, a distribution takes ppf(1 - tail), which may never return.
    thinnest = THIN_TAIL if source.dist._isf.__qualname__ == "rv_generic._isf" else THINNEST
    if hasattr(source.dist, "logpmf"):
        functions = (source.ppf, source.isf, *tails, source.logpmf)
        return Discrete(*functions, source.support(), description, thinnest)
    *shapes, loc, scale = (({"loc": 0.0, "scale": 1.0} | given)[name] for name in names)
    low, high = source.support()
    if np.ndim(low) == 0 and low < high and type(source.dist).__module__.startswith("scipy"):
        closed = _closed_form(source.dist.name, shapes, loc, scale, (low, high))
        if closed:
            return closed
    # The public quantile functions spend 100 microseconds on checking their arguments. These are
    # the hooks behind them, which rv_continuous documents for its subclasses.
    ppf, isf = (_rescaled(f, shapes, loc, scale) for f in (source.dist._ppf, source.dist._isf))
    return Quantiles(ppf, isf, *tails, source.logpdf, (low, high), description, thinnest)


def _rescaled(
    standard: Callable[..., Floats], shapes: list[float], loc: float, scale: float
) -> Function:
    return lambda tail: loc + scale * standard(tail, *(np.full(tail.shape, s) for s in shapes))


def _closed_form(
    name: str, shapes: list[float], loc: float, scale: float, bounds: tuple[float, float]
) -> Prior | None:
    match name:
        case "uniform":
            return Uniform(*bounds)
        case "loguniform" | "reciprocal":
            return LogUniform(*bounds, knee=-loc)
        case "norm":
            return Normal(loc, scale)
        case "lognorm" if loc == 0:
            return LogNormal(np.log(scale), shapes[0])
        case "truncnorm" if shapes[0] < 20 and shapes[1] > -20:  # further out, the mass underflows
            return TruncatedNormal(loc, scale, *bounds)
    return None
