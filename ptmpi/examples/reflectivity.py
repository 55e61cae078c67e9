"""Measured reflectivity curves. refnx computes and smears the theory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.curve_table import COLUMNS, read_curve
from ptmpi.examples.options import read_count
from ptmpi.model import Prediction, gaussian_log_likelihood
from ptmpi.model.adapters.panels import distinct_titles, measured_panel, profile_panel

try:
    from refnx.reflect import reflectivity, sld_profile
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


@dataclass(frozen=True)
class Experiment:
    """Curves that are fitted together."""

    curves: Sequence[Measurement]
    # From the parameters and a curve's index: the slabs that it sees, its scale and background.
    sample: Callable[[Floats, int], tuple[Floats, float, float]]
    spins: Sequence[str] = ()  # if the curves are spin states, which are then drawn together

    def log_likelihood(self, x: Floats, error_scale: float = 1.0) -> float:
        return sum(
            float(gaussian_log_likelihood(c.measured - self._theory(i, x), error_scale * c.error))
            for i, c in enumerate(self.curves)
        )

    def panels(self, best: Floats) -> list[Prediction]:
        """Each curve, and the SLD profile that it sees."""
        titles, fits, profiles = distinct_titles(c.name for c in self.curves), [], []
        for index, (curve, title, spin) in enumerate(zip_longest(self.curves, titles, self.spins)):
            theory, data = partial(self._theory, index), (curve.q, curve.measured, curve.error)
            fits.append(measured_panel(theory, data, "" if spin else title, spin=spin or ""))
            profiles.append(profile_panel(partial(self._profile, index), best, spin or title))
        return fits + profiles

    @property
    def summary(self) -> str:
        return "\n".join(curve.summary for curve in self.curves)

    def _theory(self, index: int, x: Floats) -> Floats:
        return self.curves[index].theory(*self.sample(x, index))

    def _profile(self, index: int, x: Floats) -> Any:
        return sld_profile(self.sample(x, index)[0])


def read_measurement(
    path: str, resolution: str = "", nodes: str = "17", dataset: str = "", **options: str
) -> Measurement:
    """`resolution` says what a text file's dQ is, "fwhm" or "sigma", or replaces it with a
    constant FWHM such as "5%". The `options` are those in `FILE_OPTIONS`.
    """
    count = read_count("nodes", nodes, range(9, MOST_NODES + 1))
    columns, summary = read_curve(path, options, options.pop("unit", ""), resolution, dataset)
    q, measured, error, width = columns[:, np.argsort(columns[0], kind="stable")].copy()
    return Measurement(Path(path).name, q, measured, error, width, count, summary)


def read_measurements(
    paths: Sequence[str], resolution: str, nodes: str, dataset: str, words: dict[str, str]
) -> list[Measurement]:
    """Removes the `FILE_OPTIONS` from `words`. `dataset` may hold a name for each path."""
    options = {key: words.pop(key) for key in FILE_OPTIONS if key in words}
    datasets = dataset.split(",") if "," in dataset and paths[1:] else [dataset] * len(paths)
    if len(datasets) != len(paths):
        raise InputError(f"dataset must be one name or {len(paths)}, not {dataset!r}")
    return [
        read_measurement(path, resolution, nodes, name, **options)
        for path, name in zip(paths, datasets, strict=True)
    ]
