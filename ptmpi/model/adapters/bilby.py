"""A Model from a bilby Likelihood and PriorDict."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.adapters.bilby_priors import BilbyPriors
from ptmpi.model.adapters.common import checked_model, require_method
from ptmpi.model.model import Model, RowByRow
from ptmpi.signatures import signature_of


def from_bilby(likelihood: Any, priors: Any, *, use_ratio: bool = False, **options: Any) -> Model:
    """`use_ratio` samples the likelihood ratio. `options` are the keywords of `Model`.

    Functions among them are vectorised: they take (n, free parameters).
    """
    require_method(likelihood, "log_likelihood", "a bilby Likelihood")
    prior, call = BilbyPriors(priors), _caller(likelihood, use_ratio)

    def own_call(x: Floats) -> Any:
        return call(prior.sample(x)) if prior.allows(x) else -np.inf

    own = {
        "log_likelihood": RowByRow(lambda x: call(prior.sample(x))),
        "priors": prior.unit_cube(),
        "vectorized": True,
        "constraints": prior.constraints(),
        "units": {key: each.unit or "" for key, each in prior.free.items()},
    }
    return checked_model(own, options, "bilby", own_call, prior.rescale, with_prior=False)


def _caller(likelihood: Any, use_ratio: bool) -> Callable[[dict[str, Any]], Any]:
    """A likelihood takes its parameters as an argument or, in the older style, as state."""
    method = likelihood.log_likelihood_ratio if use_ratio else likelihood.log_likelihood
    if "parameters" in signature_of(method).parameters:
        return lambda parameters: method(parameters=parameters)

    if likelihood.parameters is None:
        likelihood.parameters = {}

    def with_state(parameters: dict[str, Any]) -> Any:
        likelihood.parameters.update(parameters)
        return method()

    return with_state
