"""Recognise the objects that can stand for a Model."""

from collections.abc import Callable

from ptmpi.errors import InputError
from ptmpi.model.adapters.bumps import from_bumps
from ptmpi.model.adapters.refnx import from_refnx
from ptmpi.model.model import Model

# Each package's problem is known by a method, which avoids importing the package.
ADAPTERS: dict[str, Callable[[object], Model]] = {
    "model_nllf": from_bumps,
    "varying_parameters": from_refnx,
}


def as_model(source: object) -> Model:
    """A Model as it is, or the one for a bumps or refl1d FitProblem or a refnx Objective."""
    if isinstance(source, Model):
        return source
    for method, adapter in ADAPTERS.items():
        if hasattr(source, method):
            return adapter(source)
    raise InputError(
        "the model must be a ptmpi.Model, a bumps FitProblem or a refnx Objective, "
        f"not {type(source).__name__}"
    )


def is_model(source: object) -> bool:
    return isinstance(source, Model) or any(hasattr(source, method) for method in ADAPTERS)
