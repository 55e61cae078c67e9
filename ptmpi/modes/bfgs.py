"""BFGS on the model's gradient or on finite differences, from many starts in each batch."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.modes.barriers import barrier_depth
from ptmpi.modes.objective import Objective
from ptmpi.policy import POLICY

NUDGE = 1e-3  # of a width, for finite differences
LENGTHS = np.array([0.2, 1, 3])  # of a step, which the line search tries in one batch
LONGEST_STEP = 0.25  # in widths of the prior for each parameter, so climbs keep to their basins
SMALL_GAIN, PATIENCE = 0.03, 4  # a climb ends after so many steps in a row that gain so few nats
MOST_STEPS = 200
TRIAL_STEPS, HORIZON = 10, 60  # a climb gives up if HORIZON more steps could not make it matter
LOW = 15.0  # nats under the highest, and a half for each parameter, from which it does not
FREE_STEPS = 3  # before a climb is asked whether it is on the slope of a known mode


@dataclass(frozen=True)
class Climbs:
    latent: Floats  # (n, dim)
    value: Floats  # (n,)
    roots: Floats  # (n, smooth columns, dim): axes that whiten the peak, as far as it is known
    known: Bools  # (n,): it was only on its way to a known mode


def _slopes(objective: Objective, latent: Floats, value: Floats, roots: Floats) -> Floats:
    if objective.gradient:
        slopes = np.einsum("nij,nj->ni", roots, objective.slopes(latent))
    else:
        slopes = (objective(latent[:, None] + NUDGE * roots) - value[:, None]) / NUDGE
    return np.where(np.isfinite(slopes), slopes, 0)


def _learn_curvature(step: Floats, change: Floats) -> Floats:
    """The BFGS update in product form, as a change of axes.

    `step` and `change`, the fall in slope over it, are in the old axes.
    """
    bend, length = (step * change).sum(axis=1), np.square(step).sum(axis=1)
    usable = bend > 1e-8 * np.sqrt(length * np.square(change).sum(axis=1))
    bend, length = (np.where(usable, value, 1)[:, None] for value in (bend, length))
    pull = usable[:, None] * (step / np.sqrt(bend * length) - change / bend)
    return np.asarray(np.eye(step.shape[1]) + pull[:, :, None] * step[:, None, :])


def _line_search(
    objective: Objective, climbs: Climbs, active: Ints, slopes: Floats, step_sizes: Floats
) -> tuple[Floats, Floats]:
    """Move the active climbs uphill in place. Returns the lengths taken or tried, and the gains."""
    direction = np.einsum("ni,nij->nj", slopes, climbs.roots[active])
    longest = LONGEST_STEP / (np.sqrt(np.square(direction).mean(axis=1)) + 1e-300)
    lengths = np.minimum(step_sizes, longest / LENGTHS[-1])[:, None] * LENGTHS
    trials = climbs.latent[active, None] + lengths[..., None] * direction[:, None]
    values = objective(trials)
    best = np.arange(len(active)), values.argmax(axis=1)
    gains = np.maximum(values[best] - climbs.value[active], 0)
    climbs.latent[active[gains > 0]] = trials[best][gains > 0]
    climbs.value[active] += gains
    return np.where(gains > 0, lengths[best], lengths[:, 0]), gains


def parameter_axes(
    objective: Objective, latent: Floats, value: Floats, roots: Floats | None = None
) -> Floats:
    """Axes along the parameters, sized by the curvature where each climb stands.

    The first probes are sized by `roots`, or else by the nearest known component.
    """
    axes = np.eye(objective.space.dim)[objective.smooth]
    roots = objective.nearest_roots(latent) if roots is None else roots
    widths = 3 * np.sqrt(np.square(roots).sum(axis=1))[:, objective.smooth]
    sizes, (row, column) = widths.copy(), np.nonzero(widths)
    for _ in range(6):
        steps = widths[row, column, None] * axes[column]
        sides = objective(latent[row] + np.array([steps, -steps]))
        bends = np.minimum(np.abs(sides - value[row]).sum(axis=0), 1e6)
        second = np.minimum(np.abs(sides.sum(axis=0) - 2 * value[row]), 1e6)
        sizes[row, column] = (second / widths[row, column] ** 2 + 1) ** -0.5
        # A probe that changes the value much may have stepped over a peak.
        row, column = row[bends > 3], column[bends > 3]
        widths[row, column] /= 15
    return np.asarray(sizes[..., None] * axes)


def _is_heading_for_known(objective: Objective, climbs: Climbs, asked: Ints, probe: bool) -> Bools:
    latent, value = objective.canonical(climbs.latent[asked]), climbs.value[asked]
    is_higher = objective.is_underrated(latent, value - POLICY.underrated)
    heading_for_known = objective.is_known(latent) & ~is_higher
    heading_for_known |= objective.is_proposed(latent, value)
    if probe:
        # One that stands above every known mode is on its way to none of them.
        unsure = ~heading_for_known & (value < objective.at_known_means.max())
        heading_for_known[unsure] = barrier_depth(objective, latent[unsure], value[unsure]) <= 0
    return heading_for_known


def _is_too_low(objective: Objective, value: Floats, rate: Floats) -> Bools:
    """Whether climbs that gain `rate` a step will stay far below the highest.

    One that is wide enough to have mass even so is near its top by then, and is still measured.
    """
    top = max(objective.highest, value.max())
    return np.asarray(value + HORIZON * rate < top - LOW - objective.space.dim / 2)


def climb(
    objective: Objective,
    starts: Floats,
    to_top: Bools,
    axes: Floats | None = None,
    small_gain: float = SMALL_GAIN,
    most_steps: int = MOST_STEPS,
) -> Climbs:
    """Move to a local maximum or, unless `to_top`, to a known mode.

    Each start moves along its own `axes`, (n, axes, dim), or else in the smooth columns.
    """
    count, smooth, nearest = len(starts), objective.smooth, objective.nearest_roots(starts)
    roots = np.zeros((count, len(smooth), objective.space.dim))
    roots[..., smooth] = np.linalg.qr(nearest[..., smooth])[1]
    roots = roots if axes is None else axes
    climbs = Climbs(starts.copy(), objective(starts), roots, np.zeros(count, dtype=bool))
    (steps, slopes), rate = np.zeros((2, *roots.shape[:2])), np.zeros(count)
    step_sizes, stalls = np.ones(count), np.where(np.isfinite(climbs.value), 0, PATIENCE)
    measured = to_top & objective.is_known(starts)
    for step in range(min(most_steps, 40 + 4 * roots.shape[1]) if roots.size else 0):
        asked = np.flatnonzero((stalls < PATIENCE) & ~climbs.known & ~to_top)
        probe = step >= FREE_STEPS and step % 2 == 1
        climbs.known[asked] = _is_heading_for_known(objective, climbs, asked, probe)
        active = np.flatnonzero((stalls < PATIENCE) & ~climbs.known)
        if not len(active):
            break
        if step <= FREE_STEPS and axes is None:  # known modes' shapes are no guide to others'
            due = (stalls > 0) | ((step == FREE_STEPS) & ~to_top)
            others = active[(due & ~measured)[active]]
            measured[others] = True
            roots[others] = parameter_axes(
                objective, climbs.latent[others], climbs.value[others], roots[others]
            )
            steps[others], step_sizes[others], stalls[others] = 0, 1, 0
        fresh = _slopes(objective, climbs.latent[active], climbs.value[active], roots[active])
        turn = _learn_curvature(steps[active], slopes[active] - fresh)
        roots[active], slopes[active] = turn @ roots[active], (turn @ fresh[..., None])[..., 0]
        lengths, gains = _line_search(objective, climbs, active, slopes[active], step_sizes[active])
        steps[active] = (lengths * (gains > 0))[:, None] * slopes[active]
        # After a failure, the next lengths all lie below those tried.
        step_sizes[active] = np.where(
            gains > 0, np.maximum(lengths, np.sqrt(lengths)), lengths / 25
        )
        stalls[active] = np.where(gains < small_gain, stalls[active] + 1, 0)
        rate[active] = np.maximum(0.6 * rate[active], gains)
        if step >= TRIAL_STEPS:
            stalls[~to_top & _is_too_low(objective, climbs.value, rate)] = PATIENCE
    return replace(climbs, latent=objective.canonical(climbs.latent)) if axes is None else climbs
