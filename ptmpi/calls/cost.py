"""How long a step takes, and so how many steps a segment should have."""

# A segment is the stretch of a round that ranks run without a word to rank 0. They all wait for the
# slowest at its end, and a signal costs the segment under way, so it is neither short nor long.
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 0.5, 15.0  # seconds
SLOW_STEP = 10.0  # seconds, past which a step is too much to lose
_CALLS_TO_EVEN_OUT = 1000
_MEMORY_ROWS = 200


class CostModel:
    """A `load` is the rows that the busiest rank evaluates in a step."""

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

    def saw_segment(self, load: float, steps: int, seconds: float) -> None:
        self._steps += steps
        self._overhead = max(seconds / steps - load * self.seconds_per_row, 1e-5)

    def step_seconds(self, load: float) -> float:
        return load * self.seconds_per_row + self._overhead

    def steps(self, load: float, steps_left: int, seconds_left: float) -> int:
        """How many steps the next segment should have."""
        wanted = _SHORTEST_SEGMENT + 30 * self.closing_seconds
        if self._ranks > 1:
            wanted += _CALLS_TO_EVEN_OUT * self.seconds_per_row + self._ranks / 100
        wanted, each = min(wanted, _LONGEST_SEGMENT), self.step_seconds(load)
        segments = max(1, round(steps_left * each / wanted))  # equal ones, with no stub at the end
        trusted = 4 * self._steps  # the first calls may have missed rare ones that take far longer
        return max(1, int(min(-(-steps_left // segments), seconds_left / each, trusted)))
