"""Planets in a table of radial velocities: Keplerian orbits, and an offset and jitter for each
instrument. The default priors are those of Nelson et al. 2020, AJ 159, 73.

    ptmpi run ptmpi.examples.radial_velocity TABLE [planets=2] [period=2:500] --output runs/star
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.examples.options import adjust_priors, by_family, read_choice, read_count, read_range
from ptmpi.examples.planetary_system import ACTIVITY, ORBIT, System
from ptmpi.examples.velocity_table import read_velocities
from ptmpi.model import Model, Periodic
from ptmpi.model.priors import LogUniform, Normal, Uniform

MOST_PLANETS = 8
UNITS = dict.fromkeys(["period", "gp_decay", "gp_period"], "d")
UNITS |= dict.fromkeys(["amplitude", "offset", "jitter", "gp_amplitude"], "m/s")
UNITS |= {"longitude": "rad", "omega": "rad"}


def model(
    table: str,
    *,
    planets: str = "1",
    noise: str = "white",
    time: str = "",
    velocity: str = "",
    error: str = "",
    instrument: str = "",
    unit: str = "",
    dataset: str = "",
    **ranges: str,
) -> Model:
    """`time`, `velocity`, `error` and `instrument` choose columns, by name or by number from 1.

    Any other word sets a prior's range or fixes a parameter: period=2:500 for every planet,
    period_2=70:80 for one, eccentricity=0 for circular orbits.
    """
    count = read_count("planets", planets, range(MOST_PLANETS + 1))
    activity = read_choice("noise", noise, {"white": False, "gp": True})
    columns = {"time": time, "velocity": velocity, "error": error, "instrument": instrument}
    system = System(read_velocities(table, columns, unit, dataset), count, activity)
    priors = adjust_priors(default_priors(system), _with_circular_orbits(ranges))
    if activity and all(isinstance(priors[name], float) for name in ACTIVITY):
        system = replace(system, fixed_activity=tuple(priors[name] for name in ACTIVITY))
    orbits = [[f"{name}_{planet + 1}" for name in ORBIT] for planet in range(count)]
    alike = len({tuple(priors[name] for name in orbit) for orbit in orbits}) == 1
    derived: dict[str, Any] = {}
    for planet, orbit in enumerate(orbits):
        if not all(isinstance(priors[name], float) for name in orbit[-2:]):
            derived[f"eccentricity_{planet + 1}"] = partial(_shape, np.hypot, system, planet)
            omega = partial(_shape, np.arctan2, system, planet)
            derived[f"omega_{planet + 1}"] = (omega, Periodic(0, 2 * np.pi))
    # The default prior has only 4e-6 of its mass beyond e = 1, which needs no renormalising.
    widened = any(isinstance(priors[name], Uniform) for orbit in orbits for name in orbit[-2:])
    return Model(
        system.log_likelihood,
        priors,
        vectorized=True,
        derived=derived,
        constraints=[system.is_bound] if widened else [],
        units=by_family(UNITS, [*priors, *derived]),
        groups=orbits,
        interchangeable=orbits if alike else (),
        predict=system.panels,
        data_summary=system.data.summary,
    )


def default_priors(system: System) -> dict[str, Any]:
    """In the order that `System` reads. They widen for a star whose velocities exceed them."""
    data = system.data
    centres = [np.median(data.velocity[data.source == i]) for i in range(len(data.instruments))]
    centred = data.velocity - np.take(centres, data.source)
    reach = max(1000.0, float(np.ceil(np.ptp(centred))))
    scatter = LogUniform(0, max(99.0, float(np.ceil(2 * centred.std()))), knee=1)
    # Normal components of width 0.2 give e a Rayleigh prior and omega a uniform one.
    shape = Normal(0, 0.2)
    orbit = (LogUniform(1.25, 1e4), LogUniform(0, reach - 1, knee=1), Periodic(0, 2 * np.pi))
    priors: dict[str, Any] = {
        f"{name}_{planet + 1}": prior
        for planet in range(system.planets)
        for name, prior in zip(ORBIT, (*orbit, shape, shape), strict=True)
    }
    suffixes = [f"_{name}" if name else "" for name in data.instruments]
    for suffix, centre in zip(suffixes, np.round(centres), strict=True):
        priors[f"offset{suffix}"] = Uniform(centre - reach, centre + reach)
    priors |= {f"jitter{suffix}": scatter for suffix in suffixes}
    if system.activity:
        shapes = (LogUniform(1, 1e4), LogUniform(1.25, 1e3), LogUniform(0.1, 3))
        priors |= zip(ACTIVITY, (scatter, *shapes), strict=True)
    return priors


def _with_circular_orbits(ranges: dict[str, str]) -> dict[str, str]:
    """Spell eccentricity=0 in the parameters that are sampled."""
    spelled: dict[str, str] = {}
    for key, value in ranges.items():
        if read_range(key, value) != 0 and key.startswith("eccentricity"):
            raise InputError(f"{key} can only be fixed at 0, for a circular orbit")
        spelled |= {key.replace("eccentricity", part): value for part in ORBIT[-2:]}
    return spelled


def _shape(function: np.ufunc, system: System, planet: int, rows: Floats) -> Floats:
    *_, e_cos, e_sin = system.orbit(rows, planet)
    return np.ravel(function(e_sin, e_cos))
