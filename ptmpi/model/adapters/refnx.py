"""A Model from a refnx Objective or GlobalObjective."""

from collections.abc import Callable
from functools import partial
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
from ptmpi.model.distributions import from_scipy
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model
from ptmpi.model.prediction import Prediction
from ptmpi.model.priors import Normal

NOTE = (
    "refnx counts a structure's own constraints and logp_extra as likelihood, so the prior is not "
    "renormalised for them."
)
SHARED_NOTE = " A prior that several objectives share counts once, where refnx counts it for each."
SPIN_STATES = ("++", "+-", "-+", "--")  # the columns of a polarised dataset's Q


def from_refnx(objective: Any, **options: Any) -> Model:
    """`options` are the keywords of `Model`. Evaluating the model sets the varying parameters."""
    require_method(objective, "prior_transform", "a refnx Objective")
    varying, parts = list(objective.varying_parameters()), _parts(objective)
    start = np.array([parameter.value for parameter in varying], dtype=float)
    alpha = objective.alpha if hasattr(objective.alpha, "vary") else None  # a power of the prior
    power = _fixed_power(alpha)
    drawable = [_drawable(parameter.bounds, power) for parameter in varying]
    # With a power that varies, even a uniform prior's constant matters.
    weighted = [each for each, prior in zip(varying, drawable, strict=True) if not prior]
    uses = [id(each) for part in parts for each in part.varying_parameters()]
    repeats = [each for each in varying for _ in range(uses.count(id(each)) - 1)]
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

    def powered(parameters: list[Any]) -> float:
        log_density = float(sum(parameter.logp() for parameter in parameters))
        return log_density if alpha is None or np.isinf(log_density) else alpha.value * log_density

    def log_prior(x: Floats) -> float:
        assign(x)
        return powered(weighted)

    def own_call(x: Floats) -> float:
        log_posterior = float(objective.logpost(x))
        return log_posterior - powered(repeats) if log_posterior > -np.inf else log_posterior

    is_plain = power == 1 and all(prior and is_proper(prior) for prior in drawable)
    transform = objective.prior_transform if is_plain else None
    names = distinct_names(parameter.name for parameter in varying)
    own = {
        "log_likelihood": log_likelihood,
        "priors": {
            name: prior or _support(each.bounds)
            for name, each, prior in zip(names, varying, drawable, strict=True)
        },
        "guess": [each.value if np.isfinite(each.logp()) else np.nan for each in varying],
        "log_prior": log_prior if weighted else None,
        "units": {name: each.units or "" for name, each in zip(names, varying, strict=True)},
        "predict": partial(_panels, parts, assign),
        "evidence_note": NOTE + SHARED_NOTE * any(not hasattr(p.bounds, "lb") for p in repeats),
    }
    try:
        return checked_model(own, options, "refnx", own_call, transform)
    finally:
        assign(start)


def _parts(objective: Any) -> list[Any]:
    if not hasattr(objective, "objectives"):
        return [objective]
    return [part for each in objective.objectives for part in _parts(each)]


def _fixed_power(alpha: Any) -> float | None:
    if alpha is None:
        return 1.0
    return None if alpha.vary or alpha.constraint is not None else float(alpha.value)


def _drawable(bounds: Any, power: float | None) -> Any:
    """The prior to this power, if it has a closed form."""
    if power is None:
        return None
    if hasattr(bounds, "lb"):
        return _support(bounds)
    prior = from_scipy(getattr(bounds, "rv", None))
    if power == 1:
        return prior
    return (
        Normal(prior.mean, prior.width / power**0.5)
        if type(prior) is Normal and power > 0
        else None
    )


def _support(bounds: Any) -> Flat:
    if hasattr(bounds, "lb"):
        return flat_between(bounds.lb, bounds.ub)
    prior = from_scipy(getattr(bounds, "rv", None))
    return flat_between(*prior.support()) if prior else Flat()


def _panels(parts: list[Any], assign: Callable[[Floats], None], best: Floats) -> list[Prediction]:
    from refnx.reflect import sld_profile

    def theory(part: Any, rows: Any, x: Floats) -> Any:
        assign(x)
        return part.generative()[rows]

    def profile(structure: Any, magnetic: bool, x: Floats) -> Any:
        assign(x)
        return sld_profile(structure.slabs()[:, [0, 5 if magnetic else 1, 2, 3]])

    curves, profiles = [], []
    for part, title in zip(parts, distinct_titles(each.data.name for each in parts), strict=True):
        data, model, reflects = part.data, part.model, hasattr(part.model, "dq")
        states = {"": data.x} if np.ndim(data.x) == np.ndim(data.y) == 1 else {}
        if reflects and np.shape(data.x)[1:] == (len(SPIN_STATES),):
            states = dict(zip(SPIN_STATES, data.x.T, strict=True))
        for spin, x in states.items():
            if part.weighted and (rows := np.isfinite(x)).any():
                own, columns = (
                    partial(theory, part, rows),
                    (x[rows], data.y[rows], data.y_err[rows]),
                )
                curves.append(measured_panel(own, columns, title, reflects, spin))
        stacks = [model.structure] if hasattr(model, "structure") else []
        stacks = getattr(model, "structures", stacks) if reflects else []
        for stack, magnetic, label in profiles_of(stacks, title * (len(parts) > 1), "is_magnetic"):
            profiles.append(profile_panel(partial(profile, stack, magnetic), best, label))
    return curves + profiles
