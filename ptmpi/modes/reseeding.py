"""Weigh the mass that a candidate density adds, and move walkers into it.

Reseeding is no Markov step, so it belongs to the warm-up.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture, combine
from ptmpi.estimate.coverage import LARGEST_LOG_MASS, LEAST_POINTS, Coverage, truncated
from ptmpi.policy import POLICY
from ptmpi.target import Target
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers
from ptmpi.weights import effective_count, normalised, resample

LEAST_UNFILLED = 0.05  # of the posterior; chains soon fill less by themselves
SHARE_PER_DRAW = 0.025  # of the pool and the walkers, that one draw may take
ROUGH = 0.25  # of the states underrated
LARGEST_SHARE = 0.95  # that a find takes of a mixture or pool, lest one estimate erase the rest


@dataclass(frozen=True)
class Find:
    """Mass at which a rung's proposal is too thin."""

    states: Walkers  # (n,) draws from it
    log_weights: Floats  # (n,): their importance weights
    share: float  # of the posterior, old and new together
    missed: float  # the part of that which the walkers lack

    def added_to(self, rung: Rung, mixture: Mixture) -> Rung:
        share = min(self.share, LARGEST_SHARE)
        parts = [rung.mixture.with_total(1 - share), mixture.with_total(share)]
        return replace(rung, mixture=combine(parts))


def as_sample(states: Walkers, log_weights: Floats, walkers: int) -> WeightedSample:
    return WeightedSample.of(states, normalised(log_weights) + 1e-12).dealt_to(walkers)


def importance_draws(
    mixture: Mixture, coverage: Coverage, count: int, target: Target, rng: np.random.Generator
) -> tuple[Walkers, Floats, Floats]:
    """Those with any likelihood, the excess of each, and the log of its mass over the known."""
    space = target.model.space
    states = target(mixture.draw(count, space, rng))
    states = states[np.isfinite(states.log_likelihood)]
    values = states.latent, states.log_likelihood, space
    log_weights = coverage.log_density(*values) - mixture.log_density(states.latent, space)
    return states, coverage.excess(*values), log_weights - np.log(count)


def weigh(
    candidate: Mixture, coverage: Coverage, count: int, target: Target, rng: np.random.Generator
) -> tuple[Find, Mixture] | None:
    """By importance sampling with `count` draws. None if the mass is negligible.

    The mixture has the candidate's components that hold the mass, weighted by it.
    """
    space, candidate = target.model.space, candidate.evened(0.5)
    states, excess, log_masses = importance_draws(candidate, coverage, count, target, rng)
    missed = coverage.missed(excess, np.exp(np.minimum(log_masses, LARGEST_LOG_MASS)))
    states, log_masses = states[new := excess > coverage.threshold], truncated(log_masses[new])
    share = float(expit(np.logaddexp.reduce(log_masses, initial=-np.inf)))
    if share < POLICY.negligible_mass:
        return None
    if share > 1 - POLICY.negligible_mass:  # not even one draw is so heavy by chance
        missed = max(missed, min(len(states), LEAST_POINTS) * SHARE_PER_DRAW)
    masses = np.bincount(
        candidate.nearest(states.latent, space), normalised(log_masses), candidate.size
    )
    useful = masses >= min(POLICY.negligible_mass / share, masses.max())
    mixture = replace(candidate, weights=masses.astype(np.float64)).select(useful).with_total(1)
    return Find(states, log_masses, share, missed), mixture


def softened(log_weights: Floats) -> Floats:
    """A rough shape would otherwise leave copies of one draw."""
    return np.asarray(log_weights / max(1, log_weights.std()))


def among_proposals(trace: Trace, coverage: Coverage) -> Find | None:
    """What a round's own independent draws show. Chains would take many rounds to fill it."""
    drawn = trace.decisions.independent
    excess = trace.decisions.log_weight[drawn].ravel() - coverage.log_evidence
    new = excess > coverage.threshold
    # Under a rough proposal the heaviest draws are chance, and would replace better states.
    if not new.any() or coverage.underrated_share > ROUGH:
        return None
    log_weights = softened(excess[new])
    most = SHARE_PER_DRAW * effective_count(normalised(log_weights))
    if (missed := min(coverage.unfilled(trace), most)) < LEAST_UNFILLED:
        return None
    return Find(trace.proposals[drawn].reshape(-1)[new], log_weights, missed, missed)


def reseed_walkers(walkers: Walkers, find: Find, rng: np.random.Generator) -> None:
    """Replace, in place, the share of (rungs, walkers) states that should be in the find."""
    weights = normalised(softened(find.log_weights))
    size, shape = walkers.log_likelihood.size, walkers.log_likelihood.shape
    chosen = resample(weights, round(find.missed * size), rng)
    walkers[np.unravel_index(rng.permutation(size)[: len(chosen)], shape)] = find.states[chosen]
