"""Running sums over the kept rounds, walker by walker.

Given their tuning, walkers are independent, so the scatter of their sums measures the error of any
estimate, however long the chains' memory is. The sums take no more room as the run grows.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from ptmpi.arrays import Bools, Floats, Ints
from ptmpi.density.base import WeightedSample
from ptmpi.density.partition import ModePartition
from ptmpi.estimate.bridge import bridge_terms
from ptmpi.estimate.coverage import doubt
from ptmpi.estimate.mbar import Reweighting
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.tempering.trace import Counts, Trace
from ptmpi.walkers import Walkers, fieldwise
from ptmpi.weights import in_tails, weighted_quantiles

LEVELS = np.array([0.03, 0.2, 0.5, 0.8, 0.97])  # the quantiles that are monitored
MOST_BATCHES = 16
# The bridge's constant is this many nats above the evidence, which leans it towards importance
# sampling. That spares it the bias of walkers that still hold the points that were fitted.
BRIDGE_OFFSET = 4.0
STALE_SHIFT = 0.25  # of the share under a threshold, past which it monitors the wrong place
LARGEST_EXCESS = 6.0  # nats; one chance weight would otherwise fail a check for a very long time


def features(states: Walkers | WeightedSample) -> Floats:
    """The latent values and the log-likelihood, (..., dim + 1)."""
    return np.concatenate([states.latent, states.log_likelihood[..., None]], axis=-1)


def sum_by_walker(labels: Ints, walker: Ints, weights: Floats, shape: tuple[int, int]) -> Floats:
    """Summed weights, (walkers, labels)."""
    sums = np.bincount(walker * shape[1] + labels, weights, minlength=shape[0] * shape[1])
    return np.asarray(sums.reshape(shape), dtype=np.float64)


@dataclass(frozen=True)
class Batch:
    """Sums over consecutive rounds."""

    first_round: int
    draws: int  # of each walker
    below: Floats  # (walkers, dim + 1, levels): draws under each threshold
    visits: Floats  # (walkers, modes)
    proposals: int  # independent ones, of each walker
    rejections: float  # of those, on average
    mode_weights: Floats  # (walkers, modes): their importance weights
    bridge: Floats  # (2, walkers)
    underrated: Floats  # (2, walkers): weights of underrated proposals, and underrated states
    # (2, 2 dim + 1): states, and those of them that are thin, in each outer tail and then in all
    tails: Floats
    ladder: Floats  # snapshots; its log evidence and unbridged range, summed over them
    ladder_influence: Floats  # (walkers,), summed likewise
    prior_draws: Floats  # tries and acceptances at beta = 0
    round_trips: int
    kernels: Floats  # (kernels, 2): tries and acceptances

    @property
    def underrated_share(self) -> float:
        """Of the chains' states."""
        return float(self.underrated[1].mean() / max(self.proposals, 1))

    @property
    def doubt(self) -> float:
        return doubt(self.rejections / max(self.proposals, 1), self.underrated_share)

    def __add__(self, later: Batch) -> Batch:
        sums = fieldwise(lambda first, second: first + second, self, later)
        return replace(sums, first_round=self.first_round)


def total(batches: tuple[Batch, ...]) -> Batch:
    return reduce(Batch.__add__, batches)


