"""Rank 0's round loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model import Evaluation
from ptmpi.parallel.signals import Stopped
from ptmpi.parallel.tiling import usable_ranks
from ptmpi.phases import machine
from ptmpi.phases.restart import from_restart
from ptmpi.phases.state import SamplerState
from ptmpi.record import Draws, Effort, Outcome, Status
from ptmpi.session.crew import Crew
from ptmpi.session.identity.fingerprinter import Fingerprinter
from ptmpi.session.journal import Journal
from ptmpi.session.keeper import Keeper
from ptmpi.session.opening import Opening
from ptmpi.session.options import Options
from ptmpi.session.pace import SLOW_STEP
from ptmpi.session.predictions import Predictions
from ptmpi.session.progress import Progress
from ptmpi.session.stopwatch import Stopwatch
from ptmpi.tempering.segment import advance
from ptmpi.tempering.trace import Segment

T = TypeVar("T")
Evaluate = Callable[[Floats], Evaluation]


class OutOfBudget(BaseException):
    """The next piece of work could pass `max_evaluations`."""


class Leader:
    def __init__(self, opening: Opening, crew: Crew, options: Options, progress: Progress) -> None:
        self.run, self.journal = opening.run, Journal(opening.journal)
        self.crew, self.progress = crew, progress
        self.problem, self.settings = crew.worker.problem, crew.worker.problem.settings
        snapshot = opening.snapshot
        self.predictions = Predictions(snapshot.curves, crew.worker.caller, progress)
        self.stopwatch = Stopwatch(snapshot.outcome.effort)
        allowed = math.inf if options.max_time is None else options.max_time
        self._deadline = opening.began_at + allowed
        self.fingerprinter = Fingerprinter(opening, crew, self._check, self._deadline)
        self.keeper = Keeper(opening, options.checkpoint_every, crew, progress, self.fingerprinter)
        self._has_mentioned_idle_ranks = self._is_saving = False
        self.earlier = snapshot.outcome  # as the last invocation left it
        self._restart = opening.restart
        self.failure = ""  # for the next save

    @property
    def has_gained(self) -> bool:
        return self.keeper.snapshot.outcome.evaluations > self.earlier.evaluations

    @property
    def has_unsaved_work(self) -> bool:
        done = self._last_outcome().evaluations + self.journal.calls
        return done > self.keeper.snapshot.outcome.evaluations

    def save_while_waiting(self) -> None:
        """A rank that is late may never answer, and may take this one with it."""
        if self.keeper.folder is not None and self.has_unsaved_work and not self._is_saving:
            self.save("running")

    def work(self) -> None:
        """Return when the run has converged or spent its budget, or raise `Stopped`."""
        try:
            if self.run is None:
                self.fingerprinter.update(None)
                self.run = self._replayable(self._begin)
            while not machine.is_finished(self.problem, self.run):
                self._tend()
                if self._is_out_of_time():
                    raise Stopped("the time limit")
                self.fingerprinter.update(self.run)
                self.run = (
                    self._advance(self.run) if self.run.steps_left else self._end_round(self.run)
                )
        except OutOfBudget:
            pass
        self.fingerprinter.update(self.run, is_last=True)

    def _begin(self, evaluate: Evaluate) -> SamplerState:
        if self._restart is None:
            return machine.begin(self.problem, evaluate)
        return from_restart(self.problem, self._restart, evaluate)

    def _advance(self, run: SamplerState) -> SamplerState:
        steps = run.steps_left
        if (budget := self.settings.budget) is not None:
            steps = min(steps, run.affordable_steps(max(budget - run.evaluations, 0)))
        if not steps:
            raise OutOfBudget
        tiles, pace = self.crew.tiles(run), self.crew.pace
        seconds_left = self._deadline - time.monotonic()
        if self.journal.batches or pace.step_seconds(tiles) > min(SLOW_STEP, max(seconds_left, 1)):
            return run.after(self._replayable(partial(self._slow_step, run), budgeted=False))
        self._mention_idle_ranks(run, self.crew.layout)
        steps = pace.steps(tiles, steps, seconds_left)
        segment = self.crew.advance(run, steps, self._check)
        start = time.monotonic()
        run = run.after(segment)
        pace.closing_seconds = time.monotonic() - start
        return run

    def _slow_step(self, run: SamplerState, evaluate: Evaluate) -> Segment:
        """A step too long to risk losing: its calls are dealt out singly and go in the journal."""
        self._mention_idle_ranks(run, "auto")
        return advance(self.problem, run.tuning, run.walkers, run.step, 1, evaluate)

    def _end_round(self, run: SamplerState) -> SamplerState:
        run, draws = self._replayable(partial(machine.end_round, self.problem, run))
        if draws is not None:
            self.keeper.add(draws, machine.last_outcome(run).first_kept_round)
            self.predictions.see(draws)
        return run

    def _replayable(self, function: Callable[[Evaluate], T], budgeted: bool = True) -> T:
        """Call the engine with an `evaluate` that uses every rank, and inside which we may stop."""
        budget = self.settings.budget if budgeted else None
        left = math.inf if budget is None else budget - self._last_outcome().evaluations

        def evaluate(latent: Floats) -> Evaluation:
            if self.journal.calls_replayed + len(latent) > left:
                raise OutOfBudget
            batch = self.journal.batch_for(latent)
            with self.stopwatch.timing("sampling"):
                rows = np.flatnonzero(~batch.done)
                self.crew.evaluate(batch.latent, rows, batch.keep, self._check, go_on)
            if not batch.done.all():
                raise Stopped("the time limit")
            return self.journal.pass_batch()

        def go_on() -> bool:
            self._tend()
            return not self._is_out_of_time()

        with self.stopwatch.timing("tuning"):
            value = function(evaluate)
        self.crew.worker.alarm.check()  # a signal may have spoilt a derived value
        self.journal = Journal()
        return value

    def _tend(self) -> None:
        self._check()
        outcome = self._with_counts(self._last_outcome(), self.journal.calls_so_far)
        self.progress.update(outcome, self.settings.ess, self.settings.max_evaluations)
        if self.keeper.is_full():
            self.progress.say("the draws fill a third of memory: give an output folder to go on")
            raise Stopped("the memory limit")
        if self.keeper.is_due():
            self.save("running")

    def _check(self) -> None:
        self.crew.worker.alarm.check()
        self.crew.delegates.collect()
        if self.crew.delegates.owed and time.monotonic() > self._deadline + self.crew.team.patience:
            raise Stopped("the time limit")

    def _is_out_of_time(self) -> bool:
        # However short the limit, each invocation gets something done.
        is_late = time.monotonic() > self._deadline
        return is_late and self.crew.tally().rows > self.fingerprinter.rows

    def save(self, status: Status | None, curve_seconds: float | None = None) -> None:
        """Checkpoint. With no status, the run has ended and the verdict gives one."""
        with self.stopwatch.timing("saving"), self._saving():
            outcome, provisional = self._report(thorough=status not in ("failed", "stopped"))
            if status is None:
                status = "converged" if outcome.converged else "unconverged"
            if status != "failed":
                self.predictions.see(provisional)
                self.predictions.refresh(outcome, curve_seconds)
            outcome = replace(outcome, status=status, effort=self._effort(), failure=self.failure)
            self.keeper.save(
                outcome, provisional, self.predictions.curves, self.run, self.journal.pack()
            )

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self._is_saving = True
        try:
            yield
        finally:
            self._is_saving = False

    def _report(self, thorough: bool) -> tuple[Outcome, Draws | None]:
        outcome, provisional = self._last_outcome(), None
        if self.run is not None:
            # The full report calls the model, which must not spoil the job's last save.
            with suppress(*() if thorough else (Exception, Stopped)):
                outcome, provisional = machine.report(self.problem, self.run)
        return self._with_counts(outcome, self.journal.calls, self.journal.nans), provisional

    def _with_counts(self, outcome: Outcome, calls: int, nans: int = 0) -> Outcome:
        """Add what the engine has not seen: the journal's calls and NaNs, and the time-outs."""
        return replace(
            outcome,
            evaluations=outcome.evaluations + calls,
            nan_count=outcome.nan_count + nans,
            timeout_count=self.earlier.timeout_count + self.crew.tally().timeouts,
        )

    def _last_outcome(self) -> Outcome:
        if self.run is not None:
            return machine.last_outcome(self.run)
        calls, nans = (self._restart.evaluations, self._restart.nans) if self._restart else (0, 0)
        return Outcome("running", "anneal", calls, nan_count=nans)

    def _effort(self) -> Effort:
        rungs = 1 if self.run is None else len(self.run.walkers.log_likelihood)
        usable = usable_ranks(rungs, self.problem.walkers, "auto")
        return self.stopwatch.effort(self.crew.tally(), self.crew.team.size, usable)

    def _mention_idle_ranks(self, run: SamplerState, layout: str) -> None:
        rungs, walkers = run.walkers.log_likelihood.shape
        usable, ranks = usable_ranks(rungs, walkers, layout), self.crew.team.size
        if ranks > usable and not self._has_mentioned_idle_ranks:
            self._has_mentioned_idle_ranks = True
            remedy = "raise walkers" if layout == "auto" else f"raise {layout}, use layout auto"
            self.progress.say(
                f"only {usable} of the {ranks} ranks have work, with {walkers} walkers and "
                f"{rungs} rungs at present: {remedy}, or ask for fewer ranks"
            )
