"""Parallel tempering over MPI for black-box likelihoods with many peaks."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that `ptmpi --help` imports neither NumPy nor MPI.
_HOMES = {
    "InputError": "ptmpi.errors",
    "Model": "ptmpi.model",
    "ModelError": "ptmpi.errors",
    "Periodic": "ptmpi.model",
    "Result": "ptmpi.analysis.result",
    "load": "ptmpi.api",
    "sample": "ptmpi.api",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from ptmpi.analysis.result import Result as Result
    from ptmpi.api import load as load
    from ptmpi.api import sample as sample
    from ptmpi.errors import InputError as InputError
    from ptmpi.errors import ModelError as ModelError
    from ptmpi.model import Model as Model
    from ptmpi.model import Periodic as Periodic
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ptmpi' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
