"""Find components of the model that can be exchanged without changing the likelihood.

People list such parameters component by component, or kind by kind. Every run of columns that
could be either is tested by exchanging its components at some of the walkers' states.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.mixture import Mixture
from ptmpi.modes.objective import Objective
from ptmpi.modes.paths import lowest_on_paths, over_quantiles
from ptmpi.policy import POLICY
from ptmpi.symmetry import Symmetry
from ptmpi.target import Target
from ptmpi.walkers import Walkers

MOST_COMPONENTS, MOST_PARAMETERS = 8, 8  # the latter of each component
MOST_OTHERS = 24  # parameters before the components, or after them, which bounds the calls
TOLERANCE = 1e-3  # nats
TRIALS = 32  # states at which barriers are measured
SUPPORT_DRAWS = 256
# Sorting helps only where most exchanges lead to another mode. Elsewhere it would put a wall
# through one, as among the exchangeable effects of a hierarchical model.
LEAST_SEPARATED = 0.6


def _layouts(dim: int) -> Iterator[Symmetry]:
    """Those with the most components, and then the most parameters, come first."""
    for count, size in product(range(MOST_COMPONENTS, 1, -1), range(MOST_PARAMETERS, 0, -1)):
        starts = np.arange(dim - count * size + 1)
        for start in starts[np.minimum(starts, starts[::-1]) < MOST_OTHERS]:
            run = start + np.arange(count * size)
            yield Symmetry(run.reshape(count, size))
            if size > 1:
                yield Symmetry(run.reshape(size, count).T)


def _same_blobs(before: Walkers, after: Walkers) -> Bools:
    """Draws keep their blobs when their components are put in random orders."""
    finite = np.nan_to_num(before.blobs, posinf=0, neginf=0)
    spread = np.median(np.abs(finite - finite[:1]), axis=0) if len(finite) else 0
    same = np.isclose(after.blobs, before.blobs, 1e-11, 1e-6 * spread, equal_nan=True)
    return np.asarray(same.all(axis=1))


def _is_unchanged(states: Walkers, latent: Floats, points: Floats, target: Target) -> Bools:
    """Whether exchanged `latent` values give the exchanged `points`, and the same likelihood."""
    same = np.asarray(np.isclose(target.model.to_points(latent), points, 1e-9, 0).all(axis=1))
    before, after = states[np.flatnonzero(same) % len(states)], target(latent[same])
    same_values = np.isclose(after.log_likelihood, before.log_likelihood, 1e-9, TOLERANCE)
    same[same] = same_values & _same_blobs(before, after)
    return np.asarray(same)


def _keeps_the_support(symmetry: Symmetry, target: Target, rng: np.random.Generator) -> bool:
    """Tested on prior draws, since a constraint may cut one copy's tail where no walker is."""
    latent = target.model.space.draw(rng, SUPPORT_DRAWS)
    exchanged = symmetry.permute(latent, symmetry.random_orders(len(latent), rng))
    before, after = target(latent), target(exchanged)
    possible = np.isfinite(before.log_likelihood)
    same_support = np.array_equal(possible, np.isfinite(after.log_likelihood))
    return same_support and bool(_same_blobs(before[possible], after[possible]).all())


def are_separate(
    symmetry: Symmetry, latent: Floats, pairs: Ints, objective: Objective, may_curve: bool
) -> Bools:
    """Whether a barrier parts each point from its copy with a pair of components exchanged."""
    orders = np.tile(np.arange(len(symmetry.columns)), (len(latent), 1))
    orders[np.arange(len(latent))[:, None], pairs] = pairs[:, ::-1]
    copies = symmetry.permute(latent, orders)
    floors = objective(latent) - POLICY.mode_barrier - objective.ripple
    lowest = lowest_on_paths(objective, latent, copies, floors, np.isfinite(floors) & may_curve)
    return np.isneginf(lowest)


def _with_best_key(symmetry: Symmetry, latent: Floats) -> Symmetry:
    """Sort by the parameter whose gaps between components are widest, against their scatter."""
    values = np.sort(latent[:, symmetry.columns], axis=1)
    low, middle, high = np.quantile(np.diff(values, axis=1), [0.1, 0.5, 0.9], axis=0)
    separation = np.log(middle / (high - low + 1e-300) + 1e-300).sum(axis=0)
    return Symmetry(symmetry.columns[:, np.argsort(-separation)])


def find_symmetry(
    states: Walkers, mixture: Mixture, target: Target, rng: np.random.Generator
) -> Symmetry | None:
    """The largest symmetry that holds at all of (n,) `states`, and whose copies are separate."""
    layouts, first = list(_layouts(target.model.dim)), states[:1]
    if not layouts:
        return None
    turns = [np.roll(np.arange(len(each.columns)), 1)[None] for each in layouts]
    latent, points = (
        np.vstack([each.permute(rows, turn) for each, turn in zip(layouts, turns, strict=True)])
        for rows in (first.latent, first.points)
    )
    tested = np.zeros(target.model.dim, dtype=bool)
    for index in np.flatnonzero(_is_unchanged(first, latent, points, target)):
        symmetry = layouts[index]
        if tested[symmetry.columns].any():
            continue
        tested[symmetry.columns] = True
        orders = symmetry.random_orders(len(states), rng)
        objective = over_quantiles(target, mixture, states.latent)
        some = rng.permutation(len(states))[:TRIALS]
        pairs = orders[some, :2]
        separate = are_separate(symmetry, states.latent[some], pairs, objective, may_curve=False)
        if separate.mean() >= LEAST_SEPARATED:
            latent, points = (symmetry.permute(x, orders) for x in (states.latent, states.points))
            holds = _is_unchanged(states, latent, points, target).all()
            if holds and _keeps_the_support(symmetry, target, rng):
                return _with_best_key(symmetry, states.latent)
    return None
