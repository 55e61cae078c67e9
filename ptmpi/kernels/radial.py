"""Stretch and snooker: two ways to slide along the line through an archived point.

An angle's circle is cut opposite that anchor. The cut is the same for the way back, so refusing
to cross it keeps both moves exact.
"""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.kernels.base import Context, Kernel, Parameters, Proposal, Score, rescale
from ptmpi.rng import TileRandom
from ptmpi.space import Space


def slide(space: Space, anchor: Floats, offset: Floats, factor: Floats) -> Proposal:
    """Scale each offset from its anchor. A shell's area grows as its radius to the dim - 1."""
    moved = factor[..., None] * offset
    usable = space.within_a_turn(moved) & moved.any(axis=-1)
    log_ratio = (space.dim - 1) * np.log(np.abs(np.where(usable, factor, 1)))
    return Proposal(space.wrap(anchor + moved), np.where(usable, log_ratio, -np.inf))


class Stretch(Kernel):
    """The affine-invariant stretch (Goodman and Weare 2010)."""

    name = "stretch"

    def init(self, dim: int) -> Parameters:
        return {"log_factor": np.log([2.0])}  # the largest

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        (anchor,) = context.from_archive(random, 1)
        # The density of the factor must fall as its square root.
        largest = context.parameters["log_factor"]
        factor = (np.expm1(largest) * random.uniform() + 1) ** 2 * np.exp(-largest)
        return slide(context.space, anchor, context.space.wrap(context.latent - anchor), factor)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        return {"log_factor": rescale(old["log_factor"], score, target=0.35, most=2)}


class Snooker(Kernel):
    """Step by a difference's projection on the line (ter Braak and Vrugt 2008)."""

    name = "snooker"

    def init(self, dim: int) -> Parameters:
        return {"size": np.ones(1), "width": np.ones(dim)}

    def propose(self, context: Context, random: TileRandom) -> Proposal:
        space = context.space
        size, widths = context.parameters["size"], context.parameters["width"][:, None]
        anchor, first, second = context.from_archive(random, 3)
        offset = space.wrap(context.latent - anchor)
        line, difference = offset / widths, space.wrap(first - second) / widths
        projection = (difference * line).sum(axis=-1) / (np.square(line).sum(axis=-1) + 1e-300)
        # The published factor is uniform from 1.2 to 2.2.
        return slide(space, anchor, offset, 1 + size * (1.2 + random.uniform()) * projection)

    def adapt(self, old: Parameters, score: Score, draws: Floats, space: Space) -> Parameters:
        size = rescale(old["size"], score, target=0.3, most=2)
        return {"size": size, "width": draws.std(axis=0) + 1e-100}
