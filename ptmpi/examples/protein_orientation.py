"""Which way up does a protein sit on a bilayer? The data are SIMULATED, from a made-up protein.

The protein is a rigid set of beads, with one domain deuterated. It turns by `spin` about its own
axis, tilts, and turns by `azimuth` about the membrane's normal. Specular reflection sees only
heights, so the azimuth's posterior is its prior, the whole circle. A uniform `cos_tilt` makes
every orientation equally likely beforehand. The true spin lies at the seam of its circle.

    ptmpi run ptmpi.examples.protein_orientation --output DIR
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import ndtr

from ptmpi.arrays import Floats
from ptmpi.examples.lipid_bilayer import H2O, Bilayer
from ptmpi.examples.reflectivity import Experiment, Measurement
from ptmpi.model import Model, Periodic

# Positions in Å. The first six beads are a rod; the last four, off its side, are deuterated.
BEADS = np.array(
    [[0, 0, z] for z in range(-25, 26, 10)] + [[10, 0, 20], [20, 0, 20], [20, 10, 20], [14, 6, 10]],
    dtype=float,
)
BEAD_SLD = np.array([1.9] * 6 + [6.6] * 4)  # in H2O
EXCHANGE = 0.18  # the rise in a bead's SLD for each unit of the water's, from labile hydrogens
BEAD_VOLUME, BEAD_WIDTH = 1500.0, 4.0
FOOTPRINT = 700.0  # Å² for each protein at a coverage of one
EDGES = np.arange(0.0, 91.0, 5.0)  # of the slices above the bilayer
BILAYER = Bilayer(12.0, 4.0, 0.1, 57.0, 9.0, 13.8, 6.0, 2.0)
WATERS = (("D2O", 6.36), ("H2O", H2O))
BACKGROUND = 2e-7
TRUTH = {"azimuth": 120.0, "cos_tilt": 0.6, "spin": 358.0, "gap": 3.0, "coverage": 0.6}


def sample(parameters: Floats, contrast: int) -> tuple[Floats, float, float]:
    _, water = WATERS[contrast]
    azimuth, cos_tilt, spin, gap, coverage = parameters
    angles = [np.radians(azimuth), np.arccos(cos_tilt), np.radians(spin)]
    heights = Rotation.from_euler("ZYZ", angles).apply(BEADS)[:, 2]
    heights += BEAD_WIDTH + gap - heights.min()
    share = np.diff(ndtr((EDGES[:, None] - heights) / BEAD_WIDTH), axis=0)  # (slices, beads)
    filled = share * coverage * BEAD_VOLUME / FOOTPRINT / np.diff(EDGES)[:, None]
    slices = np.zeros((len(EDGES), 4))  # the last is the bulk water
    slices[:-1, 0] = np.diff(EDGES)
    slices[:, 1] = water
    slices[:-1, 1] += filled @ (BEAD_SLD + EXCHANGE * (water - H2O) - water)
    slices[0, 3] = BILAYER.solvent_roughness
    return np.vstack([BILAYER.slabs(water)[:-1], slices]), 1.0, BACKGROUND


def simulate(contrast: int) -> Measurement:
    """Errors of 3%, and as much again as the background."""
    q = np.geomspace(0.02, 0.2, 50)
    blank = Measurement(WATERS[contrast][0], q, q, q, resolution=0.08 * q, nodes=11)
    exact = blank.theory(*sample(np.array(list(TRUTH.values())), contrast))
    error = 0.03 * exact + BACKGROUND
    return replace(
        blank, measured=np.random.default_rng(contrast).normal(exact, error), error=error
    )


CONTRASTS = Experiment([simulate(0), simulate(1)], sample)

model = Model(
    CONTRASTS.log_likelihood,
    priors={
        "azimuth": Periodic(0, 360),
        "cos_tilt": (-1, 1),
        "spin": Periodic(0, 360),
        "gap": (0, 10),
        "coverage": (0, 1),
    },
    derived={"tilt": lambda x: np.degrees(np.arccos(x[1]))},
    units={"azimuth": "deg", "spin": "deg", "tilt": "deg", "gap": "Å"},
    predict=CONTRASTS.panels,
)
