"""Divide the parameters into small blocks that hardly depend on each other."""

import numpy as np
from scipy.special import ndtr, xlogy

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.structure import BINS, is_clearly_above_chance, normal_scores
from ptmpi.weights import weighted_quantiles

LARGEST_BLOCK = 6  # parameters; a small mixture describes no more
LEAST_INFORMATION = 0.02  # nats between two parameters, that are worth a block
MOST_LOST = 0.3  # nats between blocks, for each block, past which a product is of no use
GAP_DEPTH, GAP_DRAWS = 4, 25  # the factor by which a density dips, between quantiles so far apart
MOST_PARAMETERS = 400  # past which the table of all pairs takes too much time and memory


def _mutual_information(sample: WeightedSample) -> Floats:
    """Between the quantile bins of each two parameters, or zero where chance could explain it."""
    (count, dim), weights = sample.latent.shape, sample.with_total(1).weights
    bins = (ndtr(normal_scores(sample.latent, weights)) * BINS).astype(np.int64)
    members = (bins[..., None] == np.arange(BINS)).reshape(count, -1) * np.sqrt(weights)[:, None]
    joint = members.T @ members
    ratios = joint / (np.outer(joint.diagonal(), joint.diagonal()) + 1e-300)
    information = xlogy(joint, ratios).reshape(dim, BINS, dim, BINS).sum(axis=(1, 3))
    is_clear = is_clearly_above_chance(2 * sample.count * information, np.array((BINS - 1) ** 2))
    return np.asarray(
        information * is_clear * (information > LEAST_INFORMATION) * ~np.eye(dim, dtype=bool)
    )


def _has_gap(sample: WeightedSample) -> Bools:
    """Whether each marginal dips between two peaks, which a table of quantiles follows poorly."""
    levels = np.linspace(0.005, 0.995, int(np.clip(sample.count / GAP_DRAWS, 4, 40)))
    spacings = np.diff(weighted_quantiles(sample.latent, sample.weights, levels), axis=1)
    left = np.minimum.accumulate(spacings, axis=1)
    right = np.minimum.accumulate(spacings[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((spacings > GAP_DEPTH * np.maximum(left, right)).any(axis=1))


def find_blocks(sample: WeightedSample) -> list[Ints]:
    """By joining the two that share the most information, for as long as the result is small.

    A parameter that stays alone is a block only if its marginal has a gap. There are none if all
    would be in one, or if they would depend on each other much.
    """
    if sample.latent.shape[1] > MOST_PARAMETERS:
        return []
    between = _mutual_information(sample)
    block_of = np.arange(len(between))
    while True:
        sizes = np.bincount(block_of, minlength=len(between))
        allowed = between * (sizes[:, None] + sizes <= LARGEST_BLOCK)
        if not allowed.any():
            break
        first, second = np.unravel_index(allowed.argmax(), allowed.shape)
        block_of[block_of == second] = first
        between[first] = between[:, first] = between[first] + between[second]
        between[first, first] = between[second] = between[:, second] = 0
    count = np.count_nonzero(sizes)
    if count == 1 or between.sum() / 2 > MOST_LOST * count:
        return []
    needs_mixture = (sizes > 1) | ((sizes == 1) & _has_gap(sample))
    return [np.flatnonzero(block_of == each) for each in np.flatnonzero(needs_mixture)]
