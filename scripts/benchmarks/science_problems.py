"""Real data with published answers. Each of PROBLEMS makes a Model, given the data folder."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import science_posteriordb
from scipy import stats

from ptmpi.examples import radial_velocity
from ptmpi.examples.velocity_table import read_velocities
from ptmpi.model import Model, gaussian_log_likelihood

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
DMPC_CURVES = [f"refl_dmpc/c_PLP00{run}.dat" for run in (16596, 16601, 16607)]


def dmpc(data=DATA):
    from ptmpi.examples import lipid_bilayer

    return lipid_bilayer.model(*(str(data / curve) for curve in DMPC_CURVES))


def film(data=DATA):
    from ptmpi.examples import layered_film

    oxide = {"thickness_1": "15:50", "sld_1": "3.47"}
    ranges = {"thickness_2": "20:1000", "sld_2": "0.1:6", "background": "1e-9:9e-6"}
    curve = data / "refl_polymer_film/c_PLP0011859_q.txt"
    return layered_film.model(str(curve), layers="2", **oxide, **ranges)


def three_slabs(data=DATA):
    from ptmpi.examples import layered_film

    fixed = {"scale": "1.02", "background": "0", "back": "6.19", "roughness": "3"}
    curve = str(data / DMPC_CURVES[0])
    return layered_film.model(curve, layers="3", thickness="2:60", error_scale="1.5", **fixed)


def toi141(data=DATA):
    """The circular orbits and the priors of radvel's tutorial."""
    table = read_velocities(str(data / "rv_toi141/rvs_toi141.dat"))
    count = len(table.instruments)

    def log_likelihood(rows):
        residuals = table.velocity - rows[:, 6 + table.source]
        for first in (0, 3):
            period, conjunction, amplitude = rows.T[first : first + 3, :, None]
            residuals += amplitude * np.sin(2 * np.pi * (table.time - conjunction) / period)
        return gaussian_log_likelihood(residuals, table.error, rows[:, 6 + count + table.source])

    priors = {
        "period_1": stats.norm(1.007917, 7.3e-5),
        "conjunction_1": stats.norm(2458325.5386, 0.0011),
        "amplitude_1": (0, 100),
        "period_2": (1, 10),
        "conjunction_2": (2458325, 2458330),
        "amplitude_2": (0, 100),
    }
    priors |= {f"offset_{name}": (-100, 100) for name in table.instruments}
    priors |= {f"jitter_{name}": stats.loguniform(1e-3, 100) for name in table.instruments}
    return Model(log_likelihood, priors, vectorized=True)


def peg51(data=DATA):
    return radial_velocity.model(str(data / "rv_51peg/Birkby2017_table1.txt"))


def toi141_blind(data=DATA):
    return radial_velocity.model(str(data / "rv_toi141/rvs_toi141.dat"), planets="2")


def hd164922(data=DATA, planets=2):
    return radial_velocity.model(str(data / "rv_hd164922/164922_fixed.txt"), planets=str(planets))


def hd164922_four(data=DATA):
    return hd164922(data, 4)


def hd10180(data=DATA, planets=7):
    columns = {"time": "1", "velocity": "2", "error": "3", "unit": "km/s"}
    table = str(data / "rv_hd10180/HD10180.kms.rv")
    return radial_velocity.model(table, planets=str(planets), **columns)


def eprv3(planets, data=DATA):
    activity = {"amplitude": 3**0.5, "decay": 50, "period": 20, "smoothness": 0.5}
    fixed = {f"gp_{name}": repr(value) for name, value in activity.items()}
    table = str(data / "eprv3/rvs_0001.txt")
    return radial_velocity.model(table, planets=str(planets), noise="gp", **fixed)


def posteriordb(build, data=DATA):
    return build(json.loads((data / "posteriordb" / build.__name__ / "data.json").read_text()))


PROBLEMS = {build.__name__: build for build in (dmpc, film, three_slabs, toi141, peg51, hd164922)}
PROBLEMS |= {build.__name__: build for build in (toi141_blind, hd164922_four, hd10180)}
PROBLEMS |= {f"eprv3_{planets}": partial(eprv3, planets) for planets in range(3)}
PROBLEMS |= {build.__name__: partial(posteriordb, build) for build in science_posteriordb.MODELS}
