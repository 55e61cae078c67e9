"""A Model from an enterprise PTA, or from a HyperModel of enterprise_extensions."""

from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import ModelError
from ptmpi.model.adapters.agreement import NATS, NEARBY
from ptmpi.model.adapters.common import checked_model, named_groups, require_method
from ptmpi.model.adapters.enterprise_priors import EnterprisePriors
from ptmpi.model.model import Model

NOTE = (
    "enterprise's likelihood has a constant that depends on its version and on the timing model, "
    "so compare this evidence only with others for the same data and version."
)
HYPER_NOTE = " It is the mean over the models, each with its log_weight. Shared priors count once."
STALE_CACHE = "_cache__construct_prior", "_cache_list__construct_prior"  # see `refuse_stale_cache`


def from_enterprise(pta: Any, **options: Any) -> Model:
    """The columns are `pta.param_names`, so enterprise's `groups` and `jumps` apply as they are.

    `options` are the keywords of `Model`. By default each signal's parameters are a group.
    """
    require_method(pta, "get_lnlikelihood", "an enterprise PTA or HyperModel")
    is_hyper, names = hasattr(pta, "models"), list(map(str, pta.param_names))
    arrays = list(pta.models.values()) if is_hyper else [pta]
    signals = [each for array in arrays for pulsar in array.values() for each in pulsar._signals]
    priors = EnterprisePriors(arrays, names)
    # A HyperModel's own log-prior counts a shared parameter once for each model.
    log_prior = priors.log_density if is_hyper else pta.get_lnprior

    def log_likelihood(x: Floats) -> Any:
        for signal in signals:
            for cache in STALE_CACHE:
                vars(signal).pop(cache, None)
        return pta.get_lnlikelihood(x)

    guess = options.get("guess")
    groups = options.pop("groups", dict.fromkeys(tuple(each.param_names) for each in signals))
    own = priors.keywords(jumps=bool(options.get("jumps")), guess=guess is not None) | {
        "log_likelihood": log_likelihood,
        "guess": guess,
        "groups": named_groups(groups, names),
        "evidence_note": NOTE + HYPER_NOTE * is_hyper,
    }
    return checked_model(own, options, "enterprise", lambda x: log_likelihood(x) + log_prior(x))


def refuse_stale_cache(model: Model) -> None:
    """Name the cause, if the likelihood is a PTA's own method and does not repeat."""
    pta = getattr(model.log_likelihood, "__self__", None)
    if not type(pta).__module__.startswith("enterprise"):
        return
    x, y = NEARBY * model.space.draw(np.random.default_rng(0), 2)
    first, _, again = model.evaluate(np.array([x, y, x]), nan_is_zero=True).log_likelihood
    if not np.isclose(first, again, rtol=0, atol=NATS):
        raise ModelError(
            "the log-likelihood gave two values for one point. enterprise 3.5.0 has a stale cache: "
            "a Gaussian process's _construct_prior remembers two points but keeps one spectrum, so "
            "L(x), L(y), L(x) ends with L(y). Use ptmpi.from_enterprise(pta), which empties it"
        )