@dataclass(frozen=True)
class ChainStatistics:
    """The thresholds and the modes are fixed at the start, so that rounds can be added up."""

    thresholds: Floats  # (dim + 1, levels)
    expected: Floats  # the shares then at or below them, which ties raise above the levels
    partition: ModePartition
    rough_log_evidence: float  # from the warm-up
    discarded: int  # draws of each walker at T=1 that came before the batches
    batches: tuple[Batch, ...] = ()
    retest_at: int = 0  # kept draws that must pass the test of stationarity, after a failure

    @staticmethod
    def start(
        pool: WeightedSample, partition: ModePartition, rough_log_evidence: float, discarded: int
    ) -> ChainStatistics:
        values, weights = features(pool), pool.weights / pool.weights.sum()
        thresholds = weighted_quantiles(values, weights, LEVELS)
        expected = np.array([weights @ (values <= level) for level in thresholds.T]).T
        return ChainStatistics(thresholds, expected, partition, rough_log_evidence, discarded)

    @property
    def log_constant(self) -> float:
        return self.rough_log_evidence + BRIDGE_OFFSET

    @cached_property
    def whole(self) -> Batch:
        return total(self.batches)

    def chain_batch(
        self, number: int, draws: int, below: Floats, visits: Floats, counts: Counts, copies: int
    ) -> Batch:
        """The sums of a round that gives no evidence, by its proposals or by its ladder."""
        walkers, size = below.shape[:2]
        return Batch(
            first_round=number,
            draws=draws,
            below=below,
            visits=visits,
            proposals=0,
            rejections=0.0,
            mode_weights=np.zeros_like(visits),
            bridge=np.zeros((2, walkers)),
            underrated=np.zeros((2, walkers)),
            tails=np.zeros((2, 2 * size - 1)),
            ladder=np.zeros(3),
            ladder_influence=np.zeros(walkers),
            prior_draws=counts.scores[-1, -1, :2].sum(axis=-1),
            round_trips=counts.round_trips,
            kernels=counts.scores[:copies, :, :2].sum(axis=(0, 3)),
        )

    def batch(
        self, number: int, trace: Trace, modes: Ints, ladder: Reweighting | None, space: Space
    ) -> Batch:
        """The sums of one round. `modes` labels its cold states."""
        steps, copies, walkers = trace.cold.log_likelihood.shape
        values, drawn = features(trace.cold.reshape(-1, walkers)), trace.decisions.independent
        proposed, held = trace.decisions.log_weight[drawn], trace.decisions.log_weight_held[drawn]
        accepted = trace.decisions.accepted[drawn]
        weights = np.exp(np.minimum(proposed - self.rough_log_evidence, LARGEST_EXCESS))
        underrated = np.array([proposed, held]) > self.rough_log_evidence + POLICY.underrated
        proposed_modes = self.partition.label(trace.proposals.latent[drawn], space)

        def by_mode(labels: Ints, each: Floats) -> Floats:
            walker, shape = np.arange(labels.size) % walkers, (walkers, self.partition.modes)
            return sum_by_walker(labels.ravel(), walker, each.ravel(), shape)

        below = np.stack([(values <= level).sum(axis=0) for level in self.thresholds.T], axis=-1)
        visits = by_mode(modes, np.ones(modes.shape))
        batch = replace(
            self.chain_batch(number, steps * copies, 1.0 * below, visits, trace.counts, copies),
            proposals=len(proposed),
            rejections=float((~accepted).sum() / walkers),
            mode_weights=by_mode(proposed_modes, weights),
            bridge=bridge_terms(proposed, held, self.log_constant).sum(axis=1),
            underrated=np.array([weights * underrated[0], underrated[1]]).sum(axis=1),
            tails=self._tails(trace.cold.latent[drawn], np.where(accepted, proposed, held)),
        )
        if ladder is None:
            return batch
        snapshots, sums = len(ladder.cold_weights), [1, ladder.log_normalisers[0], ladder.unbridged]
        return replace(
            batch, ladder=snapshots * np.array(sums), ladder_influence=snapshots * ladder.influence
        )

    def _tails(self, latent: Floats, log_weights: Floats) -> Floats:
        latent, (low, *_, high) = latent.reshape(-1, latent.shape[-1]), self.thresholds[:-1].T
        members = np.column_stack([in_tails(latent, low, high), np.ones(len(latent), dtype=bool)])
        is_thin = log_weights.ravel() > self.rough_log_evidence + POLICY.thin
        return np.array([members.sum(axis=0), members[is_thin].sum(axis=0)], dtype=np.float64)

    def thin_tails(self, has_tails: Bools) -> Floats:
        """For each lower tail and then each upper one, the share of the later states that are in
        it and thin, less what the rate among all states would put there."""
        states, thin = total(self.batches[self.batches_holding(1 / 2) :]).tails
        count = max(states[-1], 1)
        return np.asarray((thin - states * thin[-1] / count)[:-1] / count * np.tile(has_tails, 2))

    def with_batch(self, batch: Batch) -> ChainStatistics:
        batches = (*self.batches, batch)
        if len(batches) > MOST_BATCHES:
            draws = np.array([each.draws for each in batches])
            at = int(np.argmin(draws[:-1] + draws[1:]))
            batches = (*batches[:at], batches[at] + batches[at + 1], *batches[at + 2 :])
        return replace(self, batches=batches)

    def without_first(self, count: int) -> ChainStatistics:
        dropped = sum(batch.draws for batch in self.batches[:count])
        return replace(self, batches=self.batches[count:], discarded=self.discarded + dropped)

    def batches_holding(self, share: float) -> int:
        """How many of the first batches hold about `share` of the draws: some, but never all."""
        held = np.cumsum([batch.draws for batch in self.batches])
        return 1 + int(np.abs(held[:-1] / held[-1] - share).argmin()) if len(held) > 1 else 0

    @property
    def is_stale(self) -> bool:
        """Whether the thresholds no longer divide the posterior as they did."""
        shares = self.whole.below.mean(axis=0) / self.whole.draws
        return bool(np.abs(shares - self.expected).max() > STALE_SHIFT)
