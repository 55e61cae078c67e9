"""Turn the points that a search reached into components, and keep those that add mass."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.density.base import WeightedSample
from ptmpi.density.em import improve
from ptmpi.density.mixture import Mixture, combine
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.bfgs import Climbs, parameter_axes
from ptmpi.modes.laplace import laplace
from ptmpi.modes.objective import Objective
from ptmpi.policy import POLICY
from ptmpi.walkers import Walkers
from ptmpi.weights import normalised

VOLUME_SLACK = 15.0  # nats, and two for each parameter, by which BFGS may misjudge a volume
LEAST_SLACK = 3.0  # towards which that falls with each maximum that proves to have no mass
SECOND_TRIES = 1  # of the highest maxima that show no mass, which are measured in other axes
RIDGE_DEPTH = 12.0  # nats, and one for each parameter, under the known modes: lower has no mass
# Climbs into a neck reach any number of high points with no mass, and each takes dim^2 calls to
# measure. After max(FEWEST_EMPTY, EMPTY_CALLS / dim^2) of them in a row, a search measures only
# the few maxima that BFGS takes to be the heaviest.
FEWEST_EMPTY, EMPTY_CALLS, HEAVIEST = 3, 2000, 3


@dataclass(frozen=True)
class Candidate:
    component: Mixture
    log_mass: float  # that it adds, over the known mass


def by_mass(candidates: list[Candidate]) -> Mixture | None:
    if not candidates:
        return None
    weights = normalised(np.array([each.log_mass for each in candidates]))
    return replace(combine([each.component for each in candidates]), weights=weights)


def log_total(candidates: list[Candidate]) -> float:
    """Of the known mass and theirs, over the known mass."""
    return float(np.logaddexp.reduce([0, *(each.log_mass for each in candidates)]))


def _floor(candidates: list[Candidate]) -> float:
    """The log mass that is negligible beside that."""
    return log_total(candidates) + float(np.log(POLICY.negligible_mass))


def _weighed(
    objective: Objective, coverage: Coverage, peak: Mixture, rng: np.random.Generator
) -> Candidate:
    """By importance draws, to which the peak is also refitted."""
    space, count = objective.space, 64 + 6 * objective.space.dim
    latent = peak.draw(count, space, rng)
    values = objective.log_likelihood(latent)
    new = coverage.excess(latent, values, space) > coverage.threshold
    if not new.any():
        return Candidate(peak, -np.inf)
    log_weights = coverage.log_density(latent, values, space) - peak.log_density(latent, space)
    states = Walkers.plain(latent, latent, values).reshape(-1, 1)
    sample = WeightedSample.of(states, normalised(log_weights))
    if sample.count > 4 * space.dim:
        peak = improve(peak, sample, space, passes=1)
    return Candidate(peak, float(np.logaddexp.reduce(log_weights[new]) - np.log(count)))


def new_peaks(
    objective: Objective, coverage: Coverage, climbs: Climbs, rng: np.random.Generator
) -> list[Candidate]:
    """The maxima that add mass, the highest first."""
    space, seen, peaks, empty = objective.space, list[Mixture](), list[Candidate](), 0
    volumes = np.linalg.slogdet(climbs.roots[..., objective.smooth])[1]
    log_likelihood = climbs.value - space.log_prior(climbs.latent)
    new = ~climbs.known & objective.is_underrated(climbs.latent, climbs.value)
    slack = VOLUME_SLACK + 2 * space.dim
    new &= coverage.excess(climbs.latent, log_likelihood, space) > POLICY.underrated
    heaviest = np.flatnonzero(new)[np.argsort(-(climbs.value + volumes)[new])[:HEAVIEST]]
    for index in np.flatnonzero(new)[np.argsort(-climbs.value[new])]:
        if empty >= max(FEWEST_EMPTY, EMPTY_CALLS / space.dim**2) and index not in heaviest:
            continue
        floor = _floor(peaks)
        # No peak can hold more than its likelihood, as the prior's whole mass is one.
        most = min(climbs.value[index] + volumes[index] + slack, log_likelihood[index])
        if most - coverage.log_evidence < floor:
            continue
        top = climbs.latent[index]
        if seen and combine(seen).squared_radii(top[None], space).min() < 2 + space.dim / 2:
            continue  # another climb reached the same maximum
        seen.append(laplace(objective, top, climbs.value[index], climbs.roots[index]))
        peak = _weighed(objective, coverage, seen[-1], rng)
        if peak.log_mass < floor and len(seen) - len(peaks) <= SECOND_TRIES:
            # At the edge of a cliff a climb's axes collapse, and its volume with them.
            at = np.array([index])
            axes = parameter_axes(objective, climbs.latent[at], climbs.value[at], climbs.roots[at])
            again = laplace(objective, top, climbs.value[index], axes[0])
            peak = _weighed(objective, coverage, again, rng)
        if peak.log_mass > floor:
            peaks, empty = [*peaks, peak], 0
        else:  # down towards the constant of a normal's mass, which `volumes` leaves out
            slack, empty = (slack + space.dim + LEAST_SLACK) / 2, empty + 1
    return peaks


def ridge_parts(
    objective: Objective,
    coverage: Coverage,
    crest: Climbs,
    peaks: list[Candidate],
    rng: np.random.Generator,
) -> list[Candidate]:
    """Components at those points of a profile that add mass to the proposal and the new `peaks`.

    They lie in tails and necks, which a climb would only leave for a known mode. As in the nested
    Laplace approximation (Rue, Martino and Chopin 2009), the curvature there gives the volume.
    """
    space, parts = objective.space, list[Candidate]()
    excess = coverage.excess(crest.latent, crest.value - space.log_prior(crest.latent), space)
    top = objective.highest + log_total(peaks)
    is_high = crest.value > top - RIDGE_DEPTH - space.dim
    for index in np.flatnonzero(is_high & (excess > POLICY.underrated)):
        point, value = crest.latent[[index]], crest.value[[index]]
        axes = parameter_axes(objective, point, value)[0]
        part = laplace(objective, point[0], value[0], axes, passes=1)
        parts.append(_weighed(objective, coverage, part, rng))
    return [part for part in parts if part.log_mass > _floor(peaks)]
