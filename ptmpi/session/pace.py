"""How long work takes, and so how much of it to hand out at once."""

from collections.abc import Sequence

from ptmpi.parallel.tiling import Tile

# A segment is the stretch of a round that ranks run without a word to rank 0. They all wait for the
# slowest at its end, and a signal costs the segment under way, so it is neither short nor long.
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 0.5, 15.0  # seconds
SLOW_STEP = 10.0  # seconds, past which a step is too much to lose
_CALLS_TO_EVEN_OUT = 1000
_MEMORY_ROWS = 200


class Pace:
    def __init__(self, seconds_per_row: float, ranks: int) -> None:
        self.seconds_per_row = seconds_per_row
        self._ranks = ranks
        self._rows = self._steps = 0
        self.closing_seconds = 0.0  # to add the last segment to its round, which may be large
        self._overhead = 1e-3  # seconds a step, besides the calls

    def saw_calls(self, rows: int, seconds: float) -> None:
        if rows:
            earlier = min(self._rows, _MEMORY_ROWS)
            self.seconds_per_row = (self.seconds_per_row * earlier + seconds) / (earlier + rows)
            self._rows += rows

    def saw_segment(self, tiles: Sequence[Tile], steps: int, seconds: float) -> None:
        self._steps += steps
        self._overhead = max(seconds / steps - self._call_seconds(tiles), 1e-5)

    def step_seconds(self, tiles: Sequence[Tile]) -> float:
        return self._call_seconds(tiles) + self._overhead

    def steps(self, tiles: Sequence[Tile], steps_left: int, seconds_left: float) -> int:
        """How many steps the next segment should have."""
        wanted = _SHORTEST_SEGMENT + 30 * self.closing_seconds
        if self._ranks > 1:
            wanted += _CALLS_TO_EVEN_OUT * self.seconds_per_row + self._ranks / 100
        wanted, each = min(wanted, _LONGEST_SEGMENT), self.step_seconds(tiles)
        segments = max(1, round(steps_left * each / wanted))  # equal ones, with no stub at the end
        trusted = 4 * self._steps  # the first calls may have missed rare ones that take far longer
        return max(1, int(min(-(-steps_left // segments), seconds_left / each, trusted)))

    def _call_seconds(self, tiles: Sequence[Tile]) -> float:
        return max(tile.load for tile in tiles) * self.seconds_per_row
