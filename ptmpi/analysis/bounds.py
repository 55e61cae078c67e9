"""Where the prior, and not the data, decides a parameter's interval."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ptmpi.analysis.thinning import Sample
from ptmpi.arrays import Floats
from ptmpi.record import Parameter

FEWEST_DRAWS = 200  # with fewer, the outer 2% is a handful of points


@dataclass(frozen=True)
class PriorEffect:
    """The posterior presses on the `lower` or `upper` bound, or fills the whole prior."""

    name: str
    kind: Literal["lower", "upper", "unconstrained"]
    bound: float | None = None
    mode: int | None = None  # the mode's number, if this holds in that mode only


def is_dense_at_bound(distance: Floats) -> bool:
    """Whether sorted distances from a bound still have much density at zero.

    A Gaussian passes when the bound is within about two standard deviations of its centre.
    """
    at_2, at_10 = distance[len(distance) // 50], distance[len(distance) // 10]
    return bool(distance[0] <= at_2 / 4 and at_2 <= (at_10 - at_2) / 2)


def likelihood_rises(log_likelihood: Floats, ess: float) -> bool:
    """Whether the tenth of the draws nearest the bound, given first, beats the farthest tenth."""
    tenth = len(log_likelihood) // 10
    noise = log_likelihood.std() * np.sqrt(20 / np.clip(ess, 1, len(log_likelihood)))
    gain = log_likelihood[:tenth].mean() - log_likelihood[-tenth:].mean()
    return bool(gain > max(0.7, 3 * noise))


def prior_effect(
    values: Floats, log_likelihood: Floats, parameter: Parameter, ess: float
) -> PriorEffect | None:
    """A pile at a bound counts only if the data put it there: many priors peak at a bound."""
    order = np.argsort(values)
    values, low, high = values[order], parameter.low, parameter.high
    if parameter.uniform_in == "log":
        values, low, high = np.log(values), np.log(low), np.log(high)
    flat = parameter.periodic or parameter.uniform_in
    if flat and np.abs((values - low) / (high - low) - np.linspace(0, 1, len(values))).max() < 0.05:
        return PriorEffect(parameter.name, "unconstrained")
    if parameter.periodic:
        return None

    def presses(distance: Floats, log_likelihood: Floats) -> bool:
        if not np.isfinite(distance[0]) or not is_dense_at_bound(distance):
            return False
        if not flat:
            return likelihood_rises(log_likelihood, ess)
        tenth = len(distance) // 10
        return bool(high - low - distance[-tenth] > 3 * distance[tenth])

    if presses(values - low, log_likelihood[order]):
        return PriorEffect(parameter.name, "lower", parameter.low)
    if presses(high - values[::-1], log_likelihood[order[::-1]]):
        return PriorEffect(parameter.name, "upper", parameter.high)
    return None


def prior_effects(
    sample: Sample, parameters: tuple[Parameter, ...], ess: float
) -> list[PriorEffect]:
    if len(sample.values) < FEWEST_DRAWS:
        return []
    effects = (
        prior_effect(sample.values[:, column], sample.log_likelihood, parameter, ess)
        for column, parameter in enumerate(parameters)
    )
    return [effect for effect in effects if effect]
