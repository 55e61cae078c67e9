"""Find the extent of the modes that are too light to hold walkers.

The fit of such a mode, and so its mass, may be that of only the part about its maximum. Importance
sampling cannot show that, so each gets chains of its own for as long as its mass grows.
"""

from dataclasses import replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.clusters import cluster_sample
from ptmpi.density.mixture import Mixture, combine
from ptmpi.estimate.coverage import LARGEST_LOG_MASS, Coverage, truncated
from ptmpi.modes.outward import umbrella
from ptmpi.modes.reseeding import as_sample, importance_draws, softened
from ptmpi.policy import POLICY
from ptmpi.problem import Problem
from ptmpi.space import Space
from ptmpi.target import Target
from ptmpi.tempering.tuning import Rung

MOST_MODES, MOST_PUSHES = 2, 8  # which bound the calls
DRAWS = 256  # before each push: they weigh the mode, and its chains start among them
LEAST_GROWTH = 1.5  # of the new mass, over two pushes, since that of one is noisy
LEAST_NEW = 0.25  # of the mode's mass


def _is_growing(gains: list[float], mass: float) -> bool:
    """By the new mass before each push, and the latest whole, which includes any that was known.

    A mode that is no longer light will get walkers, or has proved to be part of another.
    """
    has_stalled = len(gains) > 2 and gains[-1] < LEAST_GROWTH * gains[-3]
    is_new = gains[-1] > max(POLICY.negligible_mass, LEAST_NEW * mass)
    return is_new and mass < POLICY.light_mode and not has_stalled


def _extended(
    problem: Problem, rung: Rung, coverage: Coverage, target: Target, rng: np.random.Generator
) -> list[Mixture]:
    """Umbrella pushes from the rung's mixture, as if its mode were the whole posterior.

    Each is biased away from the last one's fit, so together they follow a long ridge.
    """
    space, reached, gains = problem.space, list[Mixture](), list[float]()
    for _ in range(MOST_PUSHES):
        states, excess, log_masses = importance_draws(rung.mixture, coverage, DRAWS, target, rng)
        masses = np.exp(np.minimum(log_masses, LARGEST_LOG_MASS))
        gains.append(truncated(masses[excess > coverage.threshold]).sum())
        if not len(states) or (reached and not _is_growing(gains, truncated(masses).sum())):
            break
        pool = as_sample(states, softened(log_masses), problem.walkers)
        own = Coverage.of(replace(rung, blend=None), pool.states(problem.model, DRAWS, rng), space)
        own = replace(own, margin=coverage.margin)
        if not (more := umbrella(problem, rung, pool, own, target, 0, rng)):
            break
        rung, reached = replace(rung, mixture=more[-1]), [*reached, more[-1]]
    return reached


def light_modes(
    mixture: Mixture, pool: WeightedSample, done: Floats, space: Space
) -> list[Mixture]:
    """The components of the heaviest few, but for those that hold one of the `done` points."""
    mode_of = cluster_sample(mixture, pool, 1, space)[0]
    masses = np.bincount(mode_of, mixture.weights)
    is_due = masses < min(POLICY.light_mode, masses.max())
    is_due[mode_of[mixture.nearest(done, space)]] = False
    chosen = [mode for mode in np.argsort(-masses) if is_due[mode]][:MOST_MODES]
    return [mixture.select(mode_of == mode).with_total(1) for mode in chosen]


def extend(
    problem: Problem,
    rung: Rung,
    modes: list[Mixture],
    coverage: Coverage,
    target: Target,
    rng: np.random.Generator,
) -> Mixture | None:
    """A mixture of any places that chains reach from these modes."""
    rungs = (replace(rung, mixture=mode) for mode in modes)
    reached = [part for each in rungs for part in _extended(problem, each, coverage, target, rng)]
    return combine(reached) if reached else None
