"""What a stretch of steps leaves behind, and how ranks' parts of it are put together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.engine.state.grid import Arrays, Grid, Place, fieldwise, joined


@dataclass(frozen=True)
class Visits:
    """States after each step and before any swap, (steps, rungs, walkers, ...)."""

    latent: Floats
    points: Floats
    log_likelihood: Floats


@dataclass(frozen=True)
class Offers:
    """The cold proposals that led to those states, (steps, rungs, walkers, ...)."""

    latent: Floats
    points: Floats
    log_likelihood: Floats
    accepted: Bools
    # log(posterior / mixture) at the proposal and at the state that it challenged;
    # NaN unless the proposal was an independent draw
    log_weight: Floats
    log_weight_held: Floats
    log_ratio: Floats  # of acceptance, without any boost


@dataclass(frozen=True)
class Tally:
    """Whole numbers only, so that their sums do not depend on the order of adding."""

    scores: Floats  # (rungs, moves, 4, options): tries, acceptances, travel and rise
    travel: Floats  # (rungs, moves, dim + 1)
    calls: int
    nans: int
    round_trips: int


@dataclass(frozen=True)
class Trace:
    cold: Visits
    offers: Offers
    hot: Visits
    tally: Tally

    @property
    def steps(self) -> int:
        return len(self.cold.latent)

    def then(self, later: "Trace") -> "Trace":
        return Trace(
            joined([self.cold, later.cold]),
            joined([self.offers, later.offers]),
            joined([self.hot, later.hot]),
            fieldwise(lambda first, second: first + second, self.tally, later.tally),
        )


@dataclass(frozen=True)
class Leg:
    """Some steps of a round, and the states at their end."""

    grid: Grid
    trace: Trace


def _stitch(parts: Sequence[Arrays], places: Sequence[Place], rung_axis: int) -> Arrays:
    """Join blocks down each group of walkers, and then the groups side by side."""
    order = sorted(
        range(len(places)), key=lambda i: (places[i].walkers.start, places[i].rungs.start)
    )
    groups: dict[int, list[int]] = {}
    for index in order:
        groups.setdefault(places[index].walkers.start, []).append(index)

    def stitch(*blocks: Floats) -> Floats:
        columns = [np.concatenate([blocks[i] for i in g], rung_axis) for g in groups.values()]
        return np.concatenate(columns, rung_axis + 1)

    return fieldwise(stitch, *parts)


def join(legs: Sequence[Leg], places: Sequence[Place]) -> Leg:
    """The whole grid's leg, from those of blocks that tile it."""
    if len(legs) == 1:
        return legs[0]
    traces = [leg.trace for leg in legs]
    trace = Trace(
        _stitch([trace.cold for trace in traces], places, 1),
        _stitch([trace.offers for trace in traces], places, 1),
        _stitch([trace.hot for trace in traces], places, 1),
        fieldwise(lambda *counts: sum(counts), *(trace.tally for trace in traces)),
    )
    return Leg(_stitch([leg.grid for leg in legs], places, 0), trace)
