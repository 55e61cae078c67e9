"""A Model from a radvel Posterior."""

from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.common import checked_model, flat_between, require_method
from ptmpi.model.model import Model
from ptmpi.model.prediction import Prediction
from ptmpi.model.priors import LogUniform, Normal, Periodic, TruncatedNormal

SHAPES = ("Gaussian", "Jeffreys", "ModifiedJeffreys")
KERNEL_REACH = 8  # bandwidths beyond its values, where a kernel density estimate has no mass left
LINEAR_NOTE = (
    "radvel integrates each linear gamma over a flat prior of unit density, so compare this "
    "evidence only with others that have the same linear offsets."
)


def from_radvel(posterior: Any, **options: Any) -> Model:
    """`options` are the keywords of `Model`. Evaluating the model sets the posterior's vector."""
    require_method(posterior, "priors", "a radvel Posterior")
    likelihood, vector = posterior.likelihood, posterior.vector
    for each in (posterior, likelihood):
        each.list_vary_params()
    names, start = list(map(str, posterior.name_vary_params())), vector.vector.copy()
    rows = [vector.indices[name] for name in names]
    about = {
        id(prior): [vector.indices[name] for name in _subjects(prior)] for prior in posterior.priors
    }
    # A prior on fixed parameters alone is a constant.
    remainder = [p for p in posterior.priors if not about[id(p)] or {*about[id(p)]} & {*rows}]
    priors = {}
    for name, row in zip(names, rows, strict=True):
        own_priors = [each for each in remainder if row in about[id(each)] or not about[id(each)]]
        priors[name], covered = _prior(name, own_priors)
        remainder = [each for each in remainder if each not in covered]
    remainder = [each for each in remainder if _can_vary(each, names)]

    def log_prior(x: Floats) -> float:
        vector.vector[rows, 0] = x
        with np.errstate(divide="ignore"):
            return float(sum(prior(posterior.params, vector) for prior in remainder))

    is_linear = (start[:, 3] > 0) & (start[:, 1] == 0)
    own = {
        "log_likelihood": likelihood.logprob_array,
        "priors": priors,
        "guess": list(map(_guess, start[rows, 0], priors.values(), strict=True)),
        "log_prior": log_prior if remainder else None,
        "predict": partial(_panels, likelihood, rows),
        "evidence_note": LINEAR_NOTE if is_linear.any() else "",
    }
    try:
        return checked_model(own, options, "radvel", posterior.logprob_array)
    finally:
        vector.vector[:] = start


def _subjects(prior: Any) -> list[str]:
    """Empty for a prior on whole orbits."""
    return [prior.param] if hasattr(prior, "param") else list(getattr(prior, "param_list", ()))


def _limits(name: str, prior: Any) -> tuple[float, float]:
    """A range outside which `prior` is zero."""
    kind, stem = type(prior).__name__, name.rstrip("0123456789")
    planet = int(name[len(stem) :] or 0)
    if kind in ("HardBounds", "Jeffreys", "ModifiedJeffreys"):
        return prior.minval, prior.maxval
    if kind == "PositiveKPrior" and stem in ("k", "logk") and planet <= prior.num_planets:
        return 0, np.inf  # radvel applies it to whichever of the two is in the basis
    if kind == "EccentricityPrior" and planet in prior.planet_list:
        most = prior.upperlims[list(prior.planet_list).index(planet)]
        if stem in ("se", "secosw", "sesinw"):
            return -np.sqrt(most), np.sqrt(most)
        if stem in ("e", "ecosw", "esinw"):
            return 0 if stem == "e" else -most, most
    if kind == "NumericalPrior" and name in prior.param_list:
        estimate, index = prior.pdf_estimate, list(prior.param_list).index(name)
        reach = KERNEL_REACH * np.sqrt(estimate.covariance[index, index])
        return estimate.dataset[index].min() - reach, estimate.dataset[index].max() + reach
    if _subjects(prior) == [name] and getattr(prior, "transform_func", None):
        low, high = sorted(np.ravel([prior.transform(u) for u in (0.0, 1.0)]))
        return low, high
    return -np.inf, np.inf


def _prior(name: str, priors: list[Any]) -> tuple[Any, list[Any]]:
    """A prior that can be drawn from, and those of radvel's `priors` that it stands for."""
    lows, highs = np.transpose([(-np.inf, np.inf), *(_limits(name, each) for each in priors)])
    low, high = float(lows.max()), float(highs.min())
    shapes = [each for each in priors if type(each).__name__ in SHAPES][:1]
    covered = shapes + [each for each in priors if type(each).__name__ == "HardBounds"]
    for shape in shapes:
        if type(shape).__name__ != "Gaussian":
            return LogUniform(low, high, -getattr(shape, "kneeval", 0)), covered
        if low == -high == -np.inf:
            return Normal(shape.mu, shape.sigma), covered
        return TruncatedNormal(shape.mu, shape.sigma, low, high), covered
    if name.rstrip("0123456789") == "w" and all(p in covered for p in priors if _subjects(p)):
        if low == -high == -np.inf:
            return Periodic(-np.pi, np.pi), covered
        if np.isclose(high - low, 2 * np.pi):
            return Periodic(low, high), covered
    return flat_between(low, high), covered


def _can_vary(prior: Any, names: list[str]) -> bool:
    """Within the limits that it has set, a prior on orbits may have nothing left to do."""
    match type(prior).__name__:
        case "PositiveKPrior":
            return False
        case "EccentricityPrior":
            return any(name.startswith(("secosw", "sesinw", "ecosw", "esinw")) for name in names)
    return True


def _guess(value: float, prior: Any) -> float:
    inside = getattr(prior, "low", -np.inf) <= value <= getattr(prior, "high", np.inf)
    return value if inside or isinstance(prior, Periodic) else np.nan


def _panels(likelihood: Any, rows: list[int], best: Floats) -> list[Prediction]:
    """Each planet folded on its period, less all else that radvel fits; and the residuals."""
    model, vector, times = likelihood.model, likelihood.vector, likelihood.x
    if not hasattr(likelihood, "errorbars"):
        return []

    def velocity(planet: int, x: Floats, time: Floats) -> Any:
        vector.vector[rows, 0] = x
        return model._forward_model(time, model.params, vector, planet_num=planet)

    def element(name: str, x: Floats) -> float:
        vector.vector[rows, 0] = x
        value = vector.vector[vector.indices[name], 0]
        is_log = name.startswith("per") and "logper" in model.params.basis.name
        return float(np.exp(value) if is_log else value)

    vector.vector[rows, 0] = best
    residuals = likelihood.residuals()
    panel = partial(
        Prediction, error=likelihood.errorbars(), y_label="velocity", series=likelihood.telvec
    )
    panels = []
    for planet in range(1, getattr(model, "num_planets", 0) + 1):
        own, period = partial(velocity, planet), partial(element, f"per{planet}")
        title = f"Planet {planet}, folded on {period(best):.7g}"
        signal, epoch = residuals + own(best, times), partial(element, f"tc{planet}")
        panels.append(panel(own, times, signal, title=title, period=period, epoch=epoch))
    return [*panels, panel(lambda x, t: 0.0, times, residuals, title="Residuals", x_label="time")]
