"""Neutron reflectivity of uniform layers between two media, numbered from the beam side.

ptmpi run ptmpi.examples.layered_film CURVE layers=2 sld_1=3.47 thickness_1=5:50 --output DIR
"""

from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.examples.options import adjust_priors, by_family, read_count, read_ranges
from ptmpi.examples.reflectivity import Measurement, read_measurement, take_file_options
from ptmpi.model import Model

MOST_LAYERS = 20
UNITS = {
    "thickness": "Å",
    "roughness": "Å",
    "sld": "1e-6/Å²",
    "front": "1e-6/Å²",
    "back": "1e-6/Å²",
}


def model(
    curve: str,
    *,
    layers: str = "1",
    resolution: str = "",
    nodes: str = "17",
    dataset: str = "",
    **words: str,
) -> Model:
    """`q`, `r`, `dr` and `dq` choose columns, and `unit` is that of Q. Any other word sets a
    uniform prior, as thickness_2=20:1000, or fixes a parameter.

    `front` and `back` are the media's SLDs: silicon and D2O unless given. Each roughness belongs
    to the interface on the beam side of its layer.
    """
    data = read_measurement(curve, resolution, nodes, dataset, **take_file_options(words))
    priors: dict[str, Any] = {
        "scale": (0.6, 1.2),
        "background": (0, 1e-5),
        "error_scale": 1.0,
        "front": 2.07,
        "back": 6.36,
        "roughness_back": (1, 15),
    }
    for layer in range(1, read_count("layers", layers, range(MOST_LAYERS + 1)) + 1):
        priors[f"thickness_{layer}"] = (2, 1000)
        priors[f"sld_{layer}"] = (-0.6, 6.4)
        priors[f"roughness_{layer}"] = (1, 15)
    return Model(
        lambda x: data.log_likelihood(theory(data, x), error_scale=x[2]),
        adjust_priors(priors, read_ranges(words)),
        units=by_family(UNITS, priors),
        predict=data.panel(partial(theory, data)),
        data_summary=data.summary,
    )


def theory(data: Measurement, parameters: Floats) -> Floats:
    scale, background, _, front, back, last_roughness = parameters[:6]
    slabs = np.zeros((len(parameters) // 3, 4))
    slabs[0, 1] = front
    slabs[1:-1, [0, 1, 3]] = parameters[6:].reshape(-1, 3)
    slabs[-1] = 0, back, 0, last_roughness
    return data.theory(slabs, scale, background)
