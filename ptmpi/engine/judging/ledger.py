"""Running sums over the kept rounds, walker by walker.

Given their tuning, walkers are independent, so the scatter of their sums measures the error of any
estimate, however long the chains' memory is. It takes no more room as the run grows.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ptmpi.arrays import Floats, Ints
from ptmpi.engine.state.grid import fieldwise
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.trace import Trace
from ptmpi.mixture.modes import Atlas
from ptmpi.tempering.bridge import bridge_terms
from ptmpi.tempering.reweighting import Reweighting

LEVELS = np.array([0.03, 0.2, 0.5, 0.8, 0.97])
MOST_EPOCHS = 16
# The bridge leans this many nats towards plain importance sampling. That costs little precision,
# and spares it the bias of walkers that still hold the points which the mixture was fitted to.
LEAN = 4.0


@dataclass(frozen=True)
class Epoch:
    """Sums over consecutive rounds."""

    first_round: int
    draws: int  # of each walker
    below: Floats  # (walkers, dim + 1, levels): draws under each threshold
    visits: Floats  # (walkers, modes)
    bridge: Floats  # (2, walkers)
    importance: Floats  # independent proposals: their count, summed weights and summed squares
    largest_weight: float
    ladder: Floats  # the ladder's snapshots, then its log evidence and unbridged range, summed
    ladder_influence: Floats  # (walkers,), summed likewise
    moves: Floats  # (moves, 2): tries and acceptances

    def __add__(self, later: "Epoch") -> "Epoch":
        sums = fieldwise(lambda first, second: first + second, self, later)
        largest = max(self.largest_weight, later.largest_weight)
        return replace(sums, first_round=self.first_round, largest_weight=largest)


def total(epochs: tuple[Epoch, ...]) -> Epoch:
    return reduce(Epoch.__add__, epochs)


def _features(latent: Floats, log_likelihood: Floats) -> Floats:
    """(dim + 1, rows, walkers), from arrays that end in (walkers, dim) and (walkers,)."""
    walkers, dim = latent.shape[-2:]
    columns = np.moveaxis(latent.reshape(-1, walkers, dim), -1, 0)
    return np.concatenate([columns, log_likelihood.reshape(1, -1, walkers)])


@dataclass(frozen=True)
class Ledger:
    """The yardsticks are fixed when keeping starts, so that rounds can be added up."""

    thresholds: Floats  # (dim + 1, levels), for the parameters and the log-likelihood
    expected: Floats  # the shares then at or below them, which ties raise above the levels
    atlas: Atlas
    log_guess: float  # at the evidence
    discarded: int  # draws of each walker at T=1 that came before the epochs
    epochs: tuple[Epoch, ...] = ()

    @property
    def log_pivot(self) -> float:
        return self.log_guess + LEAN

    @staticmethod
    def open(pool: Pool, atlas: Atlas, log_guess: float, discarded: int) -> "Ledger":
        features = _features(pool.latent, pool.log_likelihood)
        features, weights = features.reshape(len(features), -1), pool.weights.ravel()
        thresholds = np.array(
            [np.quantile(f, LEVELS, weights=weights, method="inverted_cdf") for f in features]
        )
        expected = (features[:, None] <= thresholds[..., None]) @ weights / weights.sum()
        return Ledger(thresholds, expected, atlas, log_guess, discarded)

    def with_round(
        self, number: int, trace: Trace, modes: Ints, ladder: Reweighting | None
    ) -> "Ledger":
        """`modes` labels the cold draws, (rows, walkers)."""
        features = _features(trace.cold.latent, trace.cold.log_likelihood)
        _, rows, walkers = features.shape
        below = [(features <= level[:, None, None]).sum(axis=1).T for level in self.thresholds.T]
        bins = (np.arange(walkers) * self.atlas.modes + modes).ravel()
        offers, copies = trace.offers, trace.cold.latent.shape[1]
        drawn = ~np.isnan(offers.log_weight[..., 0])
        proposed, held = offers.log_weight[drawn], offers.log_weight_held[drawn]
        weights = np.exp(np.minimum(proposed - self.log_guess, 200))
        snapshots = len(ladder.cold_weights) if ladder else 0
        epoch = Epoch(
            number,
            rows,
            np.stack(below, axis=-1) * 1.0,
            np.bincount(bins, minlength=walkers * self.atlas.modes)
            .reshape(walkers, -1)
            .astype(float),
            bridge_terms(proposed, held, self.log_pivot).sum(axis=1),
            np.array([weights.size, weights.sum(), np.square(weights).sum()]),
            float(weights.max(initial=0)),
            snapshots
            * np.array([1, ladder.log_normalisers[0], ladder.unbridged] if ladder else [0, 0, 0]),
            snapshots * (ladder.influence if ladder else np.zeros(walkers)),
            trace.tally.scores[:copies, :, :2].sum(axis=(0, 3)),
        )
        return self.with_epoch(epoch)

    def with_epoch(self, epoch: Epoch) -> "Ledger":
        return replace(self, epochs=_compact((*self.epochs, epoch)))

    def without_first(self, count: int) -> "Ledger":
        dropped = sum(epoch.draws for epoch in self.epochs[:count])
        return replace(self, epochs=self.epochs[count:], discarded=self.discarded + dropped)


def _compact(epochs: tuple[Epoch, ...]) -> tuple[Epoch, ...]:
    if len(epochs) <= MOST_EPOCHS:
        return epochs
    draws = np.array([epoch.draws for epoch in epochs])
    at = int(np.argmin(draws[:-1] + draws[1:]))
    return (*epochs[:at], epochs[at] + epochs[at + 1], *epochs[at + 2 :])
