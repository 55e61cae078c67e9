"""A DMPC bilayer on silicon, fitted in three water contrasts at once.

The model is that of Nelson & Prescott 2019, J. Appl. Cryst. 52, 193.

    ptmpi run ptmpi.examples.lipid_bilayer D2O_CURVE MIXTURE_CURVE H2O_CURVE --output DIR
"""

from typing import NamedTuple

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.examples.options import adjust_priors
from ptmpi.examples.reflectivity import Experiment, read_measurements
from ptmpi.model import Model

# SLDs are in 1e-6/Å², scattering lengths in 1e-6 Å, and volumes in Å³.
SILICON, OXIDE, MIXTURE, H2O = 2.07, 3.47, 2.07, -0.56
HEAD_LENGTH, HEAD_VOLUME = 601.0, 319.0
TAIL_LENGTH, TAIL_VOLUME = -292.0, 782.0
LIPID_ROUGHNESS = 3.0


class Bilayer(NamedTuple):
    oxide_thickness: float
    oxide_roughness: float
    oxide_solvation: float
    area_per_molecule: float
    inner_head_thickness: float
    tail_thickness: float
    outer_head_thickness: float
    solvent_roughness: float

    def fits_its_volume(self) -> bool:
        heads = min(self.inner_head_thickness, self.outer_head_thickness)
        area = self.area_per_molecule
        return area * heads >= HEAD_VOLUME and area * self.tail_thickness >= TAIL_VOLUME

    def slabs(self, water: float) -> Floats:
        def lipid(length: float, volume: float, thickness: float, roughness: float) -> list[float]:
            sld = water + (length - volume * water) / (self.area_per_molecule * thickness)
            return [thickness, sld, 0, roughness]

        oxide = OXIDE + self.oxide_solvation * (water - OXIDE)
        return np.array(
            [
                [0, SILICON, 0, 0],
                [self.oxide_thickness, oxide, 0, self.oxide_roughness],
                lipid(HEAD_LENGTH, HEAD_VOLUME, self.inner_head_thickness, LIPID_ROUGHNESS),
                lipid(TAIL_LENGTH, TAIL_VOLUME, self.tail_thickness, LIPID_ROUGHNESS),
                lipid(TAIL_LENGTH, TAIL_VOLUME, self.tail_thickness, 0),
                lipid(HEAD_LENGTH, HEAD_VOLUME, self.outer_head_thickness, LIPID_ROUGHNESS),
                [0, water, 0, self.solvent_roughness],
            ]
        )


BOUNDS = ((2, 30), (0, 7), (0, 0.5), (52, 65), (4, 11), (10, 17), (4, 11), (0, 5))
PRIORS = dict(zip(Bilayer._fields, BOUNDS, strict=True)) | {
    "d2o_sld": (6.1, 6.36),
    "scale_d2o": (0.9, 1.1),
    "background_d2o": (-5e-7, 1e-6),
    "background_hdmix": (-5e-7, 1e-6),
    "background_h2o": (-5e-7, 1e-6),
}
UNITS = {name: "Å" for name in PRIORS if name.endswith(("thickness", "roughness"))}


def model(
    d2o: str,
    mixture: str,
    h2o: str,
    *,
    resolution: str = "",
    nodes: str = "17",
    dataset: str = "",
    **words: str,
) -> Model:
    """`dataset` is one name for all three files, or three with commas between. Other words are
    as in `layered_film`.
    """
    curves = read_measurements((d2o, mixture, h2o), resolution, nodes, dataset, words)
    contrasts = Experiment(curves, sample)
    return Model(
        contrasts.log_likelihood,
        adjust_priors(PRIORS, words),
        constraints=lambda x: Bilayer(*x[: len(BOUNDS)].tolist()).fits_its_volume(),
        units=UNITS | {"area_per_molecule": "Å²", "d2o_sld": "1e-6/Å²"},
        predict=contrasts.panels,
        data_summary=contrasts.summary,
    )


def sample(parameters: Floats, contrast: int) -> tuple[Floats, float, float]:
    values = parameters.tolist()
    d2o, scale, *backgrounds = values[len(BOUNDS) :]
    slabs = Bilayer(*values[: len(BOUNDS)]).slabs(water=(d2o, MIXTURE, H2O)[contrast])
    return slabs, scale if contrast == 0 else 1.0, backgrounds[contrast]
