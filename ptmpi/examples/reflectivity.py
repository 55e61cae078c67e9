"""A measured reflectivity curve. refnx reads the file and does the transfer matrix."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.ndimage import minimum_filter1d

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.options import read_choice
from ptmpi.model import Prediction, gaussian_log_likelihood
from ptmpi.model.adapters.common import measured_panel

try:
    from refnx.dataset import load_data
    from refnx.reflect import abeles
except ModuleNotFoundError as missing:
    raise InputError("the reflectometry examples need refnx: pip install refnx") from missing

FWHM = float(np.sqrt(8 * np.log(2)))  # in standard deviations
REACH = 4.5  # of the resolution function, in standard deviations
EDGE = 0.025  # 1/Å; critical edges lie below this, and their kinks need closer nodes
MOST_NODES = 50_000


@dataclass(frozen=True)
class Measurement:
    name: str
    q: Floats  # (m,), 1/Å, rising
    reflectivity: Floats
    error: Floats
    resolution: Floats  # one standard deviation of q

    def theory(self, slabs: Floats, scale: float, background: float) -> Floats:
        """Rows of `slabs`, from the beam side: thickness, SLD, imaginary SLD, roughness."""
        nodes, weights = self._quadrature
        return np.asarray(scale * (weights @ abeles(nodes, slabs, threads=1)) + background)

    def log_likelihood(self, theory: Floats, error_scale: float = 1.0) -> float:
        return float(gaussian_log_likelihood(self.reflectivity - theory, error_scale * self.error))

    def panel(self, theory: Callable[[Floats], Floats]) -> Prediction:
        data = (self.q, self.reflectivity, self.error)
        return measured_panel(theory, data, self.name, reflectivity=True)

    @cached_property
    def _quadrature(self) -> tuple[Floats, Any]:
        """Neighbouring points share nodes, which needs several times fewer than a rule for each."""
        ends = self.q[[0, -1]] + REACH * self.resolution[[0, -1]] * [-1, 1]
        fine = np.geomspace(max(ends[0], self.q[0] / 100), ends[1], 20_000)
        # The narrowest resolution nearby sets the spacing, where angles of incidence overlap.
        relative = minimum_filter1d(self.resolution / self.q, 9)
        density = (2 + 10 * np.exp(-((fine / EDGE) ** 4))) / (
            fine * np.interp(fine, self.q, relative)
        )
        count = np.cumsum(density * np.gradient(fine))
        if count[-1] > MOST_NODES:
            raise InputError(
                f"{self.name}: the resolution is too fine to be right; check its column"
            )
        nodes = np.interp(np.arange(count[0], count[-1]), count, fine)
        distance = (nodes - self.q[:, None]) / self.resolution[:, None]
        weights = np.exp(-(distance**2) / 2) * np.gradient(nodes) * (np.abs(distance) < REACH)
        return nodes, sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))


def read_measurement(path: str, resolution: str = "fwhm") -> Measurement:
    """`resolution` says what a text file's fourth column is, "fwhm" or "sigma", or replaces it with
    a constant FWHM such as "5%". An ORSO file states its own.
    """
    if not Path(path).is_file():
        raise InputError(f"no data file {path}")
    try:
        data = load_data(path)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"refnx cannot read {path}: {error}") from error
    if data.y_err is None:
        raise InputError(f"{path} needs the columns Q, R and dR")
    columns = np.array([data.x, data.y, data.y_err, _resolution(path, data, resolution)])
    bad = ~np.isfinite(columns).all(axis=0) | (columns[[0, 2, 3]] <= 0).any(axis=0)
    if bad.any():
        raise InputError(f"{path}: Q, dR and dQ must be positive, unlike at Q = {data.x[bad][0]:g}")
    return Measurement(Path(path).name, *columns[:, np.argsort(data.x, kind="stable")])


def _resolution(path: str, data: Any, resolution: str) -> Any:
    if percent := re.fullmatch(r"(\d*\.?\d+)%", resolution):
        return data.x * float(percent[1]) / 100 / FWHM
    if data.x_err is None:
        raise InputError(f"{path} has no dQ column: give its FWHM, as in resolution=5%")
    width = read_choice("resolution", resolution, {"fwhm": FWHM, "sigma": 1.0})
    return data.x_err / (FWHM if hasattr(data, "orso") else width)  # refnx makes ORSO's a FWHM
