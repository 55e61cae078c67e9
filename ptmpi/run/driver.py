"""Rank 0's round loop."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.cost import SLOW_STEP
from ptmpi.executor import Executor
from ptmpi.identity.fingerprinter import Fingerprinter
from ptmpi.model import Evaluation
from ptmpi.mpi.layout import usable_ranks
from ptmpi.options import Options
from ptmpi.phases import machine
from ptmpi.phases.restart import from_restart
from ptmpi.phases.state import SamplerState
from ptmpi.process.requeue import Hang
from ptmpi.process.signals import Reason, Stopped
from ptmpi.record import Draws, Effort, Outcome, Status
from ptmpi.run.checkpointer import Checkpointer
from ptmpi.run.evaluation_log import EvaluationLog
from ptmpi.run.predictions import Predictions
from ptmpi.run.progress import Progress
from ptmpi.run.resuming import OpenedJob
from ptmpi.run.stopwatch import Stopwatch
from ptmpi.target import Evaluate
from ptmpi.tempering.segment import advance
from ptmpi.tempering.trace import Segment


class OutOfBudget(BaseException):
    """The next piece of work could pass `max_evaluations`."""


class Driver:
    """Steps the state machine, within the budget and the time limit, and saves as it goes."""

    def __init__(
        self,
        opened: OpenedJob,
        executor: Executor,
        options: Options,
        deadline: float,
        progress: Progress,
    ) -> None:
        self.state, self._restart = opened.state, opened.restart
        self._log = EvaluationLog(opened.log)
        self.executor, self.progress = executor, progress
        self.problem, self.settings = executor.problem, executor.problem.settings
        self.earlier = opened.snapshot.outcome  # as the last invocation left it
        self.earlier_hang = opened.hang
        self.failure = ""  # for the next save
        self.hang: Hang | None = None  # likewise
        self._layout, self._deadline = options.layout, deadline
        self._predictions = Predictions(opened.snapshot.curves, executor.evaluator, progress)
        self._stopwatch = Stopwatch(self.earlier.effort)
        fingerprint = opened.stored.fingerprint if opened.stored else None
        self._fingerprinter = Fingerprinter(executor, fingerprint, bool(opened.folder), deadline)
        self.checkpointer = Checkpointer(opened, options.checkpoint_every, executor, progress)
        self._has_mentioned_idle_ranks = False

    def run(self) -> None:
        """Return when the run has converged or spent its budget, or raise `Stopped`."""
        with suppress(OutOfBudget):
            if self.state is None:
                self._fingerprinter.update(None)
                self.state = self._begin()
            while not machine.is_finished(self.problem, self.state):
                if not self._may_go_on():
                    raise Stopped(Reason.TIME_LIMIT)
                self._fingerprinter.update(self.state)
                if self.state.steps_left:
                    self.state = self._advance(self.state)
                else:
                    self.state = self._end_round(self.state)
        self._fingerprinter.update(self.state, is_last=True)

    def _begin(self) -> SamplerState:
        if self._restart is None:
            state = self._replayable(partial(machine.begin, self.problem))
        else:
            state = self._replayable(partial(from_restart, self.problem, self._restart))
        self.progress.note_events(state.outcome.events)
        return state

    def _advance(self, state: SamplerState) -> SamplerState:
        steps = state.steps_left
        if (budget := self.settings.budget) is not None:
            steps = min(steps, state.affordable_steps(max(budget - state.evaluations, 0)))
        if not steps:
            raise OutOfBudget
        load, cost = self.executor.load(state), self.executor.cost
        seconds_left = self._deadline - time.monotonic()
        is_slow = cost.step_seconds(load) > min(SLOW_STEP, max(seconds_left, 1))
        waits, waited = self.executor.waits, self._wait_clock()
        if self._log.batches or is_slow or self.executor.is_quicker_by_row(state):
            segment = self._replayable(partial(self._step_by_row, state), budgeted=False)
            waits.saw_rows(self._wait_clock() - waited)
            return state.after(segment)
        self._mention_idle_ranks(state, self._layout)
        steps, start = cost.steps(load, steps, seconds_left), time.monotonic()
        segment = self.executor.advance(state, steps)
        self.executor.counts()  # so that the cost model has seen this segment's calls
        waits.saw_blocks((self._wait_clock() - waited) / steps, state.tuning.steps)
        end = time.monotonic()
        cost.saw_segment(load, steps, end - start)
        state = state.after(segment)
        cost.closing_seconds = time.monotonic() - end
        return state

    def _wait_clock(self) -> float:
        """Seconds, which pass only while the mean rank is outside the likelihood."""
        return time.monotonic() - self.executor.counts().likelihood / self.executor.size

    def _step_by_row(self, state: SamplerState, evaluate: Evaluate) -> Segment:
        """Its calls go to whichever ranks are free, and are logged, so that none is lost."""
        self._mention_idle_ranks(state, "auto")
        return advance(self.problem, state.tuning, state.walkers, state.step, 1, evaluate)

    def _end_round(self, whole: SamplerState) -> SamplerState:
        state, draws = self._replayable(partial(machine.end_round, self.problem, whole))
        self.progress.note_events(state.outcome.events[len(whole.outcome.events) :])
        if draws is not None:
            self.executor.note_draws(whole, draws)
            self.checkpointer.add(draws, machine.last_outcome(state).first_kept_round)
            self._predictions.see(draws)
        return state

    def _replayable[T](self, function: Callable[[Evaluate], T], budgeted: bool = True) -> T:
        """Call the engine with an `evaluate` that uses every rank, and inside which we may stop."""
        budget = self.settings.budget if budgeted else None
        left = math.inf if budget is None else budget - self._last_outcome().evaluations

        def evaluate(latent: Floats) -> Evaluation:
            if self._log.calls_replayed + len(latent) > left:
                raise OutOfBudget
            batch = self._log.batch_for(latent, self.executor.problem.model)
            with self._stopwatch.timing("sampling"):
                rows = np.flatnonzero(~batch.done)
                self.executor.evaluate(batch.latent, rows, batch.keep, self._may_go_on)
            if not batch.done.all():
                raise Stopped(Reason.TIME_LIMIT)
            return self._log.pass_batch()

        with self._stopwatch.timing("tuning"):
            value = function(evaluate)
        self.executor.evaluator.stop_flag.check()  # a signal may have spoilt a derived value
        self._log = EvaluationLog()
        return value

    def _may_go_on(self) -> bool:
        """Between pieces of work: show progress, save if it is due, and look at the limits."""
        self.executor.check()
        if self.progress.is_due((last := self._last_outcome()).phase):
            outcome = self._with_counts(last, self._log.calls, self._log.nans)
            self.progress.update(self.problem, self.state, outcome)
        if self.checkpointer.is_full():
            self.progress.say("the draws fill a third of memory: give an output folder to go on")
            raise Stopped(Reason.MEMORY_LIMIT)
        if self.checkpointer.is_due():
            self.save("running")
        # However short the limit, each invocation gets something done.
        is_late = time.monotonic() > self._deadline
        return not (is_late and self.executor.counts().rows > self._fingerprinter.rows)

    @property
    def has_gained(self) -> bool:
        return self.checkpointer.snapshot.outcome.evaluations > self.earlier.evaluations

    @property
    def has_unsaved_work(self) -> bool:
        done = self._last_outcome().evaluations + self._log.calls
        return done > self.checkpointer.snapshot.outcome.evaluations

    def save_while_waiting(self) -> None:
        """Save now, since a late rank may never answer, and the launcher may then end this one."""
        is_saving = self._stopwatch.activity == "saving"
        if self.checkpointer.folder is not None and self.has_unsaved_work and not is_saving:
            self.save("running")

    def save(self, status: Status | None, curve_seconds: float | None = None) -> None:
        """Checkpoint. With no status, the run has ended and the verdict gives one."""
        with self._stopwatch.timing("saving"):
            outcome, provisional = self._report(thorough=status not in ("failed", "stopped"))
            if status is None:
                status = "converged" if outcome.converged else "unconverged"
            if status != "failed":
                self._predictions.see(provisional)
                self._predictions.refresh(outcome, curve_seconds)
            outcome = replace(outcome, status=status, effort=self._effort(), failure=self.failure)
            self.checkpointer.save(
                outcome,
                provisional,
                self._predictions.curves,
                self._fingerprinter.fingerprint,
                self.state,
                {"journal": self._log.pack(), "hang": self.hang},
            )

    def _report(self, thorough: bool) -> tuple[Outcome, Draws | None]:
        outcome, provisional = self._last_outcome(), None
        if self.state is not None:
            # The full report calls the model, which must not spoil the job's last save.
            with suppress(*() if thorough else (Exception, Stopped)):
                outcome, provisional = machine.report(self.problem, self.state)
        return self._with_counts(outcome, self._log.calls, self._log.nans), provisional

    def _with_counts(self, outcome: Outcome, calls: int, nans: int) -> Outcome:
        """Add what the engine has not seen: the log's calls and NaNs, and the time-outs."""
        return replace(
            outcome,
            evaluations=outcome.evaluations + calls,
            nan_count=outcome.nan_count + nans,
            timeout_count=self.earlier.timeout_count + self.executor.counts().timeouts,
        )

    def _last_outcome(self) -> Outcome:
        if self.state is not None:
            return machine.last_outcome(self.state)
        calls, nans = (self._restart.evaluations, self._restart.nans) if self._restart else (0, 0)
        return Outcome("running", "anneal", calls, nan_count=nans)

    def _effort(self) -> Effort:
        rungs = 1 if self.state is None else len(self.state.walkers.log_likelihood)
        usable = usable_ranks(rungs, self.problem.walkers, "auto")
        return self._stopwatch.effort(self.executor.counts(), self.executor.size, usable)

    def _mention_idle_ranks(self, state: SamplerState, layout: str) -> None:
        rungs, walkers = state.walkers.log_likelihood.shape
        usable, ranks = usable_ranks(rungs, walkers, layout), self.executor.size
        if ranks > usable and not self._has_mentioned_idle_ranks:
            self._has_mentioned_idle_ranks = True
            remedy = "raise walkers" if layout == "auto" else f"raise {layout}, use layout auto"
            self.progress.say(
                f"only {usable} of the {ranks} ranks have work, with {walkers} walkers and "
                f"{rungs} rungs at present: {remedy}, or ask for fewer ranks"
            )
