"""Parallel tempering over MPI for black-box likelihoods with many peaks."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that `ptmpi --help` imports neither NumPy nor MPI.
_NAMES = {
    "ptmpi.api": "load sample",
    "ptmpi.best_fit": "find_best_fit",
    "ptmpi.errors": "InputError ModelError StorageError",
    "ptmpi.model": "Flat GaussianProcess Model Periodic Prediction as_model from_bilby from_bumps "
    "from_enterprise from_log_prior from_log_probability from_numpyro from_radvel from_refnx "
    "from_unit_cube gaussian_log_likelihood",
    "ptmpi.kernels.jump": "Jump",
    "ptmpi.report.comparison": "compare",
    "ptmpi.result": "Result",
    "ptmpi.selection": "select",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from ptmpi.api import load as load
    from ptmpi.api import sample as sample
    from ptmpi.best_fit import find_best_fit as find_best_fit
    from ptmpi.errors import InputError as InputError
    from ptmpi.errors import ModelError as ModelError
    from ptmpi.errors import StorageError as StorageError
    from ptmpi.kernels.jump import Jump as Jump
    from ptmpi.model import *  # noqa: F403
    from ptmpi.report.comparison import compare as compare
    from ptmpi.result import Result as Result
    from ptmpi.selection import select as select
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ptmpi' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
