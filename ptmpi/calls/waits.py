"""How long the ranks wait in a step, if they step their own blocks or are dealt its rows.

Blocks leave ranks idle if they are uneven or if the calls' times scatter, and each rank proposes
for whole tiles. Dealt rows even that out, but cost a message each, and a wait at every step.
"""

from math import sqrt

_SECONDS_TO_DISPATCH = 1e-4  # on rank 0, to propose a row, send it and take its answer
_LEAST_GAIN = 0.05  # of a step's calls, which keeps noise from taking walkers off their ranks
_WEIGHT_OF_LATEST = 0.5  # in a mean of waits, since any one may hold a slow call or a save
_MEMORY = 0.99  # of the wait of the way not in use, so that it is tried again in time


class StepWaits:
    """A wait is the seconds of a step that the mean rank spends outside the likelihood."""

    def __init__(self, ranks: int) -> None:
        self._ranks = ranks
        self._by_row = 0.0
        # Times the root of the round's steps, over which the calls' times even out.
        self._in_blocks = 0.0

    def saw_blocks(self, wait: float, round_steps: int) -> None:
        self._in_blocks += _WEIGHT_OF_LATEST * (wait * sqrt(round_steps) - self._in_blocks)
        self._by_row *= _MEMORY

    def saw_rows(self, wait: float) -> None:
        self._by_row += _WEIGHT_OF_LATEST * (wait - self._by_row)
        self._in_blocks *= _MEMORY

    def favour_rows(
        self, rows: float, block_load: float, row_load: float, per_row: float, round_steps: int
    ) -> bool:
        """For a step of so many `rows`, each of `per_row` seconds. Loads are as in `CostModel`.

        Each way's wait is its recent mean, or the least that its load allows.
        """
        even, dispatching = rows / self._ranks * per_row, rows * _SECONDS_TO_DISPATCH
        in_blocks = max(block_load * per_row - even, self._in_blocks / sqrt(round_steps))
        by_row = max(row_load * per_row - even + dispatching, self._by_row)
        return dispatching < even and by_row + _LEAST_GAIN * even < in_blocks
