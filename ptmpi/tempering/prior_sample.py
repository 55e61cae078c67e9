"""The first particles: draws from the part of the prior where the likelihood is not zero."""

import numpy as np

from ptmpi.errors import ModelError
from ptmpi.model.returns import STAND_IN
from ptmpi.target import Target
from ptmpi.walkers import Walkers, concatenate

MOST_PRIOR_DRAWS = 200_000


def _spread(
    seeds: Walkers, count: int, floor: float, target: Target, rng: np.random.Generator
) -> Walkers:
    """Scatter a few states through their neighbourhood, by ever smaller jumps until enough land."""
    states, scale = seeds, 1.0
    while len(states) < count and scale > 1e-14:
        origins = states.latent[rng.integers(len(states), size=count)]
        landed = target(target.canonical(origins + scale * rng.standard_normal(origins.shape)))
        landed = landed[landed.log_likelihood > floor]
        states = concatenate([states, landed])
        scale /= 1 if len(landed) > count / 8 else 2
    return states


def prior_sample(count: int, target: Target, rng: np.random.Generator) -> tuple[Walkers, float]:
    """`count` states, and the share of the prior in which the likelihood is not zero."""

    def draw(number: int) -> Walkers:
        return target(target.canonical(target.model.space.draw(rng, number)))

    first = draw(count)
    top = first.log_likelihood.max()
    # One very low value for every draw stands for zero likelihood.
    floor = top if top <= STAND_IN and (first.log_likelihood == top).all() else -np.inf
    states, drawn, guesses = first[first.log_likelihood > floor], count, first[:0]
    if len(states) < count / 100:
        guesses = target(target.canonical(target.model.guess))
        guesses = guesses[guesses.log_likelihood > floor]
    # A guess shortens the search only so far: no search can find another island of likelihood.
    most = max(MOST_PRIOR_DRAWS // (4 if len(guesses) else 1), 4 * count)
    while (found := len(states)) < count and drawn < most:
        wanted = (count - found) * (drawn + 1) // (found + 1)
        more = draw(min(max(wanted, count // 4), drawn))
        states, drawn = concatenate([states, more[more.log_likelihood > floor]]), drawn + len(more)
    if not found and not len(guesses):
        raise ModelError(
            f"the likelihood is zero (its log is {floor:g}) at every one of {drawn:,} draws from "
            "the prior; check the model, narrow the priors, or give a guess at which it is not"
        )
    states = _spread(concatenate([states, guesses]), count, floor, target, rng)
    return states[np.arange(count) % len(states)], found / drawn
