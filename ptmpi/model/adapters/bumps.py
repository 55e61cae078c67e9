"""A Model from a bumps or refl1d FitProblem."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.agreement import require_same_density, require_same_transform
from ptmpi.model.adapters.common import (
    checked_model,
    distinct_names,
    flat_between,
    is_proper,
    measured_panel,
    require_method,
)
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

    def check(model: Model) -> None:
        require_same_transform(model, own_transform, "bumps")
        require_same_density(model, own_call, "bumps", with_prior=True)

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
        return checked_model(own, options, check)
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
    """For unpolarised refl1d experiments and for bumps curves of one variable."""

    def theory(index: int, x: Floats) -> Any:
        problem.setp(x)
        for number, fitness in enumerate(problem.models):  # which makes each active in turn
            if number == index:
                return fitness.reflectivity()[1] if hasattr(fitness, "probe") else fitness.theory()

    panels = []
    for index, fitness in enumerate(list(problem.models)):
        reflects = hasattr(fitness, "probe")
        source, fields = (fitness.probe, "Q R dR") if reflects else (fitness, "x y dy")
        x, y, error = (np.asarray(getattr(source, field, None)) for field in fields.split())
        if x.ndim == y.ndim == error.ndim == 1 and (reflects or hasattr(fitness, "theory")):
            title = getattr(fitness, "name", None) or ""
            panels.append(measured_panel(partial(theory, index), (x, y, error), title, reflects))
    return panels
