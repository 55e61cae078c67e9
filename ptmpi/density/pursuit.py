"""Choose the terms that a transport map lacks, by matching pursuit (Mallat and Zhang 1993)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.structure import SIGNIFICANT, is_clearly_above_chance
from ptmpi.density.transport import FEATURES, TransportMap

MOST_PARENTS = 32  # the first in the order; the fit to positions screens all the others
TAME = 16.0  # the largest value of a new curved term, which would be wild beyond the draws
WILD = 1e6  # features are clipped here, so that their squares fit single precision
LINE_BONUS = 1.3  # on the gain of a line, which is safer there than a curve
LEADING = 0.1  # of the largest gain; smaller ones may vanish once that term is in


@dataclass(frozen=True)
class FeatureTable:
    """A sample's features, which serve every map of one frame and order."""

    values: Floats  # (dim * FEATURES, n), filled in only for the terms that a map has or may get
    rows: Ints  # those that it may get

    @staticmethod
    def of(transport: TransportMap, offsets: Floats) -> FeatureTable:
        frame, (count, dim), first = transport.frame, offsets.shape, transport.order[:MOST_PARENTS]
        table, parents = np.zeros((dim, FEATURES, count)), np.union1d(first, transport.parents)
        table[np.arange(dim), 1 * transport.in_quantiles] = np.clip(
            frame.coordinates(offsets, transport.in_quantiles).T, -WILD, WILD
        )
        features = frame[parents].features(offsets[:, parents])
        table[parents] = np.clip(np.moveaxis(features, 0, -1), -WILD, WILD)
        rows = (first[:, None] * FEATURES + np.arange(FEATURES)).ravel()
        return FeatureTable(table.reshape(-1, count), rows)

    @cached_property
    def candidates(self) -> tuple[NDArray[np.float32], NDArray[np.float32], Bools]:
        """The `rows` less their means, the squares of that, and whether each is wild."""
        centred = self.values[self.rows]
        centred -= centred.mean(axis=1, keepdims=True)
        squares = np.square(single := centred.astype(np.float32))
        return single, squares, squares.max(axis=1) > TAME**2


def _best_terms(
    transport: TransportMap, table: FeatureTable, by_slot: Floats, push: Floats, precision: Floats
) -> tuple[Ints, Ints]:
    """The feature and slot that a score test likes best, for each parameter that needs one."""
    dim, rank = len(transport.order), np.argsort(transport.order)
    rows, (centred, squares, wild) = table.rows, table.candidates
    slopes = (by_slot / np.sqrt(np.square(by_slot) @ precision + 1e-300)[:, None]).T
    gains = np.square(centred @ (slopes * push[:, None]).astype(np.float32))
    gains /= squares @ (slopes**2 * precision[:, None]).astype(np.float32) + 1e-20
    parent, function = np.divmod(rows, FEATURES)
    gains *= np.tile(rank[parent, None] < rank, 2)
    present = np.zeros((dim * FEATURES, 2 * dim), dtype=bool)
    present[transport.features, transport.slots] = True
    gains[present[rows]] = gains[wild, dim:] = 0
    gains *= np.where(function < 2, LINE_BONUS, ~wild)[:, None]
    by_child = gains.reshape(-1, dim)
    best, most = by_child.argmax(axis=0), by_child.max(axis=0)
    child = np.flatnonzero(most > max(SIGNIFICANT + 2 * np.log(dim), LEADING * most.max()))
    return rows[best[child] // 2], child + dim * (best[child] % 2)


def _dense_terms(
    transport: TransportMap, scores: Floats, push: Floats, precision: Floats
) -> tuple[Ints, Ints]:
    """All the linear terms of each parameter whose score has many faint correlations."""
    rank, scores = np.argsort(transport.order), np.clip(scores, -6, 6)
    scores -= precision @ scores / precision.sum()  # or a wrong location would pass for them
    gains = np.square((scores.T * push) @ scores) / ((scores.T**2 * precision) @ scores**2 + 1e-9)
    gains *= rank[:, None] < rank
    is_dense = is_clearly_above_chance(gains.sum(axis=0) - gains.max(axis=0), rank)
    parent, child = np.nonzero((rank[:, None] < rank) & is_dense)
    return parent * FEATURES + transport.in_quantiles[parent], child


def with_new_terms(
    transport: TransportMap,
    scores: Floats,
    table: FeatureTable,
    by_slot: Floats,
    push: Floats,
    precision: Floats,
    most: int,
) -> TransportMap:
    """With terms whose coefficients are zero, as long as it then has at most so many.

    `push` and `precision` are the loss's first and second derivatives by each point's log density.
    """
    width = len(transport.intercepts)
    codes = old = transport.features * width + transport.slots
    for feature, slot in (
        _best_terms(transport, table, by_slot, push, precision),
        _dense_terms(transport, scores, push, precision),
    ):
        more = np.append(codes, np.setdiff1d(feature * width + slot, codes))
        codes = more if len(more) <= most else codes
    coefficients = np.pad(transport.coefficients, (0, len(codes) - len(old)))
    return replace(
        transport, features=codes // width, slots=codes % width, coefficients=coefficients
    )
