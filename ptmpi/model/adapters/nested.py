"""A Model from the two functions that dynesty, nautilus, UltraNest and PyMultiNest take."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import require_same_transform
from ptmpi.model.adapters.blobs import element_names, with_blobs
from ptmpi.model.adapters.common import as_array, named, read_names
from ptmpi.model.adapters.derived_columns import DerivedColumns
from ptmpi.model.calls import Function, require_function
from ptmpi.model.declaration import read_list
from ptmpi.model.model import Model
from ptmpi.model.unit_cube import Transform, UnitCube, apply_transform
from ptmpi.record import Parameter
from ptmpi.signatures import signature_of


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
    require_function("the log-likelihood", log_likelihood)
    if hasattr(transform, "unit_to_physical"):
        log_likelihood, transform, names = _from_nautilus(log_likelihood, transform, names)
    require_function("transform", transform)
    names = read_names(names)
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
    model = with_blobs(with_columns if derived else likelihood, prior, vectorized, options, derived)
    require_same_transform(
        model, lambda u: apply_transform(to_points, u[None], batches)[0], "the transform"
    )
    return model


def _from_nautilus(likelihood: Function, prior: Any, names: Any) -> tuple[Function, Transform, Any]:
    free = [key for key, dist in zip(prior.keys, prior.dists, strict=True) if hasattr(dist, "isf")]

    def by_name(x: Any) -> Any:
        return likelihood(prior.physical_to_dictionary(as_array(x)))

    return by_name, prior.unit_to_physical, free if names is None else names


def _with_counts(function: Callable[..., Any], dim: int, width: int) -> tuple[Function, bool]:
    """A function of the cube alone, and whether it took PyMultiNest's further arguments."""
    try:
        parameters = signature_of(function).parameters.values()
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
