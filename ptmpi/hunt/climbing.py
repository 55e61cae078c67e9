"""Quench scouts at T=1: quasi-Newton ascent, all scouts in each batch of likelihood calls."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.hunt.terrain import SURPRISING, Terrain
from ptmpi.hunt.valleys import valley_depth

NUDGE = 1e-3  # of a width, for finite differences
LENGTHS = np.array([0.2, 1, 3])
LONGEST_STRIDE = 0.25  # in widths of the prior for each parameter, so scouts keep to their basins
SMALL_GAIN = 0.03
PATIENCE = 4
MOST_STRIDES = 200
TRIAL_STRIDES, HOPE = 10, 60  # a scout gives up if HOPE more strides could not make it matter
FREE_STRIDES = 3  # before a scout is asked whether it is on the slope of a known mode


@dataclass(frozen=True)
class Scouts:
    latent: Floats  # (n, dim)
    height: Floats  # (n,)
    roots: Floats  # (n, dim, dim): rows are axes that whiten the peak, as far as it is known
    recalled: Bools  # (n,): it was only on its way to a known mode


def _slopes(terrain: Terrain, latent: Floats, height: Floats, roots: Floats) -> Floats:
    rises = terrain.height(latent[:, None] + NUDGE * roots) - height[:, None]
    return np.where(np.isfinite(rises), rises / NUDGE, 0)


def _learn_curvature(step: Floats, change: Floats) -> Floats:
    """The BFGS update in product form, as a change of axes, (n, dim, dim).

    `step` and `change`, the fall in slope over it, are in the old axes.
    """
    bend, length = (step * change).sum(axis=1), np.square(step).sum(axis=1)
    usable = bend > 1e-8 * np.sqrt(length * np.square(change).sum(axis=1))
    bend, length = (np.where(usable, value, 1)[:, None] for value in (bend, length))
    pull = usable[:, None] * (step / np.sqrt(bend * length) - change / bend)
    return np.asarray(np.eye(step.shape[1]) + pull[:, :, None] * step[:, None, :])


def _stride(
    terrain: Terrain, scouts: Scouts, active: Ints, slopes: Floats, reach: Floats
) -> tuple[Floats, Floats]:
    """Move the active scouts uphill in place. Returns the lengths taken or tried, and the gains."""
    direction = np.einsum("ni,nij->nj", slopes, scouts.roots[active])
    longest = LONGEST_STRIDE / (np.sqrt(np.square(direction).mean(axis=1)) + 1e-300)
    lengths = np.minimum(reach, longest / LENGTHS[-1])[:, None] * LENGTHS
    trials = scouts.latent[active, None] + lengths[..., None] * direction[:, None]
    heights = terrain.height(trials)
    best = np.arange(len(active)), heights.argmax(axis=1)
    gains = np.maximum(heights[best] - scouts.height[active], 0)
    scouts.latent[active[gains > 0]] = trials[best][gains > 0]
    scouts.height[active] += gains
    return np.where(gains > 0, lengths[best], lengths[:, 0]), gains


def _own_axes(terrain: Terrain, latent: Floats, height: Floats, roots: Floats) -> Floats:
    """Axes along the parameters, sized by the curvature where each scout stands."""
    widths, axes = 3 * np.sqrt(np.square(roots).sum(axis=1)), np.eye(terrain.space.dim)
    sizes, (scout, column) = widths.copy(), np.nonzero(widths)
    for _ in range(6):
        steps = widths[scout, column, None] * axes[column]
        sides = terrain.height(latent[scout] + np.array([steps, -steps]))
        bends = np.minimum(np.abs(sides - height[scout]).sum(axis=0), 1e6)
        second = np.minimum(np.abs(sides.sum(axis=0) - 2 * height[scout]), 1e6)
        sizes[scout, column] = (second / widths[scout, column] ** 2 + 1) ** -0.5
        # A probe that changes the height much may have stepped over a peak.
        scout, column = scout[bends > 3], column[bends > 3]
        widths[scout, column] /= 15
    return np.asarray(sizes[..., None] * axes)


def _is_homeward(terrain: Terrain, scouts: Scouts, asked: Ints, ask_the_way: bool) -> Bools:
    latent, height = terrain.tidy(scouts.latent[asked]), scouts.height[asked]
    homeward = terrain.is_home(latent) & ~terrain.is_surprising(latent, height - SURPRISING)
    if ask_the_way:
        # One that stands above every known mode is on its way to none of them.
        unsure = ~homeward & (height < terrain.component_heights.max())
        homeward[unsure] = valley_depth(terrain, latent[unsure], height[unsure]) <= 0
    return homeward


def _is_hopeless(terrain: Terrain, height: Floats, pace: Floats) -> Bools:
    top = max(terrain.component_heights.max(), height.max())
    return np.asarray(height + HOPE * pace < top - 20 - 2 * terrain.space.dim)


def climb(
    terrain: Terrain, starts: Floats, to_summit: Bools, strides: int = MOST_STRIDES
) -> Scouts:
    """Climb until a summit or, unless `to_summit` says otherwise, a known mode is reached."""
    known, count = terrain.known, len(starts)
    roots = known.roots[known.nearest(starts, terrain.space)]
    scouts = Scouts(starts.copy(), terrain.height(starts), roots, np.zeros(count, dtype=bool))
    steps, slopes, pace = np.zeros_like(starts), np.zeros_like(starts), np.zeros(count)
    reach, stalls = np.ones(count), np.where(np.isfinite(scouts.height), 0, PATIENCE)
    measured = to_summit.copy()
    for stride in range(min(strides, 40 + 4 * terrain.space.dim)):
        asked = np.flatnonzero((stalls < PATIENCE) & ~scouts.recalled & ~to_summit)
        ask_the_way = stride >= FREE_STRIDES and stride % 2 == 1
        scouts.recalled[asked] = _is_homeward(terrain, scouts, asked, ask_the_way)
        active = np.flatnonzero((stalls < PATIENCE) & ~scouts.recalled)
        if not len(active):
            break
        if stride <= FREE_STRIDES:  # the known modes' shapes are no guide to where strays are going
            strays = active[~measured[active] & ((stalls[active] > 0) | (stride == FREE_STRIDES))]
            measured[strays] = True
            roots[strays] = _own_axes(
                terrain, scouts.latent[strays], scouts.height[strays], roots[strays]
            )
            steps[strays], reach[strays], stalls[strays] = 0, 1, 0
        fresh = _slopes(terrain, scouts.latent[active], scouts.height[active], roots[active])
        turn = _learn_curvature(steps[active], slopes[active] - fresh)
        roots[active], slopes[active] = turn @ roots[active], (turn @ fresh[..., None])[..., 0]
        lengths, gains = _stride(terrain, scouts, active, slopes[active], reach[active])
        steps[active] = (lengths * (gains > 0))[:, None] * slopes[active]
        reach[active] = np.where(gains > 0, np.maximum(lengths, np.sqrt(lengths)), lengths / 25)
        stalls[active] = np.where(gains < SMALL_GAIN, stalls[active] + 1, 0)
        pace[active] = np.maximum(0.6 * pace[active], gains)
        if stride >= TRIAL_STRIDES:
            stalls[~to_summit & _is_hopeless(terrain, scouts.height, pace)] = PATIENCE
    return replace(scouts, latent=terrain.tidy(scouts.latent))
