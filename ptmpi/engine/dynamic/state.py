"""What dynamic temperature adds to a run's restart state. Its size is bounded."""

from dataclasses import dataclass

from ptmpi.engine.judging.ledger import Ledger
from ptmpi.engine.state.grid import Grid
from ptmpi.engine.state.plan import Plan
from ptmpi.engine.state.pool import Pool
from ptmpi.tempering.flux import Flux
from ptmpi.tempering.multiplier import Controller

COLLAPSED = 0.02  # weights that are worth a smaller share of their points are not to be trusted


@dataclass(frozen=True)
class Shelf:
    """The exact run, as the warm-up left it."""

    plan: Plan
    hot: Grid
    ledger: Ledger  # still empty


@dataclass(frozen=True)
class Dynamic:
    shelf: Shelf | None  # until the exact finish begins
    controller: Controller
    flux: Flux
    sample: Pool  # the recursion's answer so far, resampled and thinned
    recursion: tuple[float, ...] = ()
    efficiency: float = 1.0  # the weights' effective number over their number
    settling_rounds: int = 0
    stride: int = 1  # steps for each kept state
    rows: int = 0  # kept states of each walker, since the boosted chains settled

    @property
    def collapsed(self) -> bool:
        return self.efficiency < COLLAPSED
