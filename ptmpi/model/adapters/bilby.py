"""A Model from a bilby Likelihood and PriorDict."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.model import Model
from ptmpi.model.unit_cube import UnitCube
from ptmpi.record import Parameter


def from_bilby(likelihood: Any, priors: Any, *, use_ratio: bool = False, **options: Any) -> Model:
    """`use_ratio` samples the likelihood ratio. `options` are the keywords of `Model`."""
    from bilby.core.prior import Constraint, JointPrior, PriorDict

    if not isinstance(priors, PriorDict):
        priors = PriorDict(dict(priors))
    priors.convert_floats_to_delta_functions()
    own = {key: prior for key, prior in priors.items() if not isinstance(prior, Constraint)}
    fixed = {key: prior.sample() for key, prior in own.items() if prior.is_fixed}
    names = [key for key in own if key not in fixed]
    if not names:
        raise InputError("the model has no free parameter")
    call = _caller(likelihood, use_ratio)

    def log_likelihood(rows: Floats) -> list[float]:
        return [call(fixed | dict(zip(names, row, strict=True))) for row in rows]

    def allowed(rows: Floats) -> Any:  # rescale knows nothing of constraints
        sample = dict(zip(names, rows.T, strict=True))
        sample |= {key: np.full(len(rows), value) for key, value in fixed.items()}
        return np.asarray(priors.evaluate_constraints(sample)) > 0

    def log_density(rows: Floats) -> Any:
        return np.sum([own[key].ln_prob(x) for key, x in zip(names, rows.T, strict=True)], axis=0)

    parameters = tuple(_describe(key, own[key]) for key in names)
    if any(isinstance(p, JointPrior) or hasattr(p, "condition_func") for p in own.values()):
        cube = UnitCube(parameters, lambda u: np.hstack(priors.rescale(names, u)), False)
    else:
        cube = UnitCube(
            parameters, lambda u: np.column_stack(priors.rescale(names, u.T)), True, log_density
        )
    defaults: dict[str, Any] = {
        "constraints": [allowed] if len(own) < len(priors) else [],
        "units": {key: own[key].unit or "" for key in names},
    }
    return Model(log_likelihood, cube, vectorized=True, **(defaults | options))


def _caller(likelihood: Any, use_ratio: bool) -> Callable[[dict[str, Any]], Any]:
    """A likelihood takes its parameters as an argument or, in the older style, as state."""
    method = likelihood.log_likelihood_ratio if use_ratio else likelihood.log_likelihood
    if "parameters" in inspect.signature(method).parameters:
        return lambda parameters: method(parameters=parameters)

    def with_state(parameters: dict[str, Any]) -> Any:
        likelihood.parameters.update(parameters)
        return method()

    return with_state


def _describe(name: str, prior: Any) -> Parameter:
    low, high = float(prior.minimum), float(prior.maximum)
    if hasattr(prior, "condition_func"):  # its range moves with other parameters
        low, high = -np.inf, np.inf
    periodic = bool(prior.boundary == "periodic" and np.isfinite(high - low))
    words = f"{type(prior).__name__.lower()}({low:.12g}, {high:.12g})"
    return Parameter(name, prior.latex_label or name, "", words, low, high, periodic)
