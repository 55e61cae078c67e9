"""Models from plain functions, in the forms that emcee, nested samplers and PTMCMCSampler take."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import ndtri

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import NEARBY, probe_cube, require_same_transform
from ptmpi.model.adapters.blobs import blob_names, element_names, found_names, spread
from ptmpi.model.adapters.common import as_array, flat_between, named, named_groups
from ptmpi.model.adapters.derived_columns import DerivedColumns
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
    _require_function("log_prob", log_prob)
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
    return _with_blobs(call, priors, vectorized, options)


def from_unit_cube(
    log_likelihood: Callable[..., Any],
    transform: Any,
    names: Sequence[str] | int | None = None,
    *,
    periodic: Iterable[str | int] = (),
    derived_param_names: Sequence[str] = (),
    n_params: int | None = None,
    vectorized: bool = False,
    **options: Any,
) -> Model:
    """A likelihood and a map from the unit cube to its parameters, as nested samplers take them.

    `names` may be just their number, and a nautilus `Prior` needs none. `periodic` holds names,
    indices or flags of the coordinates whose two ends meet. Either function may take PyMultiNest's
    (cube, ndim, nparams). UltraNest's `derived_param_names` or PyMultiNest's `n_params` declare
    columns after the parameters. Blobs are kept if `blobs`, `blobs_dtype` or `blob=True` is given.
    `options` are the keywords of `Model`.
    """
    _require_function("the log-likelihood", log_likelihood)
    if hasattr(transform, "unit_to_physical"):
        log_likelihood, transform, names = _from_nautilus(log_likelihood, transform, names)
    _require_function("transform", transform)
    names = _read_names(names)
    dim, derived = len(names), read_list("derived_param_names", derived_param_names)
    if n_params is not None:
        extra = n_params - dim if isinstance(n_params, int | np.integer) else -1
        if extra < 0 or len(derived) not in (0, extra):
            raise InputError(f"n_params must count {dim} parameters and their derived columns")
        derived = derived or element_names("derived", (extra,))
    width = dim + len(derived)
    own_transform, is_padded = _with_counts(transform, dim, width)
    likelihood, is_multinest = _with_counts(log_likelihood, dim, width)

    def whole_rows(cube: Floats) -> Floats:
        rows = np.pad(cube, [(0, 0), (0, len(derived))])
        if is_padded or n_params:
            return apply_transform(own_transform, rows, vectorized)
        returned = own_transform(cube.copy()) if vectorized else [*map(own_transform, cube.copy())]
        if np.shape(returned) != rows.shape:
            raise ValueError(f"shape {np.shape(returned)[-1:]} in place of {width} columns")
        return np.array(returned, float)

    columns = DerivedColumns(whole_rows, dim)

    def with_columns(x: Any) -> tuple[Any, Floats]:
        points = as_array(x)
        row = (
            np.array([*map(columns.whole_row, points)]) if vectorized else columns.whole_row(points)
        )
        if is_multinest:  # the likelihood may fill in columns too
            return likelihood(row), row[dim:]
        whole = row.copy()
        seen = dict(zip([*names, *derived], whole.T, strict=True)) if isinstance(x, dict) else whole
        # pymultinest.solve shows the likelihood the parameters alone.
        return likelihood(x if n_params else seen), row.T[dim:]

    to_points, batches = (columns.to_points, True) if derived else (own_transform, vectorized)
    prior = UnitCube(_describe(names, periodic, to_points, batches), to_points, batches)
    model = _with_blobs(
        with_columns if derived else likelihood, prior, vectorized, options, derived
    )
    require_same_transform(
        model, lambda u: apply_transform(to_points, u[None], batches)[0], "the transform"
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


def _require_function(role: str, function: object) -> None:
    if not callable(function):
        raise InputError(f"{role} must be a function, not {type(function).__name__}")


def _with_blobs(
    call: Function,
    priors: Any,
    vectorized: bool,
    options: dict[str, Any],
    derived: Sequence[str] = (),
) -> Model:
    """With `derived`, `call` gives the likelihood's own return value, and those columns."""
    blobs, flagged = options.pop("blobs", None), options.pop("blob", False)
    names = blob_names(
        True if flagged and blobs is None else blobs, options.pop("blobs_dtype", None)
    )

    def log_likelihood(x: Any) -> Any:
        returned, columns = call(x) if derived else (call(x), ())
        values = (
            *spread(returned, names or (), len(as_array(x)) if vectorized else None),
            *columns,
        )
        return values if values[1:] else values[0]

    if names is None:
        model = Model(log_likelihood, priors, vectorized, by_name=options.get("by_name", False))
        rows = model.signature.arguments(model.to_points(NEARBY * ndtri(probe_cube(model.dim))))
        returns = (call(model.signature.presented(x[None] if vectorized else x)) for x in rows)
        names = found_names((r[0] if derived else r for r in returns), 1 if vectorized else None)
    return Model(log_likelihood, priors, vectorized, blobs=[*names, *derived], **options)


def _read_parameter_names(given: Any) -> tuple[dict[str, Any], list[str]]:
    """The column or columns of each key, and a name for each column."""
    if not isinstance(given, Mapping):
        given = {name: column for column, name in enumerate(_read_names(given))}
    names: dict[Any, str] = {}
    for key, columns in read_dict("parameter_names", given).items():
        is_list = isinstance(columns, list)
        for index, column in enumerate(columns if is_list else [columns]):
            names[column if isinstance(column, Integral) else -1] = key + f"_{index}" * is_list
    if set(names) != set(range(len(names))):
        raise InputError(f"parameter_names must give every column's index, from 0, not {given!r}")
    return dict(given), [names[column] for column in range(len(names))]


def _from_nautilus(likelihood: Function, prior: Any, names: Any) -> tuple[Function, Transform, Any]:
    free = [key for key, dist in zip(prior.keys, prior.dists, strict=True) if hasattr(dist, "isf")]

    def by_name(x: Any) -> Any:
        return likelihood(prior.physical_to_dictionary(as_array(x)))

    return by_name, prior.unit_to_physical, free if names is None else names


def _with_counts(function: Callable[..., Any], dim: int, width: int) -> tuple[Function, bool]:
    """A function of the cube alone, and whether it took PyMultiNest's further arguments."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # compiled functions may have no signature
        return function, False
    count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    if count not in (3, 4):
        return function, False
    return lambda cube: function(*(as_array(cube), dim, width, -np.inf)[:count]), True


def _describe(
    names: list[str], periodic: Iterable[Any], transform: Transform, vectorized: bool
) -> tuple[Parameter, ...]:
    given = read_list("periodic", periodic)
    is_mask = all(isinstance(each, bool | np.bool_) for each in given)
    turning = named("periodic", np.flatnonzero(given) if is_mask else given, names)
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
    return tuple(parameters)


def _read_names(names: Sequence[str] | int | None) -> list[str]:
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
