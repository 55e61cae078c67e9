"""What several adapters need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.adapters.agreement import RowFunction, require_same_density, require_same_transform
from ptmpi.model.declaration import read_dict, read_list, require_known
from ptmpi.model.flat import Flat
from ptmpi.model.model import Model, RowByRow
from ptmpi.model.prediction import Prediction


def require_method(source: object, method: str, kind: str) -> None:
    if not hasattr(source, method):
        raise InputError(f"expected {kind}, not {type(source).__name__}")


def checked_model(
    own: dict[str, Any],
    options: Mapping[str, Any],
    package: str,
    log_density: RowFunction,
    transform: RowFunction | None = None,
    with_prior: bool = True,
) -> Model:
    """The model with an adapter's `own` keywords and the user's options, if it agrees with the
    package's `log_density` and any unit-cube `transform`.

    Constraints, log_prior and units add to the adapter's. Other options replace them.
    """
    model = Model(**own)
    if transform:
        require_same_transform(model, transform, package)
    require_same_density(model, log_density, package, with_prior=with_prior)
    if not options:
        return model
    if options.get("by_name"):
        own = _taking_dicts(own)
    joined: dict[str, Any] = {
        "constraints": [
            *own.get("constraints", ()),
            *read_list("constraints", options.get("constraints"), alone=callable),
        ],
        "units": own.get("units", {}) | read_dict("units", options.get("units")),
    }
    first, second = own.get("log_prior"), options.get("log_prior")
    joined["log_prior"] = first if second is None else second
    if first and callable(second):
        joined["log_prior"] = lambda x: first(x) + second(x)
    return Model(**own | dict(options) | joined)


def as_array(x: Any) -> Floats:
    """The argument of a model's function, whether or not the model is `by_name`."""
    return np.array(list(x.values())).T if isinstance(x, dict) else np.asarray(x)


def _taking_dicts(own: dict[str, Any]) -> dict[str, Any]:
    """The adapter's functions, for a model whose user asked for `by_name`."""

    def wrapped(function: Any) -> Any:
        if isinstance(function, RowByRow):
            return RowByRow(wrapped(function.function))
        return (lambda x, *rest: function(as_array(x), *rest)) if callable(function) else function

    def predict(best: Any) -> list[Prediction]:
        return [
            replace(
                p, function=wrapped(p.function), period=wrapped(p.period), epoch=wrapped(p.epoch)
            )
            for p in (own["predict"](as_array(best)) if "predict" in own else ())
        ]

    functions = {key: wrapped(own.get(key)) for key in ("log_likelihood", "log_prior")}
    constraints = list(map(wrapped, own.get("constraints", ())))
    return own | functions | {"constraints": constraints, "predict": predict}


def distinct_names(labels: Iterable[str | None]) -> list[str]:
    """Other packages allow blank and repeated names; number those by their column."""
    given = [str(label or "").strip() for label in labels]
    names: list[str] = []
    for column, label in enumerate(given):
        name = label if label and given.count(label) == 1 else f"{label or 'x'}_{column}"
        while name in names or (name != label and name in given):
            name += "_"
        names.append(name)
    return names


def read_names(names: Sequence[str] | int | None) -> list[str]:
    listed = read_list(
        "names", [f"x{i}" for i in range(names)] if isinstance(names, int | np.integer) else names
    )
    if not listed or len({name for name in listed if isinstance(name, str)}) < len(listed):
        raise InputError(f"names must be a list of distinct names, not {names!r}")
    return listed


def named(keyword: str, members: Iterable[str | int], names: list[str]) -> list[str]:
    """`members` are names or indices."""
    by_index = dict(enumerate(names))
    found = [
        by_index.get(int(each), str(each)) if isinstance(each, int | np.integer) else each
        for each in read_list(keyword, members)
    ]
    require_known(keyword, found, names)
    return found


def named_groups(groups: Iterable[Iterable[str | int]], names: list[str]) -> list[list[str]]:
    return [named("groups", group, names) for group in read_list("groups", groups)]


def flat_between(low: float | None, high: float | None) -> Flat:
    """Uniform if both ends are finite."""
    return Flat(-np.inf if low is None else float(low), np.inf if high is None else float(high))


def is_proper(prior: Any) -> bool:
    return not isinstance(prior, Flat) or bool(np.isfinite(prior.high - prior.low))
