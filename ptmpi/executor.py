"""The seam between the round loop and the processes that do its work."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from ptmpi.arrays import Floats, Ints
from ptmpi.calls.cost import CostModel
from ptmpi.calls.evaluator import Evaluator, WorkCounts
from ptmpi.calls.waits import StepWaits
from ptmpi.model import Evaluation
from ptmpi.phases.state import SamplerState
from ptmpi.problem import Problem
from ptmpi.record import Draws
from ptmpi.tempering.trace import Segment

if TYPE_CHECKING:
    from ptmpi.store.checksummed import Delegated

Keep = Callable[[Ints, Evaluation], None]  # takes some rows, and their values


class Executor(ABC):
    """It decides who computes what, never what is computed.

    Only `advance` and `evaluate` are required. Work done elsewhere goes to `evaluator.count`.
    """

    def __init__(self, problem: Problem, evaluator: Evaluator, size: int = 1) -> None:
        self.problem, self.evaluator, self.size = problem, evaluator, size
        self.cost = CostModel(evaluator.seconds_per_row, size)
        self.waits = StepWaits(size)
        self._total = WorkCounts()

    @abstractmethod
    def advance(self, state: SamplerState, steps: int) -> Segment:
        """Take so many steps of the open round, with every walker."""

    @abstractmethod
    def evaluate(self, latent: Floats, rows: Ints, keep: Keep, go_on: Callable[[], bool]) -> None:
        """Evaluate `rows` of `latent`, in any order, for as long as `go_on` agrees."""

    def evaluate_on_each(self, latent: Floats) -> list[Evaluation]:
        """From each process that has built its own copy of the model, this one first."""
        return [self.evaluator.evaluate(self.check, latent)]

    def counts(self) -> WorkCounts:
        """All the work of this invocation. The cost model learns from what is new in it."""
        latest = self.evaluator.take_counts()
        self.cost.saw_calls(latest.rows, latest.likelihood)
        self._total.add(latest)
        return self._total

    def load(self, state: SamplerState) -> float:
        """The rows that the busiest process evaluates in a step."""
        return float(state.tuning.rung_costs.sum()) * self.problem.walkers / self.size

    def is_quicker_by_row(self, state: SamplerState) -> bool:
        """Whether a step would take less time if its calls went through `evaluate`."""
        return False

    def check(self) -> None:
        """Raise if the job must stop, or has failed elsewhere."""
        self.evaluator.stop_flag.check()

    def first_cause(self) -> AbstractContextManager[None]:
        """Within it, an error gives way to an earlier one from another process."""
        return nullcontext()

    def cancel(self, seconds: float | None = None) -> list[int]:
        """Call off the work under way. Returns the ranks that have not stopped in time."""
        return []

    def note_draws(self, state: SamplerState, draws: Draws) -> None:
        """The open round of `state` has ended, and these draws of it will be saved."""
        return

    def delegated(self, state: SamplerState | None) -> Delegated | None:
        """What has the ranks write the states and draws that they hold, if they can now."""
        return None
