"""Neutron reflectivity of uniform layers between two media, numbered from the beam side.

ptmpi run ptmpi.examples.layered_film CURVE layers=2 sld_1=3.47 thickness_1=5:50 --output DIR
"""

from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.examples.options import adjust_priors, by_family, read_count
from ptmpi.examples.reflectivity import Experiment, read_measurements
from ptmpi.model import Model

MOST_LAYERS = 20
UNITS = dict.fromkeys(["sld", "magnetic", "front", "back"], "1e-6/Å²")
UNITS |= {"thickness": "Å", "roughness": "Å"}


def model(
    curve: str,
    spin_down: str = "",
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
    to the interface on the beam side of its layer. With `spin_down`, `curve` is spin up, and the
    two see each layer's SLD plus and minus its magnetic SLD.
    """
    paths = [curve, spin_down] if spin_down else [curve]
    curves = read_measurements(paths, resolution, nodes, dataset, words)
    count = read_count("layers", layers, range(MOST_LAYERS + 1))
    priors: dict[str, Any] = {
        "scale": (0.6, 1.2),
        "background": (0, 1e-5),
        "error_scale": 1.0,
        "front": 2.07,
        "back": 6.36,
        "roughness_back": (1, 15),
    }
    for layer in range(1, count + 1):
        priors[f"thickness_{layer}"] = (2, 1000)
        priors[f"sld_{layer}"] = (-0.6, 6.4)
        priors[f"roughness_{layer}"] = (1, 15)
    if spin_down:
        priors |= {f"magnetic_{layer + 1}": (-5, 5) for layer in range(count)}
    film = Experiment(curves, partial(sample, count), ("spin up", "spin down") if spin_down else ())
    return Model(
        lambda x: film.log_likelihood(x, error_scale=x[2]),
        adjust_priors(priors, words),
        units=by_family(UNITS, priors),
        predict=film.panels,
        data_summary=film.summary,
    )


def sample(layers: int, parameters: Floats, spin: int) -> tuple[Floats, float, float]:
    scale, background, _, front, back, last_roughness = parameters[:6]
    slabs, magnetic = np.zeros((layers + 2, 4)), parameters[6 + 3 * layers :]
    slabs[0, 1] = front
    slabs[1:-1, [0, 1, 3]] = parameters[6 : 6 + 3 * layers].reshape(-1, 3)
    slabs[1 : 1 + len(magnetic), 1] += -magnetic if spin else magnetic
    slabs[-1] = 0, back, 0, last_roughness
    return slabs, scale, background
