"""A measured reflectivity curve. refnx computes and smears the theory."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.curve_table import COLUMNS, read_curve
from ptmpi.examples.options import read_count
from ptmpi.model import Prediction, gaussian_log_likelihood
from ptmpi.model.adapters.common import measured_panel

try:
    from refnx.reflect import reflectivity
except ModuleNotFoundError as missing:
    raise InputError("the reflectometry examples need refnx: pip install refnx") from missing

FILE_OPTIONS = ("unit", *COLUMNS.roles)
MOST_NODES = 2000


@dataclass(frozen=True)
class Measurement:
    name: str
    q: Floats  # (m,), 1/Å, rising
    measured: Floats
    error: Floats
    resolution: Floats  # the FWHM of q
    nodes: int  # for each point's integral over its resolution
    summary: str = ""  # what was read

    def theory(self, slabs: Floats, scale: float, background: float) -> Floats:
        """Rows of `slabs`, from the beam side: thickness, SLD, imaginary SLD, roughness."""
        smearing = {"dq": self.resolution, "quad_order": self.nodes}
        return np.asarray(reflectivity(self.q, slabs, scale, background, threads=1, **smearing))

    def log_likelihood(self, theory: Floats, error_scale: float = 1.0) -> float:
        return float(gaussian_log_likelihood(self.measured - theory, error_scale * self.error))

    def panel(self, theory: Callable[[Floats], Floats]) -> Prediction:
        data = (self.q, self.measured, self.error)
        return measured_panel(theory, data, self.name, reflectivity=True)


def read_measurement(
    path: str, resolution: str = "", nodes: str = "17", dataset: str = "", **options: str
) -> Measurement:
    """`resolution` says what a text file's dQ is, "fwhm" or "sigma", or replaces it with a
    constant FWHM such as "5%". The `options` are those in `FILE_OPTIONS`.
    """
    count = read_count("nodes", nodes, range(9, MOST_NODES + 1))
    unit = options.pop("unit", "")
    columns, summary = read_curve(path, options, unit, resolution, dataset)
    q, measured, error, width = columns[:, np.argsort(columns[0], kind="stable")].copy()
    return Measurement(Path(path).name, q, measured, error, width, count, summary)


def take_file_options(words: dict[str, str]) -> dict[str, str]:
    """Remove from `words` those that say how to read a curve."""
    return {key: words.pop(key) for key in FILE_OPTIONS if key in words}
