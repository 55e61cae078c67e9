"""enterprise's parameters as priors: in closed form, as a transform, or as a density."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import looped
from ptmpi.model.adapters.common import flat_between
from ptmpi.model.flat import Flat
from ptmpi.model.priors import Interval, Normal, Prior, TruncatedNormal, Uniform, Values
from ptmpi.model.unit_cube import UnitCube
from ptmpi.record import Parameter

INDEX = "nmodel"  # a HyperModel's last column


class LinearExp(Interval):
    """Uniform in 10 to the power of the parameter."""

    @property
    def _linear(self) -> Uniform:
        return Uniform(10.0 ** (self.low - self.high), 1.0)

    def to_points(self, latent: Floats) -> Values:
        return self.high + np.log10(self._linear.to_points(latent))

    def to_latent(self, points: Floats) -> Values:
        return self._linear.to_latent(10 ** (points - self.high))

    def log_density(self, points: Floats) -> Values:
        log_slope = np.log(np.log(10)) + np.log(10) * (points - self.high)
        return self._linear.log_density(points) + log_slope


FAMILIES: dict[str, tuple[Callable[..., Prior], str]] = {
    "uniform": (Uniform, "pmin pmax"),
    "linearexp": (LinearExp, "pmin pmax"),
    "normal": (Normal, "mu sigma"),
    "truncnormal": (TruncatedNormal, "mu sigma pmin pmax"),
}


class EnterprisePriors:
    """For the columns `names` of one PTA, or of a HyperModel's several."""

    def __init__(self, arrays: list[Any], names: list[str]) -> None:
        found: dict[str, Any] = {}
        for each in (each for array in arrays for each in array.params):
            if str(found.setdefault(each.name, each)) != str(each):
                raise InputError(
                    f"one name has two priors, {found[each.name]} and {each}: rename one of them"
                )
        # Hyperparameters come before those that depend on them.
        self._parameters = sorted(found.values(), key=lambda each: len(each.params))
        self._columns = {name: _columns(each, names) for name, each in found.items()}
        self._names, self._models = names, len(arrays)

    def keywords(self, *, jumps: bool, guess: bool) -> dict[str, Any]:
        """`priors` and any `log_prior` for a Model. A transform takes no jumps or guess."""
        from scipy.stats import randint

        others = [each for each in self._parameters if not _closed_forms(each)]
        if others and not (jumps or guess) and all(p.ppf or p.type in FAMILIES for p in others):
            columns = (
                Parameter(n, n, "", "transform", -np.inf, np.inf, False) for n in self._names
            )
            density = looped(self.log_density)
            return {"priors": UnitCube(tuple(columns), self._transform, False, density, [INDEX])}
        # A jump needs a continuous index, which enterprise rounds.
        priors = {INDEX: (-0.5, self._models - 0.5) if jumps else randint(0, self._models)}
        for each in self._parameters:
            own = np.take(self._names, self._columns[each.name]).reshape(-1)
            priors |= zip(own.tolist(), _priors(each), strict=True)
        return {
            "priors": {name: priors[name] for name in self._names},
            "log_prior": partial(self.log_density, some=others) if others else None,
        }

    def log_density(self, x: Floats, some: list[Any] | None = None) -> float:
        values = self._values(x)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(sum(each.get_logpdf(params=values) for each in some or self._parameters))

    def _values(self, x: Floats) -> dict[str, Any]:
        return {name: x[columns] for name, columns in self._columns.items()}

    def _transform(self, u: Floats) -> Floats:
        x = np.floor(u * self._models)  # right for the index, and replaced elsewhere
        for each in self._parameters:
            columns = self._columns[each.name]
            x[columns] = _quantile(each, u[columns], self._values(x))
        return x


def _columns(parameter: Any, names: list[str]) -> int | list[int]:
    if not parameter.size:
        return names.index(parameter.name)
    return [names.index(f"{parameter.name}_{index}") for index in range(parameter.size)]


def _arguments(parameter: Any, values: dict[str, Any]) -> list[Any]:
    """Those of a prior in FAMILIES, given the `values` of any hyperparameters."""
    given = parameter.prior(func=dict, params=values)
    return [np.asarray(given[key], float) for key in FAMILIES[parameter.type][1].split()]


def _closed_forms(parameter: Any) -> list[Prior]:
    """A prior for each element, if they are independent of each other and of all else."""
    if parameter.type not in FAMILIES or parameter.params[1:]:
        return []
    arguments = _arguments(parameter, {})
    if any(each.ndim > 1 for each in arguments):
        return []
    rows = np.transpose([np.broadcast_to(each, parameter.size or 1) for each in arguments])
    return [FAMILIES[parameter.type][0](*row) for row in rows.tolist()]


def _priors(parameter: Any) -> list[Any]:
    """With no closed form, flat within any known bounds, for `log_prior` to weight."""
    size = parameter.size or 1
    if closed := _closed_forms(parameter):
        return closed
    if parameter.params[1:] or parameter.type in FAMILIES or not parameter.ppf:
        return [Flat()] * size
    with np.errstate(divide="ignore"):
        return list(
            map(
                flat_between,
                *(parameter.get_ppf(np.full(size, u)) for u in (0.0, 1.0)),
                strict=True,
            )
        )


def _quantile(parameter: Any, u: Values, values: dict[str, Any]) -> Values:
    if parameter.type not in FAMILIES:
        return parameter.get_ppf(u, params=values)
    first, second, *rest = _arguments(parameter, values)
    if second.ndim == 2:  # a normal's covariance
        return first + np.linalg.cholesky(second) @ ndtri(u)
    return FAMILIES[parameter.type][0](first, second, *rest).to_points(np.asarray(ndtri(u)))
