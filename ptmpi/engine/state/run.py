"""The whole restart state of a run. It lives on rank 0, and its size is bounded."""

from dataclasses import dataclass, replace

from ptmpi.arrays import Floats
from ptmpi.engine.dynamic.state import Dynamic
from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.judging.verdict import is_enough
from ptmpi.engine.state.grid import Grid
from ptmpi.engine.state.plan import Plan, Rung
from ptmpi.engine.state.pool import Pool
from ptmpi.engine.state.settings import Settings
from ptmpi.engine.state.trace import Leg, Trace
from ptmpi.engine.steps.calls import Meter
from ptmpi.record import Draws, Outcome

FOR_GOOD = 1e15  # as `Run.ends_for`: the highest ess that can be asked for


@dataclass(frozen=True)
class Descent:
    """The temperatures that the anneal has passed, coldest first. They become the ladder."""

    rungs: tuple[Rung, ...]
    grid: Grid
    next_rescue: int = 0  # the evaluations from which one may be tried


@dataclass(frozen=True)
class Hunting:
    warm: Floats  # (n, dim): points from high temperatures, not yet examined
    warm_log_likelihood: Floats
    hunts: int = 0
    catches: int = 0
    wanted: int = 1  # empty hunts in a row that would end the search
    empty: int = 0
    extensions: int = 0  # of ridges
    dead_ends: int = 0  # attempts at one, in a row, that found nothing
    next_due: int = 0  # the evaluations from which to hunt again

    @property
    def settled(self) -> bool:
        return self.empty >= self.wanted


@dataclass(frozen=True)
class Run:
    grid: Grid
    plan: Plan
    round_steps: int
    pool: Pool
    hunting: Hunting
    support: Floats  # prior draws with a non-zero likelihood, and all prior draws
    outcome: Outcome  # as of the last review
    evaluations: int
    nan_count: int
    descent: Descent | None  # during the anneal
    round: int = 0
    step: int = 0
    trace: Trace | None = None  # of the open round
    ledger: Ledger | None = None  # while draws are being kept
    rough_draws: Draws | None = None  # the latest, while they are not
    draws: int = 0  # of each walker at T=1, since the anneal or the latest new mode
    draws_at_fit: int = 0
    freshly_settled: bool = False  # no round has been run since walkers were moved to new peaks
    reopenings: int = 0
    dynamic: Dynamic | None = None
    ends_for: float = 0.0  # the method has nothing to add for an ess up to this, converged or not

    @property
    def steps_left(self) -> int:
        return self.round_steps - (self.trace.steps if self.trace else 0)

    def after(self, leg: Leg) -> "Run":
        return replace(
            self,
            grid=leg.grid,
            step=self.step + leg.trace.steps,
            trace=self.trace.then(leg.trace) if self.trace else leg.trace,
            evaluations=self.evaluations + leg.trace.tally.calls,
            nan_count=self.nan_count + leg.trace.tally.nans,
        )

    def counted(self, meter: Meter) -> "Run":
        return replace(
            self, evaluations=self.evaluations + meter.calls, nan_count=self.nan_count + meter.nans
        )

    def finished(self, settings: Settings) -> bool:
        return (
            self.trace is None
            and settings.ess is not None
            and (settings.ess <= self.ends_for or is_enough(self.outcome, settings.ess))
        )


def affordable_steps(run: Run, evaluations_left: int) -> int:
    """The most steps of the open round that are sure to stay within a budget."""
    plan, walkers = run.plan, int(run.grid.latent.shape[1])

    def cost(steps: int) -> int:
        return walkers * (steps * plan.copies + plan.hot_steps(run.step, steps) * len(plan.hot))

    return next((n for n in range(run.steps_left, 0, -1) if cost(n) <= evaluations_left), 0)
