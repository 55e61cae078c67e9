"""A Model from a refnx Objective or GlobalObjective."""

from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.common import distinct_names, flat_between, measured_panel
from ptmpi.model.distributions import from_scipy
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model

NOTE = (
    "refnx counts a structure's own constraints and logp_extra as likelihood, so the prior is not "
    "renormalised for them."
)


def from_refnx(objective: Any, **options: Any) -> Model:
    """`options` are the keywords of `Model`. Evaluating the model sets the varying parameters."""
    varying = list(objective.varying_parameters())
    parts = getattr(objective, "objectives", [objective])
    for part in parts:
        if getattr(part.model, "threads", None) == -1:
            part.model.threads = 1  # the default would start a thread for each core on every rank

    def assign(x: Floats) -> None:
        for parameter, value in zip(varying, x, strict=True):
            parameter.value = value

    def log_likelihood(x: Floats) -> float:
        assign(x)
        try:
            return float(objective.logl())
        except RuntimeError as error:
            if "encountered a NaN" in str(error):
                return np.nan
            raise

    def theory(part: Any, x: Floats) -> Any:
        assign(x)
        return part.generative()

    names = distinct_names(parameter.name for parameter in varying)
    drawable = [_drawable(parameter.bounds) for parameter in varying]
    custom = [(i, varying[i].bounds) for i, prior in enumerate(drawable) if not prior]
    defaults: dict[str, Any] = {
        "guess": [_guess(parameter) for parameter in varying],
        "log_prior": (lambda x: sum(bounds.logp(x[i]) for i, bounds in custom)) if custom else None,
        "units": {name: each.units or "" for name, each in zip(names, varying, strict=True)},
        "predict": [_panel(part, partial(theory, part)) for part in parts if _is_curve(part)],
        "evidence_note": NOTE,
    }
    priors = {name: prior or Flat() for name, prior in zip(names, drawable, strict=True)}
    return Model(log_likelihood, priors, **(defaults | options))


def _drawable(bounds: Any) -> Any:
    if hasattr(bounds, "lb"):
        return flat_between(bounds.lb, bounds.ub)
    return from_scipy(getattr(bounds, "rv", None))


def _guess(parameter: Any) -> float:
    return float(parameter.value) if np.isfinite(parameter.logp()) else np.nan


def _is_curve(part: Any) -> bool:
    return bool(part.weighted and np.ndim(part.data.x) == np.ndim(part.data.y) == 1)


def _panel(part: Any, theory: Any) -> Any:
    data = part.data
    reflects = hasattr(part.model, "dq")
    return measured_panel(theory, (data.x, data.y, data.y_err), data.name or "", reflects)
