"""Packages that only some commands need."""

from importlib import import_module
from typing import Any

from ptmpi.errors import InputError

EXTRAS = {"matplotlib": "report", "arviz": "arviz", "xarray": "arviz", "h5netcdf": "arviz"}


def require(module: str) -> Any:
    """Import `module`, or say what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        extra = EXTRAS[module.partition(".")[0]]
        needed = " ".join(package for package in EXTRAS if EXTRAS[package] == extra)
        raise InputError(
            f"{error.name or module} is not installed. It comes with the extra ptmpi[{extra}], "
            f"or with: pip install {needed}"
        ) from error
