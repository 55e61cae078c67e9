"""Blend a round's chains with its independent proposals, for the mixture to learn from.

Chains fill a region that the mixture neglects only slowly, and a mixture fitted to them goes on
neglecting it. Importance weights show the missing mass at once, and fade out by themselves in high
dimensions, where they are too uneven to say much.
"""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.engine.state.grid import Grid, fieldwise, joined
from ptmpi.engine.state.pool import Pool, spread_out
from ptmpi.engine.state.sampler import Sampler
from ptmpi.engine.state.trace import Trace, Visits
from ptmpi.tempering.annealing import effective_count, normalised, resample

DRAWS_PER_PROPOSAL = 4  # correlated chain draws that one effective proposal is worth


@dataclass(frozen=True)
class Harvest:
    states: Grid  # (rows, walkers)
    weights: Floats  # a chain's draw weighs 1

    def pool(self) -> Pool:
        return Pool(self.states.latent, self.states.log_likelihood, self.weights)

    def resampled(
        self, sampler: Sampler, copies: int, step: float, rng: np.random.Generator
    ) -> Grid:
        """Cells for a beta that is higher by `step`. Each population draws on its own states."""
        grid = self.states[np.zeros(copies, dtype=np.int64)]
        for population in np.unique(sampler.population):
            walkers = np.flatnonzero(sampler.population == population)
            with np.errstate(divide="ignore"):
                logs = (step * self.states.log_likelihood + np.log(self.weights))[:, walkers]
            chosen = resample(normalised(logs.T.ravel()), copies * len(walkers), rng)
            # In order, so that a state's clones mostly stay within one walker.
            walker, row = np.divmod(np.sort(chosen).reshape(-1, copies).T, len(logs))
            grid[:, walkers] = self.states[row, walkers[walker]]
        return grid


def chains(visits: Visits) -> Harvest:
    rows = fieldwise(lambda array: array.reshape(-1, *array.shape[2:]), visits)
    values = rows.log_likelihood
    return Harvest(
        Grid(rows.latent, rows.points, values, np.zeros_like(values)), np.ones_like(values)
    )


def harvest(trace: Trace, most_steps: int) -> Harvest:
    steps = spread_out(trace.steps, most_steps)
    held = chains(fieldwise(lambda array: array[steps], trace.cold))
    offers = fieldwise(lambda array: array[steps], trace.offers)
    drawn = ~np.isnan(offers.log_weight[..., 0])
    possible = np.isfinite(offers.log_weight[drawn])
    if not possible.any():
        return held
    weights = normalised(offers.log_weight[drawn])
    weights = np.minimum(weights, 1.5 / np.sqrt(weights.size))  # Ionides (2008)
    weights *= min(DRAWS_PER_PROPOSAL * effective_count(weights), held.weights.size) / weights.sum()
    values = np.where(possible, offers.log_likelihood[drawn], held.states.log_likelihood.min())
    offered = Grid(offers.latent[drawn], offers.points[drawn], values, np.zeros_like(values))
    return Harvest(joined([offered, held.states]), np.vstack([weights, held.weights]))
