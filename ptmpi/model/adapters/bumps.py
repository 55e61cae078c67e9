"""A Model from a bumps or refl1d FitProblem."""

from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.common import distinct_names, flat_between, measured_panel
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
    problem.model_reset()  # a script may free parameters after it has made the problem
    free = list(problem.parameters)
    drawable = [_drawable(parameter.prior) for parameter in free]
    # What remains of the prior: soft bounds, and limits on expressions of the free parameters.
    remainder = [parameter for parameter, prior in zip(free, drawable, strict=True) if not prior]
    remainder += [parameter for parameter in problem._priors if _is_computed(parameter)]

    def log_likelihood(x: Floats) -> float:
        problem.setp(x)
        return -float(problem.model_nllf())

    def log_prior(x: Floats) -> float:
        problem.setp(x)
        _, failing = problem.constraints_nllf()
        return -np.inf if failing else -sum(float(parameter.nllf()) for parameter in remainder)

    names = distinct_names(problem.labels())
    defaults: dict[str, Any] = {
        "guess": [each.value if np.isfinite(each.nllf()) else np.nan for each in free],
        "log_prior": log_prior if remainder or problem.constraints else None,
        "predict": partial(_panels, problem),
        "evidence_note": NOTE,
    }
    priors = {name: prior or Flat() for name, prior in zip(names, drawable, strict=True)}
    return Model(log_likelihood, priors, **(defaults | options))


def _drawable(bounds: Any) -> Any:
    match type(bounds).__name__:
        case "Bounded" | "Unbounded" | "BoundedBelow" | "BoundedAbove":
            return flat_between(*bounds.limits)
        case "BoundedNormal":
            return TruncatedNormal(bounds.mean, bounds.std, *bounds.limits)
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
        with problem.push_model(index) as fitness:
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
