"""Stretch and snooker: two ways to slide along the line through an archived point.

An angle's circle is cut opposite that anchor. The cut is the same for the way back, so refusing
to cross it keeps both moves exact.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.moves.base import Cells, Move, Proposal, Score, rescale
from ptmpi.noise import Noise
from ptmpi.space import CIRCLE, Space


def slide(space: Space, anchor: Floats, offset: Floats, factor: Floats) -> Proposal:
    """Scale each offset from its anchor. A shell's area grows as its radius to the dim - 1."""
    moved = factor[..., None] * offset
    usable = (np.abs(moved[..., space.angles]) < CIRCLE / 2).all(axis=-1) & moved.any(axis=-1)
    log_ratio = (space.dim - 1) * np.log(np.abs(np.where(usable, factor, 1)))
    return Proposal(space.wrap(anchor + moved), np.where(usable, log_ratio, -np.inf))


class Stretch(Move):
    """The affine-invariant stretch (Goodman and Weare 2010). Knob: log of the largest factor."""

    name = "stretch"

    def first_knobs(self, dim: int) -> Floats:
        return np.log([2.0])

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        (anchor,) = cells.distinct_from_archive(noise, 1)
        # The density of the factor must fall as its square root.
        factor = (np.expm1(cells.knobs) * noise.uniform() + 1) ** 2 * np.exp(-cells.knobs)
        return slide(cells.space, anchor, cells.space.wrap(cells.latent - anchor), factor)

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        return rescale(knobs, score.tries, score.accepted, target=0.35, most=2)


class Snooker(Move):
    """Step by a difference's shadow on the line (ter Braak and Vrugt 2008).

    Knobs: the step's size, and then the width of each parameter, which is its unit for the shadow.
    """

    name = "snooker"

    def first_knobs(self, dim: int) -> Floats:
        return np.ones(1 + dim)

    def propose(self, cells: Cells, noise: Noise) -> Proposal:
        space, size, widths = cells.space, cells.knobs[:, :1], cells.knobs[:, None, 1:]
        anchor, first, second = cells.distinct_from_archive(noise, 3)
        offset = space.wrap(cells.latent - anchor)
        line, difference = offset / widths, space.wrap(first - second) / widths
        shadow = (difference * line).sum(axis=-1) / (np.square(line).sum(axis=-1) + 1e-300)
        return slide(space, anchor, offset, 1 + size * (1.2 + noise.uniform()) * shadow)

    def adapt(self, knobs: Floats, score: Score, archive: Floats, space: Space) -> Floats:
        size = rescale(knobs[:1], score.tries, score.accepted, target=0.3, most=2)
        return np.concatenate([size, archive.std(axis=0) + 1e-100])
