"""The first population: draws from the part of the prior where the likelihood is not zero."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.state.grid import Grid, joined
from ptmpi.engine.steps.calls import Meter
from ptmpi.errors import ModelError
from ptmpi.model import Model

MOST_BLIND_DRAWS = 200_000
STAND_IN = -1e10  # one value this low, returned for every first draw, means zero likelihood


def _spread(
    model: Model, seeds: Grid, count: int, floor: float, meter: Meter, rng: np.random.Generator
) -> Grid:
    """Scatter a few states through their neighbourhood, by ever smaller jumps until enough land."""
    states, scale = seeds, 1.0
    while len(states.latent) < count and scale > 1e-14:
        origins = states.latent[rng.integers(len(states.latent), size=count)]
        landed = meter(model.space.wrap(origins + scale * rng.standard_normal(origins.shape)))
        landed = landed[landed.log_likelihood > floor]
        states = joined([states, landed])
        scale /= 1 if len(landed.latent) > count / 8 else 2
    return states


def prior_states(
    model: Model, count: int, meter: Meter, rng: np.random.Generator
) -> tuple[Grid, Floats]:
    """`count` states, and how many blind draws had a non-zero likelihood out of how many."""
    first = meter(model.space.draw(rng, count))
    top = first.log_likelihood.max()
    floor = top if top <= STAND_IN and (first.log_likelihood == top).all() else -np.inf
    states, drawn, guesses = first[first.log_likelihood > floor], count, first[:0]
    if len(states.latent) < count / 100:
        guesses = meter(model.guess)
        guesses = guesses[guesses.log_likelihood > floor]
    # A guess shortens the search only so far: no hunt can find another island of likelihood.
    most = max(MOST_BLIND_DRAWS // (4 if len(guesses.latent) else 1), 4 * count)
    while (found := len(states.latent)) < count and drawn < most:
        wanted = (count - found) * (drawn + 1) // (found + 1)
        more = meter(model.space.draw(rng, min(max(wanted, count // 4), drawn)))
        states, drawn = (
            joined([states, more[more.log_likelihood > floor]]),
            drawn + len(more.latent),
        )
    if not found and not len(guesses.latent):
        raise ModelError(
            f"the likelihood is zero (its log is {floor:g}) at every one of {drawn:,} draws from "
            "the prior; check the model, narrow the priors, or give a guess at which it is not"
        )
    states = _spread(model, joined([states, guesses]), count, floor, meter, rng)
    return states[np.arange(count) % len(states.latent)], np.array([max(found, 1e-3), drawn])
