"""Independent draws that match every parameter's own marginal, joined by a Gaussian copula.

Skew, cusps, plateaus and bounds in several parameters at once would take a mixture exponentially
many components. Here each costs one table of quantiles.
"""

import numpy as np
from scipy.special import ndtr

from ptmpi.arrays import Floats, Ints
from ptmpi.mixture.fitting import denoised_root
from ptmpi.moves.base import Cells, Move, Proposal, Score
from ptmpi.noise import Noise, tiled_product
from ptmpi.space import Space

SPACING = 0.3
SCORES = SPACING * np.arange(-12, 13)  # the normal scores at which marginals are tabled
MEASURED = slice(4, -4)  # beyond these, slopes are extrapolated
TAIL_GROWTH = 1.2  # of the slope at each further knot, so that the tails are heavy
KNOTS = len(SCORES)


def _segments(knots: Floats, index: Ints) -> tuple[Floats, Floats]:
    """Each value's knot and slope, from tables (rungs or 1, dim, knots)."""
    rungs, dim, _ = knots.shape
    flat = (np.arange(rungs)[:, None, None] * dim + np.arange(dim)) * KNOTS + index
    low = knots.take(flat)
    return low, (knots.take(flat + 1) - low) / SPACING


def _scores(latent: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """The normal scores of points (rungs, walkers, dim), and the tables' slopes there."""
    index = np.zeros(latent.shape, dtype=np.int8)
    for knot in range(1, KNOTS - 1):
        index += latent >= knots[:, None, :, knot]
    low, slopes = _segments(knots, index.astype(np.int64))
    return SCORES[index] + (latent - low) / slopes, slopes


def _tables(archive: Floats) -> Floats:
    knots = np.quantile(archive, ndtr(SCORES[MEASURED]), axis=0).T
    rises = np.diff(knots, axis=1)
    rises = np.maximum(rises, 0.2 * np.median(rises, axis=1, keepdims=True) + 1e-14)
    growth = TAIL_GROWTH ** np.arange(1, MEASURED.start + 1)
    below = rises[:, :2].mean(axis=1, keepdims=True) * growth[::-1]
    above = rises[:, -2:].mean(axis=1, keepdims=True) * growth
    totals = np.cumsum(np.hstack([np.zeros((len(knots), 1)), below, rises, above]), axis=1)
    return np.asarray(totals + (knots[:, [knots.shape[1] // 2]] - totals[:, [KNOTS // 2]]))


def _packed(knots: Floats, root: Floats) -> Floats:
    log_constant = np.linalg.slogdet(root)[1] + len(root) * np.log(2 * np.pi) / 2
    return np.concatenate(
        [[log_constant], knots.ravel(), root.ravel(), np.linalg.inv(root).ravel()]
    )


class Copula(Move):
    """Knobs: a log normaliser, the tables, and the scores' covariance root and its inverse."""

    name = "copula"
    least_share = 0.02
    is_local = False
    is_for_cold_only = True  # hot rungs have too few draws to table

    def first_knobs(self, dim: int) -> Floats:
        return _packed(np.tile(SCORES, (dim, 1)), np.eye(dim))

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space, dim, rungs = cells.space, cells.space.dim, len(cells.knobs)
        knots = np.ascontiguousarray(cells.knobs[:, 1 : 1 + dim * KNOTS]).reshape(rungs, dim, KNOTS)
        root, whitener = (
            cells.knobs[:, 1 + dim * KNOTS :].reshape(rungs, 2, dim, dim).swapaxes(0, 1)
        )

        def log_density(whitened: Floats, slopes: Floats) -> Floats:
            terms = np.square(whitened) / 2 + np.log(slopes)
            return np.asarray(-np.einsum("rwd->rw", terms) - cells.knobs[:, :1])

        whitened = noise.normal(dim)
        scores = tiled_product(whitened, root)
        index = np.clip((scores - SCORES[0]) / SPACING, 0, KNOTS - 2).astype(np.int64)
        low, slopes = _segments(knots, index)
        latent = low + (scores - SCORES[index]) * slopes
        inside = space.within_a_turn(latent)
        old_scores, old_slopes = _scores(cells.latent, knots)
        old = log_density(tiled_product(old_scores, whitener), old_slopes)
        new = log_density(whitened, slopes)
        return Proposal(space.wrap(latent), np.where(inside, old - new, -np.inf), 0, (old, new))

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        knots = _tables(archive)
        scores = np.clip(_scores(archive[None], knots[None])[0][0], -4, 4)
        covariance = scores.T @ scores / len(scores) + 1e-12 * np.eye(space.dim)
        return _packed(knots, denoised_root(covariance, len(scores) / 4))
