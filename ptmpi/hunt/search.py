"""One hunt: send scouts from suspect points, and report the new peaks that matter."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt import suspects
from ptmpi.hunt.climbing import Scouts, climb
from ptmpi.hunt.peaks import shape, weigh
from ptmpi.hunt.scanning import scan
from ptmpi.hunt.terrain import Terrain
from ptmpi.mixture.density import Mixture, combine
from ptmpi.tempering.annealing import normalised

NEGLIGIBLE = np.log(5e-4)  # of the evidence
SPIKE = np.log(60)
FAR_BELOW = 15.0  # nats under the known mass, by a summit's rough width, that need no closer look


@dataclass(frozen=True)
class Catch:
    peaks: Mixture | None  # weighted by mass
    log_mass: float
    examined: Ints  # of the warm points
    rugged: bool  # there are many local summits, so one empty hunt proves little


def _new_peaks(
    terrain: Terrain, scouts: Scouts, rng: np.random.Generator
) -> tuple[list[Mixture], Floats]:
    space, peaks, log_masses = terrain.space, list[Mixture](), list[float]()
    rough = np.linalg.slogdet(scouts.roots)[1] + space.dim * np.log(2 * np.pi) / 2
    # No peak can hold more than its likelihood, as the prior's whole mass is one.
    most = np.minimum(rough + FAR_BELOW + space.dim, -space.log_prior(scouts.latent))
    seen: list[Mixture] = []
    for index in np.argsort(-scouts.height):
        if scouts.recalled[index]:
            continue
        summit, height = scouts.latent[[index]], scouts.height[[index]]
        floor = np.logaddexp.reduce([terrain.log_evidence, *log_masses]) + NEGLIGIBLE
        if not (height + most[index] > floor and terrain.is_surprising(summit, height)):
            continue
        if seen and combine(seen).squared_radii(summit, space).min() < 2 + space.dim / 2:
            continue
        seen.append(shape(terrain, summit[0], height[0], scouts.roots[index]))
        peak, log_mass = weigh(terrain, seen[-1], rng)
        # Any fit leaves some excess inside a known mode; only a large one is a spike.
        if log_mass > floor + SPIKE * terrain.is_home(summit)[0]:
            peaks.append(peak)
            log_masses.append(log_mass)
    return peaks, np.array(log_masses)


def hunt(
    terrain: Terrain,
    cold: Floats,
    guesses: Floats,
    warm: tuple[Floats, Floats],
    count: int,
    rng: np.random.Generator,
) -> Catch:
    """Scan through the first `cold` point, and climb from them all, from the `guesses`, and from
    about `count` each of scanned peaks and `warm` points, which come with their heights."""
    scanned, rugged = scan(terrain, cold[0], rng)
    scanned = scanned[np.argsort(-terrain.height(scanned))[:count]]
    chosen, examined = suspects.choose(terrain, *warm, count, rng)
    starts = np.vstack([cold, guesses, scanned, warm[0][chosen]])
    # Cold scouts go all the way up, since a spike may stand on a known mode.
    scouts = climb(terrain, starts, to_summit=np.arange(len(starts)) < len(cold))
    peaks, log_masses = _new_peaks(terrain, scouts, rng)
    rugged |= bool((~scouts.recalled & ~terrain.is_home(scouts.latent)).sum() > 0.4 * count)
    if not peaks:
        return Catch(None, -np.inf, examined, rugged)
    found = replace(combine(peaks), weights=normalised(log_masses))
    return Catch(found, float(np.logaddexp.reduce(log_masses)), examined, rugged)
