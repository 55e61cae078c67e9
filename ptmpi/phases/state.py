"""The whole state of a run, and its phases. It lives on rank 0, and its size is bounded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ptmpi.density.base import WeightedSample
from ptmpi.estimate.coverage import Coverage, doubt
from ptmpi.estimate.statistics import ChainStatistics
from ptmpi.methods.dynamic import Dynamic
from ptmpi.phases.attempts import Attempts
from ptmpi.policy import POLICY
from ptmpi.record import Event, Outcome
from ptmpi.tempering.trace import Segment, Trace
from ptmpi.tempering.tuning import Rung, Tuning
from ptmpi.walkers import Walkers

LATEST_STEPS = 8  # in `SamplerState.latest`


@dataclass(frozen=True)
class Suspended:
    """The main run, while a replicate or the boosted chains run in its place."""

    phase: Warmup | Sampling
    walkers: Walkers
    tuning: Tuning
    pool: WeightedSample
    coverage: Coverage
    evaluations: int  # when it was set aside


@dataclass(frozen=True)
class SMC:
    """Particles are taken from the prior to T=1. The rungs that they pass become the ladder."""

    passed: tuple[Rung, ...]  # coldest first
    passed_walkers: Walkers  # (rungs, walkers)
    log_evidence: float  # at the present beta
    replicate_of: Suspended | None = None
    slowness: int = 1  # times the usual steps at each beta
    quadratic_from: int = 0  # the rungs passed, from which a quadratic is tried again


@dataclass(frozen=True)
class Warmup:
    """Rounds at T=1 whose draws are not kept. Only here may walkers be reseeded."""

    overdue_from: int  # the evaluations from which attempts no longer wait for settled walkers
    boosts: int = 0  # rounds in which stuck walkers had one

    @staticmethod
    def after(evaluations: int, found: float = 0, boosts: int = 0) -> Warmup:
        """Walkers that were all put on a new peak have little way to go, so they get less time.

        With many components to find, one after another, each wait would multiply the cost.
        """
        share, least = POLICY.settling
        return Warmup(round(evaluations * (1 + share * (1 - found))) + least, boosts)


@dataclass(frozen=True)
class Sampling:
    """Draws are kept. Burn-in may drop the first of them, and a new warm-up drops them all."""

    statistics: ChainStatistics
    draws_at_fit: int
    age_at_start: int


@dataclass(frozen=True)
class Boosted:
    """Dynamic temperature. Draws are kept once the boost has settled."""

    exact: Suspended
    statistics: ChainStatistics
    settling_rounds: int | None = 0  # None once it has


@dataclass(frozen=True)
class Done:
    """A best-fit search has ended."""


Phase = SMC | Warmup | Sampling | Boosted | Done


@dataclass(frozen=True)
class SamplerState:
    phase: Phase
    walkers: Walkers
    tuning: Tuning
    pool: WeightedSample
    attempts: Attempts
    outcome: Outcome  # as of the last round's end
    evaluations: int = 0
    nans: int = 0
    round: int = 0
    step: int = 0
    trace: Trace | None = None  # of the open round
    latest: Walkers | None = None  # the last steps at T=1, to show while no draws are kept
    age: int = 0  # draws of each walker at T=1
    draws: int = 0  # those of them that still describe the posterior, after any finds
    learning: int = 0  # those of them that the warm-up spent on more than waiting for a search
    underrated: float = 0.0  # the recent share of T=1 states that the proposal underrates
    rejected: float = 0.0  # the recent share of its draws that were rejected
    dynamic: Dynamic | None = None
    enough_for: float = 0.0  # the highest `ess` for which the run may stop

    @property
    def steps_left(self) -> int:
        return self.tuning.steps - (self.trace.steps if self.trace else 0)

    def after(self, segment: Segment) -> SamplerState:
        return replace(
            self,
            walkers=segment.walkers,
            step=self.step + segment.trace.steps,
            trace=self.trace.then(segment.trace) if self.trace else segment.trace,
            evaluations=self.evaluations + segment.trace.counts.calls,
            nans=self.nans + segment.trace.counts.nans,
        )

    def entering(self, phase: Phase, reason: str) -> SamplerState:
        event = Event(self.evaluations, type(phase).__name__, reason)
        outcome = replace(self.outcome, events=(*self.outcome.events, event))
        return replace(self, phase=phase, outcome=outcome)

    def warming_up(self, reason: str, found: float = 0) -> SamplerState:
        return self.entering(Warmup.after(self.evaluations, found), reason)

    def suspended(self, coverage: Coverage, evaluations: int) -> Suspended:
        assert isinstance(self.phase, Warmup | Sampling)
        return Suspended(self.phase, self.walkers, self.tuning, self.pool, coverage, evaluations)

    def resuming(self, main: Suspended) -> SamplerState:
        return replace(
            self, phase=main.phase, walkers=main.walkers, tuning=main.tuning, pool=main.pool
        )

    @property
    def main_run(self) -> SamplerState:
        """As it was left, if a replicate is under way."""
        main = self.phase.replicate_of if isinstance(self.phase, SMC) else None
        return self.resuming(main) if main else self

    def with_cold(self, rung: Rung) -> SamplerState:
        return replace(self, tuning=replace(self.tuning, cold=rung))

    def with_attempts(self, **changes: Any) -> SamplerState:
        return replace(self, attempts=replace(self.attempts, **changes))

    @property
    def relies_on_tempering(self) -> bool:
        """Whether the proposal underrates too many states, or is likely to lack some modes."""
        poor = POLICY.tempering_in_doubt and self.underrated > POLICY.poor_fit
        return poor or self.attempts.may_hide_more

    @property
    def doubt(self) -> float:
        return max(doubt(self.rejected, self.underrated), self.attempts.doubt)

    @property
    def cold(self) -> Walkers:
        """The states at the coldest beta, (n,)."""
        return self.walkers[: self.tuning.copies].reshape(-1)

    def affordable_steps(self, evaluations: int) -> int:
        """The most steps of the open round that are sure to need no more evaluations than so."""
        tuning, steps = self.tuning, np.arange(1, self.steps_left + 1)
        hot = np.array([tuning.hot_steps(self.step, count) for count in steps.tolist()])
        costs = self.walkers.latent.shape[1] * (steps * tuning.copies + hot * len(tuning.hot))
        return int((costs <= evaluations).sum())
