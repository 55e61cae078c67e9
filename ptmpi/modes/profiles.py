"""Starts from profile likelihoods: hold one parameter far from the known modes, and fit the rest.

A noise level or a threshold may have a second range in which the other parameters take other
values. No scan of that parameter alone reaches it, and hot chains seldom do.
"""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.modes.bfgs import Climbs, climb, parameter_axes
from ptmpi.modes.line_scan import Line
from ptmpi.modes.objective import Objective

HELD_AT = np.array([-2.7, 2.7, -1.2, 1.2, -0.4, 0.4, -2.0, 2.0])  # latent, the most telling first
MOST_COLUMNS = 3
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


def profile_maxima(objective: Objective, lines: list[Line], rng: np.random.Generator) -> Climbs:
    """Maxima in all parameters but the one that was held."""
    dim, links = objective.space.dim, objective.links
    merits = np.array([_merit(objective, line, links[line.column]) for line in lines])
    best = np.argsort(-merits)[:MOST_COLUMNS]
    # Links show only if a map happens to be in use, so the first is held without any.
    best = best[merits[best] > FEWEST_LINKS * (np.arange(len(best)) > 0)]
    column, held = (each.ravel() for each in np.meshgrid(best, HELD_AT))
    held, is_held = held + rng.uniform(-0.2, 0.2, len(held)), np.arange(dim) == column[:, None]
    starts = np.where(is_held, held[:, None], lines[0].base)
    values = objective(starts)
    is_far = np.isfinite(values) & (values < objective(lines[0].base[None]) - FAR)
    chosen = np.flatnonzero(is_far)[: max(4, MOST_VALUES // dim)]
    starts, is_held, values = starts[chosen], is_held[chosen], values[chosen]
    axes = parameter_axes(objective, starts, values) * ~is_held[:, None, :]
    crest = climb(objective, starts, np.isfinite(values), axes, SMALL_GAIN)
    return replace(crest, latent=objective.canonical(crest.latent))
