"""Adapt a rung's kernels, and weigh them by their expected squared jump distance.

The criterion is that of Pasarica and Gelman (2010), taken along the slowest parameters.
"""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.kernels.base import Score
from ptmpi.problem import Problem
from ptmpi.tempering.step import LONGEST_SQUARED_JUMP
from ptmpi.tempering.trace import JUMP_UNIT, Counts, Trace
from ptmpi.tempering.tuning import INDEPENDENT_JUMP, Rung
from ptmpi.weights import effective_count, normalised

LONG_JUMP = 0.25  # the squared jump a step from which the best kernel needs no help
MOST_EXPLORATION = 0.6  # the share that goes to exploration when some parameter does not move
EVEN_SHARE = 0.2  # of that share, so that every kernel goes on being measured
LEAST_ROOM = 0.15  # so a discrete parameter counts once 3% of the draws have other values
MEMORY = 64  # tries that the earlier estimate of a squared jump counts as


def rejected_share(trace: Trace) -> float:
    """Of a round's independent draws, or 1 if it had none. It shows how poor the fit is."""
    taken = trace.decisions.accepted[trace.decisions.independent]
    return float(1 - taken.sum() / (taken.size + 1))


def effective_share(trace: Trace) -> float:
    """Of the same draws, under their importance weights."""
    log_weights = trace.decisions.log_weight[trace.decisions.independent].ravel()
    return (
        effective_count(normalised(log_weights)) / len(log_weights)
        if np.isfinite(log_weights).any()
        else 0.0
    )


def kernel_weights(jumps: Floats, least: Floats, local: Bools, exploration: float) -> Floats:
    """Minimise the sum over parameters of 1 / squared jump, by multiplicative updates.

    Independent draws score well within the known posterior, but only local kernels extend it or
    free a walker that is stuck, so the share `exploration` goes to them.
    """
    usable = least > 0
    weights = even = usable / usable.sum()
    jumps = jumps + 1e-6
    for _ in range(16):
        weights = weights * (jumps @ (weights @ jumps) ** -2)
        weights /= weights.sum()
    slowness = 1 - float((weights @ jumps).min()) / LONG_JUMP
    exploration = max(exploration, MOST_EXPLORATION * slowness)
    merit = usable * jumps.max(axis=1) ** 2 * np.where(local, 1, 1e-6)
    exploring = (1 - EVEN_SHARE) * merit / merit.sum() + EVEN_SHARE * even
    weights = (1 - exploration) * weights + exploration * exploring
    return np.asarray(least + max(0.0, 1 - least.sum()) * weights)


def _room_to_jump(problem: Problem, rung: Rung) -> Floats:
    """The squared jump between independent draws, as a share of a continuous parameter's.

    It is less for a discrete parameter that mostly has one value.
    """
    discrete = problem.model.discrete
    room = np.append(np.ones(len(discrete)), rung.scales[-1] > 1e-9)
    if discrete.any():
        values = problem.model.to_points(rung.archive)[:, discrete] / rung.scales[:-1][discrete]
        squares = np.minimum(np.square(np.diff(values, axis=0)), LONGEST_SQUARED_JUMP)
        room[:-1][discrete] = squares.mean(axis=0) / INDEPENDENT_JUMP
    return room


def adapt_kernels(
    problem: Problem, rung: Rung, counts: Counts, rows: slice, exploration: float = 0
) -> Rung:
    """From the `rows` of a round's counts that belong to this rung."""
    space, kernels = problem.space, problem.kernel_set.kernels
    scores, summed = counts.scores[rows].sum(axis=0), counts.squared_jumps[rows].sum(axis=0)
    parameters = []
    for kernel, old, score in zip(kernels, rung.parameters, scores, strict=True):
        tries, accepted, far = score[:, : kernel.options(space.dim)]
        measured = Score(tries, accepted, far / JUMP_UNIT / (space.dim + 1))
        parameters.append(kernel.adapt(old, measured, rung.archive, space))
    tries, tried = scores[:, 0].sum(axis=1, keepdims=True), rung.squared_jumps[:, :1] > 0
    trust = tries / (tries + MEMORY * tried + 1e-9)
    latest = (summed + 1e-3) / JUMP_UNIT / np.maximum(tries, 1)
    room = _room_to_jump(problem, rung)
    jumps = (1 - trust) * rung.squared_jumps + trust * latest / np.maximum(room, LEAST_ROOM)
    # What hardly ever changes, as the log-likelihood on a plateau, is no measure of progress.
    still = room < LEAST_ROOM
    jumps[:, still] = INDEPENDENT_JUMP if still.all() else jumps[:, ~still].mean(axis=1)[:, None]
    least = problem.kernel_set.least_weights
    weights = kernel_weights(jumps, least, np.array([k.is_local for k in kernels]), exploration)
    return replace(rung, parameters=tuple(parameters), squared_jumps=jumps, weights=weights)
