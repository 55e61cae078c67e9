"""Dynamic temperature: the weights that undo a boosted acceptance rule, and their checks."""

from dataclasses import dataclass, replace

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.density.base import WeightedSample
from ptmpi.estimate.errors import standard_error
from ptmpi.estimate.statistics import ChainStatistics, features, sum_by_walker
from ptmpi.methods.flux import Flux
from ptmpi.methods.multiplier import Controller
from ptmpi.methods.published import published_weights
from ptmpi.record import Check
from ptmpi.space import Space
from ptmpi.tempering.trace import Trace
from ptmpi.walkers import Walkers
from ptmpi.weights import effective_count

COLLAPSED = 0.02  # weights that are worth a smaller share of their points are not to be trusted
ALLOWED_SHIFT = 0.04  # of probability, beyond the noise
MOST_NOISE = 0.025  # a noisier recursion earns no wider allowance
APPROXIMATIONS = {
    "flux": "These draws are approximate: they come from boosted chains, and the flux recursion "
    "corrects them only as far as the distortion is the same all round each posterior contour.",
    "published": "These draws are approximate: they come from boosted chains, and the published "
    "recursion removes only part of the distortion, so any boost leaves the intervals too wide.",
}


def log_posterior(states: Walkers, space: Space) -> Floats:
    """In the latent space, where the steps are made."""
    return states.log_likelihood + space.log_prior(states.latent)


@dataclass(frozen=True)
class Dynamic:
    controller: Controller
    flux: Flux
    sample: WeightedSample  # the recursion's answer so far, resampled and thinned
    recursion: tuple[float, ...] = ()
    efficiency: float = 1.0  # the weights' effective number over their number
    stride: int = 1  # steps for each kept state
    rows: int = 0  # kept states of each walker, since the boosted chains settled

    @property
    def collapsed(self) -> bool:
        return self.efficiency < COLLAPSED

    def kept_steps(self, trace: Trace) -> slice:
        return slice((trace.steps - 1) % self.stride, None, self.stride)

    def weighing(self, trace: Trace, published: bool, space: Space) -> tuple[Dynamic, Floats]:
        """Take a round into the recursion. The weights of its kept states have a mean of one."""
        held, proposed = log_posterior(trace.cold, space), log_posterior(trace.proposals, space)
        flux = self.flux.with_proposals(held[:-1], proposed[1:], trace.decisions.log_ratio[1:])
        kept = held[self.kept_steps(trace)]
        if published:
            weights, changes = published_weights(kept.ravel(), self.controller.boost)
            efficiency = effective_count(weights) / weights.size
        else:
            by_shell, changes = flux.weights()
            weights = by_shell[flux.shell(kept)] + 1e-100
            efficiency = float(flux.visits.sum() / (flux.visits @ by_shell**2))
        dynamic = replace(self, flux=flux, recursion=changes, efficiency=efficiency)
        return dynamic, weights.reshape(kept.shape) / weights.mean()


def evened(states: Walkers, weights: Floats) -> Walkers:
    """Resample to equal weights, in the order of the chains, so that each stays in one piece."""
    totals = np.cumsum(weights.T)
    chosen = np.searchsorted(totals, (np.arange(totals.size) + 0.5) * totals[-1] / totals.size)
    return states[np.unravel_index(chosen.reshape(weights.T.shape).T, weights.T.shape)[::-1]]


def shares_by_walker(
    sample: WeightedSample, statistics: ChainStatistics, walkers: int, space: Space
) -> tuple[Floats, Floats]:
    """Weighted shares under the thresholds and in the modes, shaped as in a `Batch`.

    Each walker's value is the whole's plus its own pull on it, so their scatter gives the error.
    """
    weights, partition = sample.with_total(walkers).weights, statistics.partition
    under = features(sample)[..., None] <= statistics.thresholds
    below = np.tensordot((sample.walker == np.arange(walkers)[:, None]) * weights, under, 1)
    labels = partition.label(sample.latent, space)
    visits = sum_by_walker(labels, sample.walker, weights, (walkers, partition.modes))
    lacking = 1 - visits.sum(axis=1)
    return (
        below + np.multiply.outer(lacking, below.mean(axis=0)),
        visits + np.multiply.outer(lacking, visits.mean(axis=0)),
    )


def weights_check(dynamic: Dynamic, relied_on: bool) -> Check:
    name, boost, share = "boost weights", dynamic.controller.boost, dynamic.efficiency
    finding = f"At a boost of {boost:.3g} the weighted draws are worth {share:.1%} of their number"
    if not dynamic.collapsed:
        return Check(name, True, f"{finding}.")
    if not relied_on:
        return Check(name, None, f"{finding}: the weights collapsed, but the finish needs none.")
    advice = 'Lower the boost, or leave reweighting at "exact".'
    return Check(name, False, f"{finding}: the weights have collapsed.", advice)


def finish_check(dynamic: Dynamic, exact: ChainStatistics | None, space: Space) -> Check:
    """Compare the recursion's marginals and mode weights with those of the exact chains."""
    name = "exact finish"
    if not (exact and exact.batches):
        return Check(name, False, "No draws of the exact finish have been kept yet.")
    whole, walkers = exact.whole, len(exact.whole.below)
    below, visits = shares_by_walker(dynamic.sample, exact, walkers, space)
    before = np.hstack([below.reshape(walkers, -1), visits])
    after = np.hstack([whole.below.reshape(walkers, -1), whole.visits]) / whole.draws
    shift = np.abs(after.mean(axis=0) - before.mean(axis=0))
    noise = np.hypot(np.minimum(standard_error(before), MOST_NOISE), standard_error(after))
    allowed = ALLOWED_SHIFT + 4 * noise
    worst = int(np.argmax(shift / allowed))
    finding = (
        f"The exact steps moved a probability by {shift[worst]:.3f} from the recursion's answer, "
        f"where {allowed[worst]:.3f} is allowed."
    )
    advice = 'The recursion failed on this posterior. Lower the boost, or use method="tempering".'
    return Check(name, bool(shift[worst] <= allowed[worst]), finding, advice)
