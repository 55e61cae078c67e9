"""Compare an independent replicate with the main run, in both directions.

What only the replicate reaches is missed mass. What it reaches again shows its power, as in
capture-recapture: a replicate that misses the known modes would miss unknown ones too.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ptmpi.adapt.pool import for_fitting
from ptmpi.arrays import Bools, Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import cluster_sample
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.basins import highest_in_each_basin
from ptmpi.modes.search import search, search_from_warm_points
from ptmpi.phases.attempts import is_notable
from ptmpi.phases.exploration import (
    absorb,
    absorb_first_find,
    objective_of,
    start_count,
    warm_points,
)
from ptmpi.phases.state import SMC, SamplerState, Suspended
from ptmpi.phases.tools import Tools
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.weights import resample

NOISE = 0.2  # over the root of the particles' number: a share of missed mass that may be chance
MASS_THAT_MATTERS = 0.02
COUNTED_MODES = 10  # the heaviest. Among hundreds, the light ones are also the hard ones to reach
FAR = 5.0  # standard deviations of a component's chi-squared, past which a point is not in it


def _recaptures(
    tools: Tools, state: SamplerState, coverage: Coverage, latent: Floats, values: Floats
) -> Floats:
    """The earlier ones, and those of these points that are as high as the nearest known mode."""
    space, mixture = tools.space, state.tuning.cold.mixture
    sample = for_fitting(state.pool, mixture, space)
    known = sample.log_posterior(space)
    mode_of, modes, masses = cluster_sample(mixture, sample, 1, space)
    means = np.bincount(modes, sample.weights * known, len(masses)) / (masses + 1e-300)
    is_high = values > means[mode_of[mixture.nearest(latent, space)]]
    is_high |= coverage.matches(latent, values, space)
    return np.vstack(
        [state.attempts.recaptures, latent[is_high & _is_inside(mixture, latent, space)]]
    )


def _is_inside(mixture: Mixture, latent: Floats, space: Space) -> Bools:
    radii = mixture.squared_radii(latent, space).min(axis=0)
    return np.asarray(radii < space.dim + FAR * np.sqrt(2 * space.dim))


def _with_power(tools: Tools, state: SamplerState) -> SamplerState:
    """With the shares of the known modes that have been recaptured, by mass and by count."""
    space, mixture, points = tools.space, state.tuning.cold.mixture, state.attempts.recaptures
    sample = for_fitting(state.pool, mixture, space)
    mode_of, _, masses = cluster_sample(mixture, sample, 1, space)
    # A point's mode may have been dropped since, for a far heavier one.
    points = points[_is_inside(mixture, points, space)]
    components, firsts = np.unique(mixture.nearest(points, space), return_index=True)
    is_reached = np.isin(np.arange(len(masses)), mode_of[components])
    # Where every mode is light, any mass that matters is in several, and one of them would show.
    several = max(1, MASS_THAT_MATTERS / masses.max())
    heaviest = np.argsort(-masses)[:COUNTED_MODES]
    heaviest = heaviest[masses[heaviest] > POLICY.negligible_mass]
    by_mass, by_count = (
        float(1 - max(0.0, 1 - share) ** several)
        for share in (masses[is_reached].sum(), is_reached[heaviest].mean())
    )
    return state.with_attempts(
        recaptures=points[firsts], recaptured=by_mass, recaptured_by_count=by_count
    )


def _searched(
    tools: Tools, state: SamplerState, replicate: SamplerState, coverage: Coverage
) -> tuple[SamplerState, float]:
    """Climb from the replicate's warm points, which may show a basin that its particles left.

    If they have not reached the known modes, or local maxima are so many that one empty search
    proves little, it makes a whole search, blind to those modes.
    """
    warm, rng = warm_points(tools, replicate, with_fresh=True), tools.rng
    if state.attempts.is_recaptured and not state.attempts.rugged:
        objective = objective_of(tools, state, coverage)
        result = search_from_warm_points(objective, coverage, warm, POLICY.search_starts // 2, rng)
        state, found = absorb(tools, state, result.peaks, coverage)
    else:
        cold, count = replicate.cold, start_count(state.attempts)
        own = Coverage.of(replicate.tuning.cold, cold, tools.space)
        # A climb that reaches the known mass has shown all that it can, and stops.
        matches = partial(coverage.matches, space=tools.space)
        height = float(np.median(WeightedSample.of(state.cold).log_posterior(tools.space)))
        objective = replace(
            objective_of(tools, replicate, own), is_proposed=matches, to_beat=height
        )
        # Warm points follow the tempering, which has just failed, so prior draws start climbs too.
        starts = tools.space.draw(rng, POLICY.search_starts << state.attempts.replicate_doublings)
        if state.attempts.rugged and POLICY.basin_starts:
            values = warm.log_posterior(tools.space)
            tops = highest_in_each_basin(objective, warm.latent, values, POLICY.basin_starts, rng)
            starts = np.vstack([starts, tops])
        results = search(objective, coverage, cold.latent, starts, warm, count, rng)
        after, found, result = absorb_first_find(tools, state, results, coverage)
        climbs = result.climbs
        points = _recaptures(tools, state, coverage, climbs.latent, climbs.value)
        state = after.with_attempts(recaptures=points)
    return replace(state, attempts=state.attempts.having_examined(result.examined)), found


def _missed(particles: WeightedSample, excess: Floats, smc: SMC, coverage: Coverage) -> float:
    """By the particles themselves, as their mixture may describe few of many modes."""
    masses = particles.weights * np.exp(min(smc.log_evidence - coverage.log_evidence, 0))
    return float(coverage.missed(excess, masses) - NOISE / np.sqrt(particles.count))


def compare_replicate(
    tools: Tools, replicate: SamplerState, smc: SMC, main: Suspended
) -> tuple[SamplerState, float]:
    """Resume the main run, and give it whatever only the replicate has found."""
    space, coverage, particles = tools.space, main.coverage, replicate.pool.with_total(1)
    cold = WeightedSample.of(replicate.cold)
    state = replicate.resuming(main)
    points = _recaptures(tools, state, coverage, cold.latent, cold.log_posterior(space))
    state = _with_power(tools, state.with_attempts(recaptures=points))
    state, found = absorb(tools, state, replicate.tuning.cold.mixture, coverage)
    excess = coverage.excess(particles.latent, particles.log_likelihood, space)
    found = max(found, _missed(particles, excess, smc, coverage))
    if is_notable(found):
        unknown = particles.weights * (excess > coverage.threshold)
        chosen = np.unique(resample(unknown, 2 * POLICY.search_starts, tools.rng))
        state = state.with_attempts(starts=particles.latent[chosen])
    elif POLICY.mode_search and not state.attempts.unlisted:
        state, in_peaks = _searched(tools, state, replicate, coverage)
        found = max(found, in_peaks)
    state = _with_power(tools, state)
    # The replicate's calls are no growth of the main run, so they bring no search nearer.
    now = tools.evaluations(state)
    attempts = replace(state.attempts, search_from=max(state.attempts.search_from, 2 * now))
    return replace(state, attempts=attempts.with_result("replicate", found, now)), found
