"""A model from a NumPyro program, with its priors, gradient and deterministic sites."""

from collections.abc import Callable
from typing import Any

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.model import Model


def from_numpyro(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Model:
    """The posterior of `model(*args, **kwargs)`, computed in double precision.

    Its latent sites are the parameters, and its observed sites and factors the likelihood.
    Deterministic sites appear in `result.derived`.
    """
    if not callable(model):
        raise InputError(f"expected a NumPyro model function, not {type(model).__name__}")
    try:
        from ptmpi.model.adapters.numpyro_program import Program
    except ImportError as error:
        raise InputError(f"from_numpyro needs the extra ptmpi[numpyro] ({error})") from error
    program = Program(model, args, kwargs)

    def value_and_gradient(points: Floats) -> tuple[Floats, ...]:
        rows, end = program.likelihood(points), 1 + points.shape[1]
        return rows[:, 0], rows[:, 1:end], *rows[:, end:].T

    return Model(
        None,
        program,
        vectorized=True,
        value_and_gradient=value_and_gradient,
        blobs=program.blobs,
        data_summary=program.summary,
    )
