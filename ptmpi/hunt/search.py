"""One hunt: send scouts from suspect points, and report the new peaks that matter."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ptmpi.arrays import Floats, Ints
from ptmpi.hunt import suspects
from ptmpi.hunt.audition import audition
from ptmpi.hunt.climbing import Scouts, climb
from ptmpi.hunt.frontier import explore
from ptmpi.hunt.hopping import hop
from ptmpi.hunt.peaks import shape, weigh
from ptmpi.hunt.scanning import scan
from ptmpi.hunt.terrain import SURPRISING, Terrain
from ptmpi.mixture.density import Mixture, combine
from ptmpi.tempering.annealing import normalised

NEGLIGIBLE = np.log(5e-4)  # of the evidence
SLIGHT = 4e-3  # all the new peaks together; less is left to the ordinary moves
OUT_OF_REACH = 5.0  # nats of excess at which the chains cannot fill a region in good time
MOST_RUGGED = 6  # parameters that get a closer look in one hunt

SPIKE = np.log(60)


@dataclass(frozen=True)
class Find:
    peaks: Mixture  # weighted by mass
    share: float  # of the posterior, old and new


@dataclass(frozen=True)
class Catch:
    find: Find | None
    examined: Ints  # of the warm points
    rugged: bool  # there are many local summits, so one empty hunt proves little


def _new_peaks(
    terrain: Terrain, scouts: Scouts, excess: float, slack: float, rng: np.random.Generator
) -> Find | None:
    """Weighted by the mass that stands `excess` nats above the mixture; None if that is slight.

    A summit gets a closer look if its rough mass is within `slack` nats of mattering.
    """
    space, peaks, log_masses = terrain.space, list[Mixture](), list[float]()
    rough = np.linalg.slogdet(scouts.roots)[1] + space.dim * np.log(2 * np.pi) / 2
    # No peak can hold more than its likelihood, as the prior's whole mass is one.
    most = np.minimum(rough + slack, -space.log_prior(scouts.latent))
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
        peak, log_mass = weigh(terrain, seen[-1], excess, rng)
        # Any fit leaves some excess inside a known mode; only a large one is a spike.
        inside = terrain.is_home(summit) & (height > terrain.component_heights.max())
        if log_mass > floor + SPIKE * inside[0]:
            peaks.append(peak)
            log_masses.append(log_mass)
    share = float(expit(np.logaddexp.reduce([-np.inf, *log_masses]) - terrain.log_evidence))
    if share < SLIGHT:
        return None
    return Find(replace(combine(peaks), weights=normalised(np.array(log_masses))), share)


def hunt(
    terrain: Terrain,
    cold: tuple[Floats, Floats],
    guesses: Floats,
    warm: tuple[Floats, Floats],
    count: int,
    rng: np.random.Generator,
) -> Catch:
    """Climb from the `guesses`, and from up to `count` each of scanned peaks and warm points.

    `cold` and `warm` are draws from T=1 and from high temperatures, with their heights.
    """
    # Light components serve as often as heavy ones: their axes cross other parts of the space.
    component = terrain.whole.nearest(cold[0], terrain.space)
    odds = 1 / np.bincount(component)[component]
    bases = cold[0][rng.choice(len(odds), 2, p=odds / odds.sum())]
    lines = scan(terrain, bases[:1], np.arange(terrain.space.dim), rng)
    scanned = terrain.tidy(np.vstack([line.other_peaks(terrain) for line in lines]))
    scanned = scanned[np.argsort(-terrain.height(scanned))[:count]]
    rough = sorted((line for line in lines if line.rugged), key=lambda line: -len(line.values))
    for line in rough[:MOST_RUGGED]:
        scanned = np.vstack([scanned, audition(terrain, line, np.vstack([cold[0], warm[0]]), rng)])
    chosen, examined = suspects.choose(terrain, *warm, count, rng)
    starts = np.vstack([bases, guesses, scanned, warm[0][chosen]])
    # Cold scouts go all the way up, since a spike may stand on a known mode.
    scouts = climb(terrain, starts, to_summit=np.arange(len(starts)) < len(bases))
    if rough:
        peaked = [line.column for line in lines if len(line.other_peaks(terrain))]
        scouts = hop(
            terrain,
            scouts,
            np.union1d(peaked, [line.column for line in rough]).astype(np.int64),
            rng,
        )
    strays = (~scouts.recalled & ~terrain.is_home(scouts.latent)).sum()
    rugged = bool(rough or strays > 0.4 * count)
    return Catch(
        _new_peaks(terrain, scouts, SURPRISING, 15 + terrain.space.dim, rng), examined, rugged
    )


def extend(terrain: Terrain, cold: tuple[Floats, Floats], rng: np.random.Generator) -> Find | None:
    """Components for the ends of ridges that the mixture stops short of."""
    return _new_peaks(terrain, explore(terrain, *cold), OUT_OF_REACH, -2, rng)
