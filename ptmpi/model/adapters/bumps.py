"""A Model from a bumps or refl1d FitProblem."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.common import (
    checked_model,
    distinct_names,
    flat_between,
    is_proper,
    require_method,
)
from ptmpi.model.adapters.panels import distinct_titles, measured_panel, profile_panel, profiles_of
from ptmpi.model.calls import UndefinedError
from ptmpi.model.distributions import from_scipy
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model
from ptmpi.model.prediction import Prediction
from ptmpi.model.priors import TruncatedNormal

NOTE = (
    "bumps leaves the Gaussian constant out of its likelihood, so compare this evidence only "
    "with other bumps fits to the same data."
)
SPIN_STATES = ("--", "-+", "+-", "++")  # in the order of a polarised probe's cross sections
PROFILE_STEP = 0.5  # Å


def from_bumps(problem: Any, **options: Any) -> Model:
    """`options` are the keywords of `Model`. Evaluating the model sets the problem's parameters."""
    from bumps.parameter import unique

    require_method(problem, "model_nllf", "a bumps FitProblem")
    problem.model_reset()  # a script may free parameters after it has made the problem
    free, start = list(problem.parameters), problem.getp()
    drawable = [_drawable(parameter.prior, parameter.limits) for parameter in free]
    limited = [each for each in unique(problem.model_parameters()) if _has_prior(each)]
    # What remains of the prior: soft bounds, and limits on expressions of the free parameters.
    remainder = [parameter for parameter, prior in zip(free, drawable, strict=True) if not prior]
    remainder += [parameter for parameter in limited if _is_computed(parameter)]
    # bumps 1.0.3 leaves a normal prior without limits out of its own sum.
    overlooked = [each for each in limited if hasattr(each, "has_prior") and not each.has_prior()]

    def log_prior() -> float:
        cost, failing = problem.constraints_nllf()
        return -np.inf if failing else -float(cost + sum(each.nllf() for each in remainder))

    def own_call(x: Floats) -> float:
        cost = problem.nllf(x) + sum(each.nllf() for each in overlooked)
        failing = problem.constraints_nllf()[1] or problem.parameter_nllf()[1]
        return -np.inf if failing else -float(cost)

    def own_transform(u: Floats) -> list[float]:
        return [
            each.prior.put01(value)
            if prior and is_proper(prior) and id(each) not in map(id, overlooked)
            else np.nan
            for each, prior, value in zip(free, drawable, u, strict=True)
        ]

    names = distinct_names(problem.labels())
    constrained = remainder or problem.constraints or _has_constraints_function(problem)
    own = {
        "log_likelihood": partial(_at, problem, lambda: -float(problem.model_nllf())),
        "priors": {name: prior or Flat() for name, prior in zip(names, drawable, strict=True)},
        "guess": [each.value if np.isfinite(each.nllf()) else np.nan for each in free],
        "log_prior": partial(_at, problem, log_prior) if constrained else None,
        "predict": partial(_panels, problem),
        "evidence_note": NOTE,
    }
    try:
        return checked_model(own, options, "bumps", own_call, own_transform)
    finally:
        problem.setp(start)


def _at(problem: Any, function: Callable[[], float], x: Floats) -> float:
    try:
        problem.setp(x)
        return function()
    except MemoryError:
        raise
    except Exception as error:  # bumps treats an exception as it does a NaN
        raise UndefinedError from error


def _has_prior(parameter: Any) -> bool:
    return type(getattr(parameter, "prior", None)).__name__ not in ("NoneType", "Unbounded")


def _has_constraints_function(problem: Any) -> bool:
    """Up to bumps 1.0.3, the constraints could be one function that returns a cost."""
    function = getattr(problem, "_constraints_function", None)
    return function != getattr(problem, "_null_constraints_function", None)


def _drawable(bounds: Any, limits: tuple[float, float]) -> Any:
    match type(bounds).__name__:
        case "Bounded" | "Unbounded" | "BoundedBelow" | "BoundedAbove":
            return flat_between(*bounds.limits)
        case "BoundedNormal":
            return TruncatedNormal(bounds.mean, bounds.std, *bounds.limits)
        case "Normal" if np.isfinite(limits).any():  # bumps 1.0.3 keeps these apart from the prior
            return TruncatedNormal(bounds.mean, bounds.std, *limits)
        case "Normal" | "Distribution":
            return from_scipy(bounds.dist)
    return None


def _is_computed(parameter: Any) -> bool:
    source = parameter
    while hasattr(source, "slot"):
        source = source.slot
    if source is not parameter.slot and type(source).__name__ == "Variable":
        return True  # tied to another parameter, whose range may be wider than its own
    return type(source).__name__ not in ("Variable", "Constant")


def _panels(problem: Any, best: Floats) -> list[Prediction]:
    """For refl1d experiments, with their SLD profiles, and for bumps curves of one variable."""

    def of_model(index: int, function: Callable[[Any], Any], x: Floats) -> Any:
        problem.setp(x)
        for number, fitness in enumerate(problem.models):  # which is active only inside the loop
            if number == index:
                return function(fitness)

    models, curves, profiles = list(problem.models), [], []
    titles = distinct_titles(getattr(each, "name", "") for each in models)
    for index, (fitness, title) in enumerate(zip(models, titles, strict=True)):
        if not hasattr(fitness, "probe"):
            if hasattr(fitness, "theory") and (data := _columns(fitness, "x y dy")):
                own = partial(of_model, index, methodcaller("theory"))
                curves.append(measured_panel(own, data, title, reflectivity=False))
            continue
        probe = fitness.probe
        for state, each in enumerate(probe.xs) if probe.polarized else [(None, probe)]:
            if data := _columns(each, "Q R dR"):
                own = partial(of_model, index, partial(_reflectivity, state))
                spin = "" if state is None else SPIN_STATES[state]
                curves.append(measured_panel(own, data, title, spin=spin))
        parts = [each for each in getattr(fitness, "parts", [fitness]) if hasattr(each, "sample")]
        for part, magnetic, label in profiles_of(parts, title * (len(models) > 1), "ismagnetic"):
            own = partial(of_model, index, partial(_profile, part, magnetic))
            profiles.append(profile_panel(own, best, label))
    return curves + profiles


def _reflectivity(state: int | None, experiment: Any) -> Any:
    curves = experiment.reflectivity()
    return (curves if state is None else curves[state])[1]


def _profile(part: Any, magnetic: bool, _: Any) -> Any:
    if magnetic:
        return part.magnetic_smooth_profile(PROFILE_STEP)[::3]  # z, rho, irho, rhoM, thetaM
    return part.smooth_profile(PROFILE_STEP)[:2]


def _columns(source: Any, fields: str) -> list[Any]:
    """Empty unless all are there, in one dimension."""
    columns = [getattr(source, field, 0) for field in fields.split()]
    return columns if all(np.ndim(each) == 1 for each in columns) else []
