"""How much of the posterior a proposal accounts for, and so what counts as missed mass."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.density.blend import Blend
from ptmpi.estimate.bridge import iterated_log_evidence
from ptmpi.policy import POLICY
from ptmpi.space import Space
from ptmpi.tempering.trace import Trace
from ptmpi.tempering.tuning import Rung
from ptmpi.walkers import Walkers

LATEST_DRAWS = 12_000  # of a long round are enough
LATEST_STEPS = 4  # of a round, which show where its walkers are now
FURTHEST = 0.02  # of the walkers
LEAST_POINTS = 3  # that must show a mass
LARGEST_LOG_MASS = 30.0  # nats over the known mass; more would change no share, and may overflow
THRESHOLDS = np.array([1, 1.5, 2, 4])  # as multiples of `Coverage.margin`


def doubt(rejected: float, underrated: float) -> float:
    """From 0 to 1, by the shares of a proposal's draws that fail and of states that it underrates.

    A close fit also describes what lies just beyond the draws. A loose one may hide mass there.
    """
    by_draws = np.interp(rejected, POLICY.loose_fit, [0, 1])
    return float(max(by_draws, np.interp(underrated / POLICY.poor_fit, [0.33, 1], [0, 1])))


def truncated(masses: Floats) -> Floats:
    """Or their logs, with the largest few made equal. One chance weight is no evidence."""
    if len(masses) < LEAST_POINTS:
        return masses
    return np.asarray(np.minimum(masses, np.partition(masses, -LEAST_POINTS)[-LEAST_POINTS]))


@dataclass(frozen=True)
class Coverage:
    """A point's excess is its log importance weight, less the log of the known mass."""

    beta: float
    proposal: Blend
    log_evidence: float  # of the known mass
    held: Floats  # the excess at the walkers' states
    thinnest: float = np.inf  # the log proposal density that all but the furthest of them exceed
    margin: float = POLICY.underrated  # the least excess of a find

    @staticmethod
    def of(rung: Rung, states: Walkers, space: Space, trace: Trace | None = None) -> Coverage:
        """The known mass is that of the `trace`'s bridge, or else a median over the `states`."""
        blank = Coverage(rung.beta, rung.proposal, 0, np.empty(0))
        held = blank.excess(states.latent, states.log_likelihood, space).ravel()
        log_evidence = float(np.median(held))
        if trace and (drawn := trace.decisions.independent).any():
            both = trace.decisions.log_weight[drawn], trace.decisions.log_weight_held[drawn]
            log_evidence = iterated_log_evidence(*(each.ravel()[-LATEST_DRAWS:] for each in both))
        values = blank.log_density(states.latent, states.log_likelihood, space).ravel()
        thinnest = float(np.quantile(values - held, FURTHEST))
        return Coverage(rung.beta, rung.proposal, log_evidence, held - log_evidence, thinnest)

    @staticmethod
    def of_round(rung: Rung, trace: Trace, space: Space) -> Coverage:
        return Coverage.of(rung, trace.cold[-LATEST_STEPS:], space, trace)

    def log_density(self, latent: Floats, log_likelihood: Floats, space: Space) -> Floats:
        """Of the rung's target, normalised by the known mass."""
        return self.beta * log_likelihood + space.log_prior(latent) - self.log_evidence

    def excess(self, latent: Floats, log_likelihood: Floats, space: Space) -> Floats:
        rows = latent.reshape(-1, space.dim)
        log_proposal = self.proposal.log_density(rows, space).reshape(latent.shape[:-1])
        return self.log_density(latent, log_likelihood, space) - log_proposal

    def matches(self, latent: Floats, log_posterior: Floats, space: Space) -> Bools:
        """Whether the proposal is about right at these points, and as dense as at some walkers."""
        log_proposal = self.proposal.log_density(latent, space)
        excess = log_posterior - self.log_evidence - log_proposal
        return np.asarray((np.abs(excess) < POLICY.underrated) & (log_proposal > self.thinnest))

    @property
    def threshold(self) -> float:
        """The excess from which a point counts as unknown. A rough proposal raises it."""
        return max(0.0, float(np.median(self.held))) + self.margin

    @property
    def underrated_share(self) -> float:
        """Of the walkers, at points that independent draws are slow to leave."""
        return float((self.held > POLICY.underrated).mean())

    def missed(self, excess: Floats, masses: Floats) -> float:
        """The share of the posterior that the walkers lack, going by other points and their masses.

        It is the mass above some excess, less the walkers' share there and three errors of both.
        """
        levels, masses = self.margin * THRESHOLDS[:, None], truncated(masses)
        found, have = (excess > levels) @ masses, (self.held > levels).mean(axis=1)
        # Were nothing missed, the masses could not scatter by more than they add up to.
        scatter = np.minimum(np.sqrt((excess > levels) @ masses**2), have / np.sqrt(LEAST_POINTS))
        errors = np.hypot(np.sqrt(have / POLICY.cold_chains), scatter)
        lacking = max(0.0, (found - have - 3 * errors).max())
        return float(lacking / (1 + lacking))

    def unfilled(self, trace: Trace) -> float:
        """What a round's own independent proposals show to be missed."""
        drawn = trace.decisions.log_weight[trace.decisions.independent].ravel()[-LATEST_DRAWS:]
        excess = np.minimum(drawn - self.log_evidence, LARGEST_LOG_MASS)
        return self.missed(excess, np.exp(excess) / max(len(excess), 1))
