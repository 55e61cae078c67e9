"""Turn a round's states into draws for the user."""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.density.partition import ModePartition
from ptmpi.estimate.mbar import Reweighting
from ptmpi.problem import Problem
from ptmpi.record import Draws
from ptmpi.rng import Purpose, stream
from ptmpi.symmetry import Symmetry
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Tuning
from ptmpi.walkers import Walkers, fieldwise
from ptmpi.weights import effective_count, evenly_spaced, normalised

MBAR_VALUES = 250_000  # in the matrix of rungs by points
FEWEST_PROPOSALS = 200  # effective ones; normalising by fewer would bias their weights
HOT_WORTH = 0.1  # of a hot state's effective number, since it reaches T=1 through swaps anyway
FAINT = 0.02  # of a draw's weight; fainter points are thinned, to keep the files small


def ladder_snapshots(tuning: Tuning, walkers: Walkers, trace: Trace) -> Walkers:
    """States along the whole ladder, (n, distinct rungs, walkers)."""
    hot = trace.hot if len(trace.hot) else walkers[None, tuning.copies :]
    most = MBAR_VALUES // (len(tuning.betas) ** 2 * walkers.latent.shape[1])
    steps = evenly_spaced(len(hot), min(max(1, most), trace.steps))
    cold = trace.cold[evenly_spaced(trace.steps, len(steps)), np.arange(len(steps)) % tuning.copies]
    return fieldwise(lambda first, rest: np.hstack([first[:, None], rest]), cold, hot[steps])


def unsorted(
    problem: Problem, number: int, points: Floats, symmetry: Symmetry | None
) -> tuple[Floats, Ints]:
    """A round's (n, dim) points with any symmetric components in random orders, and those."""
    if symmetry is None:
        return points, np.zeros((len(points), 1), dtype=np.int64)
    orders = symmetry.random_orders(
        len(points), stream(problem.settings.seed, Purpose.RELABEL, number)
    )
    return symmetry.permute(points, orders), orders


def as_draws(
    problem: Problem,
    number: int,
    states: Walkers,
    symmetry: Symmetry | None,
    partition: ModePartition | None = None,
    modes: Ints | None = None,
) -> Draws:
    """From states and their modes, (steps, copies, walkers). A chain is one copy after another."""
    states = fieldwise(lambda array: np.swapaxes(array, 0, 2), states).reshape(problem.walkers, -1)
    model, shape = problem.model, states.log_likelihood.shape
    # A symmetry is used only if it leaves the blobs unchanged.
    flat, orders = unsorted(problem, number, states.reshape(-1).points, symmetry)
    derived = model.derive(flat, states.blobs.reshape(len(flat), len(model.blobs)))
    labels = np.zeros(len(flat), dtype=np.int64)
    if partition and modes is not None:
        labels = partition.copy_labels(modes.T.ravel(), orders)
    return Draws(
        number,
        flat.reshape(states.points.shape),
        states.log_likelihood - model.log_correction(flat).reshape(shape),
        model.log_prior(flat).reshape(shape),
        derived.reshape(*shape, len(model.derived_parameters)),
        labels.reshape(shape),
        np.ones(shape),
        flat[:0],
        np.empty(0),
    )


def _proposal_weights(log_weights: Floats) -> Floats:
    """Importance weights of the independent proposals, summing to the draws that they are worth."""
    log_weights = np.nan_to_num(log_weights, nan=-np.inf, neginf=-np.inf)
    if not np.isfinite(log_weights).any():
        return np.zeros_like(log_weights)
    weights = normalised(log_weights)
    count = effective_count(weights)
    return weights * count * (count > FEWEST_PROPOSALS)


def with_weighted_points(
    problem: Problem,
    draws: Draws,
    trace: Trace,
    symmetry: Symmetry | None,
    snapshots: Walkers,
    ladder: Reweighting | None,
) -> Draws:
    """Add the rejected proposals and the hot states, and weigh each kind by what it is worth."""
    accepted, proposed = trace.decisions.accepted, _proposal_weights(trace.decisions.log_weight)
    # Half the effective size of chains whose only memory is their rejections.
    chains = 0.5 * accepted.sum() / (2 - accepted.mean()) + 1
    weights, rejected = chains / accepted.size + proposed * accepted, ~accepted & (proposed > 0)
    points, extra = trace.proposals.points[rejected], proposed[rejected]
    if ladder and len(trace.hot):
        hot = HOT_WORTH * effective_count(ladder.cold_weights) * ladder.cold_weights
        points, extra = np.vstack([points, snapshots.reshape(-1).points]), np.append(extra, hot)
    # Faint points are kept in proportion to their weight, which leaves every average unbiased.
    faint = FAINT * (weights.sum() + extra.sum()) / accepted.size
    passed = np.diff(np.floor(np.cumsum(np.minimum(extra, faint)) / faint + 0.5), prepend=0)
    kept = (passed > 0) | (extra >= faint)
    points = unsorted(problem, draws.round, points[kept], symmetry)[0]
    extra = np.maximum(extra[kept], faint)
    scale = accepted.size / (weights.sum() + extra.sum())
    weights = scale * weights.T.reshape(draws.weights.shape)
    return replace(draws, weights=weights, extra_points=points, extra_weights=scale * extra)
