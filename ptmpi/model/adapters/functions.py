"""Models from plain functions, in the forms that emcee and PTMCMCSampler take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ptmpi.errors import InputError
from ptmpi.model.adapters.blobs import with_blobs
from ptmpi.model.adapters.common import as_array, flat_between, named_groups, read_names
from ptmpi.model.adapters.enterprise import refuse_stale_cache
from ptmpi.model.calls import Function, require_function
from ptmpi.model.declaration import Guess, read_dict, read_list, read_numbers
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model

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
    parameter_names: Sequence[str] | Mapping[str, Any] | None = None,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    vectorized: bool = False,
    **options: Any,
) -> Model:
    """An emcee-style `log_prob(x, *args, **kwargs)`.

    `bounds` holds (low, high) or `Periodic` for each parameter, by name or in order; None is an
    open end. With emcee's `parameter_names`, `x` is a dict. Blobs are kept if `blobs` or
    `blobs_dtype` is given. `options` are the keywords of `Model`.
    """
    require_function("log_prob", log_prob)
    extras, keywords = read_list("args", args), read_dict("kwargs", kwargs)
    columns: dict[str, Any] = {}
    if parameter_names is not None:
        columns, listed = _read_parameter_names(parameter_names)
        names = listed if names is None else names
        if isinstance(bounds, Mapping) and set(bounds) == set(names):
            bounds = {name: bounds[name] for name in names}
    priors = _read_bounds(bounds, names)
    if columns and list(priors) != list(names or ()):
        raise InputError(f"bounds must be in order, or by these names: {', '.join(names or ())}")

    def call(x: Any) -> Any:
        given = {name: as_array(x).T[column] for name, column in columns.items()} or x
        return log_prob(given, *extras, **keywords)

    options.setdefault("evidence_note", MERGED_NOTE)
    return with_blobs(call, priors, vectorized, options)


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
        priors = dict.fromkeys(read_names(own if names is None else names), Flat())
    else:
        raise InputError("a log_prior cannot be drawn from: give a guess inside it, or bounds")
    options |= {"guess": guess, "groups": named_groups(groups, list(priors))}
    model = Model(log_likelihood, priors, log_prior=log_prior, **options)
    refuse_stale_cache(model)
    return model


def _read_parameter_names(given: Any) -> tuple[dict[str, Any], list[str]]:
    """The column or columns of each key, and a name for each column."""
    if not isinstance(given, Mapping):
        given = {name: column for column, name in enumerate(read_names(given))}
    names: dict[Any, str] = {}
    for key, columns in read_dict("parameter_names", given).items():
        is_list = isinstance(columns, list)
        for index, column in enumerate(columns if is_list else [columns]):
            names[column if isinstance(column, Integral) else -1] = key + f"_{index}" * is_list
    if set(names) != set(range(len(names))):
        raise InputError(f"parameter_names must give every column's index, from 0, not {given!r}")
    return dict(given), [names[column] for column in range(len(names))]


def _read_bounds(bounds: Bounds, names: Sequence[str] | None) -> dict[str, Any]:
    if not isinstance(bounds, Mapping):
        bounds = read_list("bounds", bounds)
        listed = read_names(len(bounds) if names is None else names)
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
