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
PINNED = 100.0  # times the curvature at the base, which no mere change of place brings about
STARTS_TIMES_DIM = 400  # at the most, of each kind, which bounds the calls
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
    """The base with each column at each value, (values, columns, dim), and which is held."""
    is_held = np.arange(len(base)) == columns[:, None]
    held = HELD_AT[:, None] + rng.uniform(-0.2, 0.2, (len(HELD_AT), len(columns)))
    return np.where(is_held, held[..., None], base), is_held


def _whole(objective: Objective, base: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """Starts at all the values of these columns that lie far under the base."""
    starts = _held(base, columns, rng)[0].reshape(-1, len(base))
    values = objective(starts)
    return np.asarray(starts[np.isfinite(values) & (values < objective(base[None]) - FAR)])


def _pinning(objective: Objective, base: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """For each column that can pin other parameters, as a small noise does, a start where it does.

    That shows in the curvature along one random step in those others, beside that at the base.
    """
    starts, is_held = _held(base, columns, rng)
    starts = np.concatenate([starts[:SCREENED], np.broadcast_to(base, (1, *is_held.shape))])
    step = rng.standard_normal(len(base)) @ objective.nearest_roots(base[None])[0]
    step[objective.stepwise] = 0
    values = objective(starts + np.reshape([-1, 0, 1], (3, 1, 1, 1)) * step * ~is_held)
    values = np.where(np.isfinite(values).all(axis=0), values, 0)
    bends = np.abs(np.diff(values, 2, axis=0)[0])
    pins = bends > PINNED * np.maximum(bends[-1], len(base))
    mildest = np.where(pins, bends, np.inf).argmin(axis=0)
    chosen = rng.permutation(np.flatnonzero(pins.any(axis=0)))
    return np.asarray(starts[mildest[chosen], chosen])


def profile_maxima(objective: Objective, lines: list[Line], rng: np.random.Generator) -> Climbs:
    """Maxima in all parameters but the one that was held."""
    dim, links, base = objective.space.dim, objective.links, lines[0].base
    merits = np.array([_merit(objective, line, links[line.column]) for line in lines])
    best = np.argsort(-merits)[:MOST_COLUMNS]
    # Links show only if a map happens to be in use, so the first is held without any.
    best = best[merits[best] > FEWEST_LINKS * (np.arange(len(best)) > 0)]
    most = max(4, STARTS_TIMES_DIM // dim)
    starts = _whole(objective, base, best, rng)[:most]
    if POLICY.pinning_profiles:
        others = np.setdiff1d(np.flatnonzero(merits), best)
        starts = np.vstack([starts, _pinning(objective, base, others, rng)[:most]])
    axes = parameter_axes(objective, starts, objective(starts)) * (starts == base)[:, None, :]
    crest = climb(objective, starts, np.ones(len(starts), dtype=bool), axes, SMALL_GAIN)
    return replace(crest, latent=objective.canonical(crest.latent))
