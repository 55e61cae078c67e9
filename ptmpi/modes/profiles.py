"""Starts from profile likelihoods: hold one parameter far from the known modes, and fit the rest.

A noise level or a threshold may have a second range in which the other parameters take other
values. No scan of that parameter alone reaches it, and hot chains seldom do.
"""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.modes.bfgs import Climbs, climb, parameter_axes
from ptmpi.modes.line_scan import Line
from ptmpi.modes.objective import Objective
from ptmpi.policy import POLICY

HELD_AT = np.array([-2.7, 2.7, -1.2, 1.2, -0.4, 0.4, -2.0, 2.0])  # latent, the most telling first
MOST_COLUMNS = 3  # that are held at all of those
SCREENED = 4  # of those values, at which the other columns are tried
PINNED = 100.0  # times the usual curvature, which no mere change of place brings about
MOST_VALUES = 400  # starts times parameters, which bounds the calls
FEWEST_LINKS = 2  # to other parameters, that make one worth holding
NOTABLE = 3.0  # nats by which a scan departs from a concave curve, or from a parabola
SMALL_GAIN = 0.5  # nats a step, at which a fit may end: it is only the start of another
FAR = 10.0  # nats under the scans' base; the chains themselves reach what is higher


def _departures(x: Floats, values: Floats) -> tuple[float, float]:
    """A scan's deepest dip under a chord, and its greatest distance from a parabola."""
    part = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    dip = (1 - part) * values[:-2] + part * values[2:] - values[1:-1]
    return dip.max(), np.abs(values - np.polynomial.Polynomial.fit(x, values, 2)(x)).max()


def _merit(objective: Objective, line: Line, links: float) -> float:
    """High for a parameter that bends or scales many others, or whose own scan breaks.

    Among the rest it is under one, and grows with the scan's distance from a parabola.

    One that enters a normal likelihood linearly has none, be that in its quantile or latent value.
    """
    if line.rugged or objective.space.periodic[line.column] or line.column in objective.stepwise:
        return 0.0
    values, latent = np.maximum(line.values, -1e100), line.points(objective, line.quantiles)
    both = [_departures(x, values) for x in (line.quantiles, latent[:, line.column])]
    dip, bend = np.min(both, axis=0) / (NOTABLE + objective.ripple)
    return float(links + FEWEST_LINKS * (dip > 1) + 1 - 1 / (1 + np.log(bend))) if bend > 1 else 0.0


def _held(base: Floats, columns: Ints, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """The base with each column at each value, and which is held: (values, columns, dim) each."""
    is_held = np.tile(np.arange(len(base)) == columns[:, None], (len(HELD_AT), 1, 1))
    held = HELD_AT[:, None] + rng.uniform(-0.2, 0.2, is_held.shape[:2])
    return np.where(is_held, held[..., None], base), is_held


def _pinning(
    objective: Objective, base: Floats, columns: Ints, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """For each column that can pin other parameters, as a small noise does, a start where it does.

    That shows in the curvature along one random step in those others.
    """
    starts, is_held = (each[:SCREENED] for each in _held(base, columns, rng))
    step = rng.standard_normal(len(base)) @ objective.nearest_roots(base[None])[0] * ~is_held
    values = objective(starts + np.reshape([-1, 0, 1], (3, 1, 1, 1)) * step)
    bends = np.tensordot([-1, 2, -1], np.where(np.isfinite(values).all(axis=0), values, 0), 1)
    pins = np.abs(bends) > PINNED * len(base)  # within a mode, each parameter adds about one
    mildest = np.where(pins, np.abs(bends), np.inf).argmin(axis=0)
    chosen = rng.permutation(np.flatnonzero(pins.any(axis=0)))
    return starts[mildest[chosen], chosen], is_held[0, chosen]


def profile_maxima(objective: Objective, lines: list[Line], rng: np.random.Generator) -> Climbs:
    """Maxima in all parameters but the one that was held."""
    dim, links, base = objective.space.dim, objective.links, lines[0].base
    merits = np.array([_merit(objective, line, links[line.column]) for line in lines])
    best = np.argsort(-merits)[:MOST_COLUMNS]
    # Links show only if a map happens to be in use, so the first is held without any.
    best = best[merits[best] > FEWEST_LINKS * (np.arange(len(best)) > 0)]
    starts, is_held = (each.reshape(-1, dim) for each in _held(base, best, rng))
    values, most = objective(starts), max(4, MOST_VALUES // dim)
    is_far = np.isfinite(values) & (values < objective(base[None]) - FAR)
    others = np.setdiff1d(np.flatnonzero(merits * POLICY.pinning_profiles), best)
    starts, is_held = (
        np.vstack([first[is_far][:most], more[:most]])
        for first, more in zip(
            (starts, is_held), _pinning(objective, base, others, rng), strict=True
        )
    )
    axes = parameter_axes(objective, starts, objective(starts)) * ~is_held[:, None, :]
    crest = climb(objective, starts, np.ones(len(starts), dtype=bool), axes, SMALL_GAIN)
    return replace(crest, latent=objective.canonical(crest.latent))
