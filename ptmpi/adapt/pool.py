"""The pool: a bounded, weighted sample of recent rounds, to which the densities are fitted.

Chains fill a region that the proposal neglects only slowly, and a proposal fitted to them goes on
neglecting it. Importance weights show the missing mass at once, as in population Monte Carlo
(Cappe et al. 2008), and fade out by themselves where they are too uneven to say much.
"""

from dataclasses import replace

import numpy as np

from ptmpi.density.base import WeightedSample
from ptmpi.density.mixture import Mixture
from ptmpi.space import Space
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import concatenate
from ptmpi.weights import effective_count, evenly_spaced, normalised

STATES_PER_PROPOSAL = 4  # states of a chain that one effective proposal is worth


def round_sample(trace: Trace, most: int) -> WeightedSample:
    """About `most` of a round's cold states, and its independent proposals from the same steps."""
    steps = evenly_spaced(trace.steps, max(1, most // trace.cold.log_likelihood[0].size))
    held, drawn = WeightedSample.of(trace.cold[steps]), trace.decisions.independent[steps]
    log_weights = trace.decisions.log_weight[steps][drawn]
    if not np.isfinite(log_weights).any():
        return held
    weights = np.minimum(normalised(log_weights), 1.5 / np.sqrt(log_weights.size))  # Ionides (2008)
    proposed = WeightedSample.of(trace.proposals[steps][drawn], weights)
    total = min(STATES_PER_PROPOSAL * effective_count(weights), 2 * len(held))
    return concatenate([proposed[proposed.weights > 1e-6 * weights.mean()].with_total(total), held])


def refreshed(pool: WeightedSample, new: WeightedSample, share: float, most: int) -> WeightedSample:
    """With `new` as `share` of the weight, and of the points if they would be more than `most`."""
    new = new.thinned(max(round(most * share), most - len(pool)))
    room = min(most - len(new), round(2 * len(new) * (1 - share) / share))
    return concatenate([pool.thinned(room).with_total(1 - share), new.with_total(share)])


def for_fitting(pool: WeightedSample, mixture: Mixture, space: Space) -> WeightedSample:
    """With the chains' independence measured by how the walkers' means scatter."""
    chained = pool.independence < 1
    if chained.any():
        states = pool[chained].with_total(1)
        nearest = mixture.nearest(states.latent, space)
        offsets = space.wrap(states.latent - mixture.means[nearest]) / mixture.widths[nearest]
        offsets = np.clip(offsets, -3, 3)
        offsets -= states.weights @ offsets
        by_walker = [np.bincount(states.walker, states.weights * column) for column in offsets.T]
        count = (states.weights @ offsets**2).sum() / (np.square(by_walker).sum() + 1e-300)
        # Short directions, which matter most to the fit, forget sooner than the means do.
        independence = np.clip(2 * count / effective_count(states.weights), 1e-4, 0.99)
        pool = replace(pool, independence=np.where(chained, independence, 1))
    return pool.distinct().with_total(1)
