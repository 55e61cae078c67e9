"""One multistart search: climb from suspect points, and approximate the new maxima that matter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture
from ptmpi.estimate.coverage import Coverage
from ptmpi.modes.barriers import suspect_points
from ptmpi.modes.bfgs import Climbs, climb
from ptmpi.modes.candidates import by_mass, log_total, new_peaks, ridge_parts
from ptmpi.modes.line_scan import Line, best_on_axes, refine, survey
from ptmpi.modes.maxima import has_many_maxima
from ptmpi.modes.objective import Objective
from ptmpi.modes.profiles import profile_maxima
from ptmpi.modes.rugged import hop, outstanding_values
from ptmpi.modes.stepwise import coordinate_ascent, other_values
from ptmpi.policy import POLICY
from ptmpi.walkers import concatenate, fieldwise

MOST_TURNS, TURN_GAIN = 4, 1.0  # nats that the stepwise parameters must gain for another turn
MOST_RUGGED = 6  # parameters that get a closer look in one search
PROMISING = 10.0  # nats over the known modes, from which a maximum is weighed at once
UNEQUAL = 0.05  # the spread of an ordered start, since equal values make some likelihoods singular
RUGGED_SHARE = 0.4  # of `count`: so many maxima outside the known modes mean rugged


@dataclass(frozen=True)
class SearchResult:
    peaks: Mixture | None  # weighted by mass
    climbs: Climbs
    examined: Ints  # of the warm points
    rugged: bool = False  # there are many local maxima, so replicates must do more
    has_rugged_axis: bool = False
    is_whole: bool = True  # or else it is an early result, from only a few of the starts


def _climb_in_turns(
    objective: Objective, starts: Floats, to_top: Bools, rng: np.random.Generator
) -> Climbs:
    """In the smooth parameters and the stepwise ones, as the best of each depends on the others."""
    climbs, active = climb(objective, starts, to_top), np.arange(len(starts))
    for _ in range(MOST_TURNS if len(objective.stepwise) and len(objective.smooth) else 0):
        active = active[~climbs.known[active] & np.isfinite(climbs.value[active])]
        latent = objective.canonical(coordinate_ascent(objective, climbs.latent[active], rng))
        before = climbs.value[active] - objective.space.log_prior(climbs.latent[active])
        gained = objective.at(latent) > before + TURN_GAIN
        if not gained.any():
            break
        active = active[gained]
        for name, array in vars(climb(objective, latent[gained], to_top[active])).items():
            getattr(climbs, name)[active] = array
    return climbs


def climb_from(objective: Objective, starts: Floats, rng: np.random.Generator) -> Climbs:
    starts = objective.canonical(coordinate_ascent(objective, starts, rng))
    return _climb_in_turns(objective, starts, np.zeros(len(starts), dtype=bool), rng)


def _iterated_scans(objective: Objective, climbs: Climbs, rng: np.random.Generator) -> Climbs:
    """Scan from the highest maximum and climb, for as long as that gains.

    One parameter's peak may appear only once others are at theirs.
    """
    top = fieldwise(lambda array: array[[climbs.value.argmax()]], climbs)
    for _ in range(2 * objective.space.dim):
        start = objective.canonical(best_on_axes(objective, top.latent[0], rng))
        if not objective(start)[0] > top.value[0] + objective.ripple:
            break
        top = climb(objective, start, np.ones(1, dtype=bool))
    return top


def _in_order(lines: list[Line]) -> list[Line]:
    """Those with unresolved peaks first, and of those the ones that the likelihood holds least.

    Such a parameter belongs to a component that explains nothing yet.
    """
    return sorted(lines, key=lambda line: (line.is_resolved, -np.median(line.values)))


def _dominant_find(
    objective: Objective, coverage: Coverage, climbs: Climbs, rng: np.random.Generator
) -> SearchResult | None:
    """What these climbs have reached, if that far outweighs the known mass."""
    if not (climbs.value > objective.highest + PROMISING).any():
        return None
    peaks = new_peaks(objective, coverage, climbs, rng)
    if log_total(peaks) < -np.log(POLICY.notable_mass):
        return None
    return SearchResult(
        by_mass(peaks),
        climbs,
        np.empty(0, dtype=np.int64),
        rugged=True,
        has_rugged_axis=True,
        is_whole=False,
    )


def search_from_warm_points(
    objective: Objective,
    coverage: Coverage,
    warm: WeightedSample,
    count: int,
    rng: np.random.Generator,
) -> SearchResult:
    """The part of `search` that more warm points can add to."""
    values = warm.log_posterior(objective.space)
    chosen, examined = suspect_points(objective, warm.latent, values, count, rng)
    climbs = climb_from(objective, warm.latent[chosen], rng)
    peaks = by_mass(new_peaks(objective, coverage, climbs, rng))
    return SearchResult(peaks, climbs, examined)


def search(
    objective: Objective,
    coverage: Coverage,
    cold: Floats,
    guesses: Floats,
    warm: WeightedSample,
    count: int,
    rng: np.random.Generator,
    periodograms: bool = True,
) -> Iterator[SearchResult]:
    """Climb from the `guesses`, and from up to `count` each of scanned peaks and `warm` points.

    The whole result comes last. A find that seems to dwarf the known mass comes at once, since
    other peaks will stand out better in a new search from there. Without `periodograms`, which may
    take most of the calls, rugged parameters are scanned only coarsely and near maxima.
    """
    space = objective.space
    # Light components serve as often as heavy ones: their axes cross other parts of the space.
    component = objective.known.nearest(cold, space)
    odds = 1 / np.bincount(component)[component]
    bases = cold[rng.choice(len(odds), 2, p=odds / odds.sum())]
    lines, starts = survey(objective, bases[0], rng), []
    rugged = 0 if periodograms else sum(line.rugged for line in lines)
    for line in _in_order(lines) if periodograms else ():
        refine(objective, [line], rng)
        rugged += line.rugged
        if line.rugged and rugged <= MOST_RUGGED and POLICY.rugged_search:
            latent = outstanding_values(objective, line, np.vstack([cold, warm.latent]), rng)
            climbs = climb_from(objective, latent, rng)
            if result := _dominant_find(objective, coverage, climbs, rng):
                yield result
            starts.append(climbs.latent)
    scanned = objective.canonical(np.vstack([line.other_peaks(objective) for line in lines]))
    starts.append(scanned[np.argsort(-objective(scanned))[:count]])
    crest = profile_maxima(objective, lines, rng) if POLICY.profiles else None
    starts += [crest.latent] if crest else []
    # In an ordered phase all parameters are high, or all low, as next to no prior draw is.
    levels = np.reshape(POLICY.ordered_starts, (-1, 1))
    starts.append(rng.normal(levels, UNEQUAL, (len(levels), space.dim)))
    chosen, examined = suspect_points(objective, warm.latent, warm.log_posterior(space), count, rng)
    latent = np.vstack([guesses, *starts, warm.latent[chosen]])
    latent = objective.canonical(coordinate_ascent(objective, latent, rng))
    if len(objective.stepwise):
        highest = latent[np.argsort(-objective(latent))[:1]]
        objective = objective.with_slopes_at(np.vstack([guesses, highest]))
    # Those from T=1 go all the way up, since a spike may stand on a known mode.
    whole_way = np.vstack([bases, other_values(objective, lines, count)])
    latent = np.vstack([whole_way, latent])
    to_top = np.arange(len(latent)) < len(whole_way)
    climbs = _climb_in_turns(objective, objective.canonical(latent), to_top, rng)
    if POLICY.iterated_scans:
        climbs = concatenate([climbs, _iterated_scans(objective, climbs, rng)])
    if rugged and POLICY.rugged_search:
        peaked = [line.column for line in lines if line.rugged or len(line.other_peaks(objective))]
        climbs = hop(objective, climbs, np.array(peaked), rng)
    is_rugged = bool(rugged) or has_many_maxima(objective, climbs, RUGGED_SHARE * count)
    parts = new_peaks(objective, coverage, climbs, rng)
    if crest and POLICY.profile_ridges:
        parts += ridge_parts(objective, coverage, crest, parts, rng)
    yield SearchResult(by_mass(parts), climbs, examined, is_rugged, bool(rugged))
