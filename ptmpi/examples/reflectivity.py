"""A measured reflectivity curve. refnx reads the file, and computes and smears the theory."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.options import read_choice, read_count
from ptmpi.model import Prediction, gaussian_log_likelihood
from ptmpi.model.adapters.common import measured_panel

try:
    from refnx.dataset import load_data
    from refnx.reflect import reflectivity
except ModuleNotFoundError as missing:
    raise InputError("the reflectometry examples need refnx: pip install refnx") from missing

FWHM = float(np.sqrt(8 * np.log(2)))  # in standard deviations
MOST_NODES = 2000


@dataclass(frozen=True)
class Measurement:
    name: str
    q: Floats  # (m,), 1/Å, rising
    measured: Floats
    error: Floats
    resolution: Floats  # the FWHM of q
    nodes: int  # for each point's integral over its resolution

    def theory(self, slabs: Floats, scale: float, background: float) -> Floats:
        """Rows of `slabs`, from the beam side: thickness, SLD, imaginary SLD, roughness."""
        smearing = {"dq": self.resolution, "quad_order": self.nodes}
        return np.asarray(reflectivity(self.q, slabs, scale, background, threads=1, **smearing))

    def log_likelihood(self, theory: Floats, error_scale: float = 1.0) -> float:
        return float(gaussian_log_likelihood(self.measured - theory, error_scale * self.error))

    def panel(self, theory: Callable[[Floats], Floats]) -> Prediction:
        data = (self.q, self.measured, self.error)
        return measured_panel(theory, data, self.name, reflectivity=True)


def read_measurement(path: str, resolution: str, nodes: str) -> Measurement:
    """`resolution` says what a text file's fourth column is, "fwhm" or "sigma", or replaces it with
    a constant FWHM such as "5%". An ORSO file states its own.
    """
    if not Path(path).is_file():
        raise InputError(f"no data file {path}")
    try:
        data = load_data(path)
    except (RuntimeError, ValueError) as cause:
        raise InputError(f"refnx cannot read {path}: {cause}") from cause
    if data.y_err is None:
        raise InputError(f"{path} needs the columns Q, R and dR")
    columns = np.array([data.x, data.y, data.y_err, _resolution(path, data, resolution)])
    bad = ~np.isfinite(columns).all(axis=0) | (columns[[0, 2, 3]] <= 0).any(axis=0)
    if bad.any():
        raise InputError(f"{path}: Q, dR and dQ must be positive, unlike at Q = {data.x[bad][0]:g}")
    q, measured, error, width = columns[:, np.argsort(data.x, kind="stable")].copy()
    count = read_count("nodes", nodes, range(9, MOST_NODES + 1))
    return Measurement(Path(path).name, q, measured, error, width, count)


def _resolution(path: str, data: Any, resolution: str) -> Any:
    if percent := re.fullmatch(r"(\d*\.?\d+)%", resolution):
        return data.x * float(percent[1]) / 100
    if data.x_err is None:
        raise InputError(f"{path} has no dQ column: give its FWHM, as in resolution=5%")
    width = read_choice("resolution", resolution, {"fwhm": 1.0, "sigma": FWHM})
    return data.x_err * (1.0 if hasattr(data, "orso") else width)  # refnx makes ORSO's a FWHM
