"""Models from plain functions, in the forms that emcee, nested samplers and PTMCMCSampler take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import require_same_transform
from ptmpi.model.adapters.common import flat_between, named, named_groups
from ptmpi.model.adapters.enterprise import refuse_stale_cache
from ptmpi.model.calls import Function
from ptmpi.model.declaration import Guess, read_dict, read_list, read_numbers
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model
from ptmpi.model.unit_cube import Transform, UnitCube, apply_transform
from ptmpi.record import Parameter

Bounds = Mapping[str, Any] | Sequence[Any]
MERGED_NOTE = (
    "The evidence is the mean of exp(log_prob) over the bounds. If log_prob includes a normalised "
    "prior, add the log of the bounds' volume."
)


def from_log_probability(
    log_prob: Callable[..., Any],
    bounds: Bounds,
    *,
    names: Sequence[str] | None = None,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    vectorized: bool = False,
    **options: Any,
) -> Model:
    """An emcee-style `log_prob(x, *args, **kwargs)`, whose blobs are dropped.

    `bounds` holds (low, high) or `Periodic` for each parameter, by name or in order; None is an
    open end. `options` are the keywords of `Model`.
    """

    if not callable(log_prob):
        raise InputError(f"log_prob must be a function, not {type(log_prob).__name__}")
    extras, keywords = read_list("args", args), read_dict("kwargs", kwargs)

    def log_likelihood(x: Floats) -> Any:
        returned = log_prob(x, *extras, **keywords)
        if not vectorized:
            return _without_blobs(returned)
        if isinstance(returned, tuple) and np.shape(returned[0]) == (len(x),):
            return returned[0]
        if isinstance(returned, list | tuple):
            return [_without_blobs(row) for row in returned]
        return returned

    priors = _read_bounds(bounds, names)
    options.setdefault("evidence_note", MERGED_NOTE)
    return Model(log_likelihood, priors, vectorized, **options)


def from_unit_cube(
    log_likelihood: Function,
    transform: Transform,
    names: Sequence[str] | int,
    *,
    periodic: Iterable[str | int] = (),
    vectorized: bool = False,
    **options: Any,
) -> Model:
    """A likelihood and a map from the unit cube to its parameters, as dynesty takes them.

    `names` may be just their number. `periodic` holds names or indices of the coordinates
    whose two ends meet. `options` are the keywords of `Model`.
    """
    if not callable(transform):
        raise InputError(f"transform must be a function, not {type(transform).__name__}")
    names = _read_names(names)
    turning = named("periodic", periodic, names)
    parameters = []
    for column, name in enumerate(names):
        low, high = -np.inf, np.inf
        if name in turning:
            ends = np.full((2, len(names)), 0.5)
            ends[:, column] = 0, 1
            low, high = sorted(apply_transform(transform, ends, vectorized)[:, column].tolist())
            if not 0 < high - low < np.inf:
                raise InputError(
                    f"{name!r} is periodic, but its transform runs from {low} to {high}"
                )
        parameters.append(Parameter(name, name, "", "transform", low, high, name in turning))
    prior = UnitCube(tuple(parameters), transform, vectorized)
    model = Model(log_likelihood, prior, vectorized, **options)
    require_same_transform(
        model, lambda u: apply_transform(transform, u[None], vectorized)[0], "the transform"
    )
    return model


def from_log_prior(
    log_likelihood: Function,
    log_prior: Function,
    guess: Guess | None = None,
    *,
    names: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    groups: Iterable[Iterable[str | int]] = (),
    **options: Any,
) -> Model:
    """Separate log-likelihood and log-prior functions, as PTMCMCSampler takes them.

    Give a `guess` inside the prior, or `bounds` around it, or both. Only finite bounds give an
    evidence. `groups` hold names or indices. `options` are the keywords of `Model`.
    """
    if bounds is not None:
        priors = _read_bounds(bounds, names)
    elif guess is not None:
        own = list(guess) if isinstance(guess, Mapping) else read_numbers(guess).shape[-1]
        priors = dict.fromkeys(_read_names(own if names is None else names), Flat())
    else:
        raise InputError("a log_prior cannot be drawn from: give a guess inside it, or bounds")
    options |= {"guess": guess, "groups": named_groups(groups, list(priors))}
    model = Model(log_likelihood, priors, log_prior=log_prior, **options)
    refuse_stale_cache(model)
    return model


def _without_blobs(returned: Any) -> Any:
    return returned[0] if isinstance(returned, tuple | list) else returned


def _read_names(names: Sequence[str] | int) -> list[str]:
    listed = read_list(
        "names", [f"x{i}" for i in range(names)] if isinstance(names, int | np.integer) else names
    )
    if not listed or len({name for name in listed if isinstance(name, str)}) < len(listed):
        raise InputError(f"names must be a list of distinct names, not {names!r}")
    return listed


def _read_bounds(bounds: Bounds, names: Sequence[str] | None) -> dict[str, Any]:
    if not isinstance(bounds, Mapping):
        bounds = read_list("bounds", bounds)
        listed = _read_names(len(bounds) if names is None else names)
        if len(listed) != len(bounds) or any(isinstance(each, int | float) for each in bounds):
            raise InputError("bounds must hold one (low, high) for each parameter")
        bounds = dict(zip(listed, bounds, strict=True))
    try:
        return {
            name: flat_between(*ends) if np.shape(ends) == (2,) else ends
            for name, ends in bounds.items()
        }
    except (TypeError, ValueError) as error:
        raise InputError(f"bounds must hold numbers or None: {error}") from error
