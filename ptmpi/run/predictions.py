"""Keep the model's predictions fresh for the report, at a small share of the run's time."""

import time

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.calls.evaluator import Evaluator
from ptmpi.errors import ModelError
from ptmpi.process.signals import Stopped
from ptmpi.record import Curve, Draws, Outcome
from ptmpi.run.progress import Progress

_MOST_DRAWS = 100
_FEWEST_DRAWS = 8


class Predictions:
    def __init__(self, curves: tuple[Curve, ...], evaluator: Evaluator, progress: Progress) -> None:
        self.curves = curves
        self._evaluator, self._progress = evaluator, progress
        self._points: Floats | None = None
        self._seconds_per_draw = evaluator.seconds_per_row
        self._refreshed_at = time.monotonic()

    def see(self, draws: Draws | None) -> None:
        """Remember some of the newest draws, from all walkers."""
        if draws is not None and draws.points.size:
            walkers, length, _ = draws.points.shape
            count = min(_MOST_DRAWS, walkers * length)
            chosen = np.random.default_rng(0).choice(walkers * length, count, replace=False)
            self._points = draws.points[np.divmod(chosen, length)]

    def refresh(self, outcome: Outcome, seconds: float | None = None) -> None:
        """Predict for as many draws as fit in `seconds`, or by default only if that is cheap."""
        start = time.monotonic()
        allowance = (start - self._refreshed_at) / 200 if seconds is None else seconds
        count = int(allowance / max(self._seconds_per_draw, 1e-9))
        if self._points is None or outcome.best_fit is None:
            return
        if count < _FEWEST_DRAWS and seconds is None:
            return
        points = self._points[: max(count, _FEWEST_DRAWS)]
        try:
            with self._evaluator.inside_model():
                self.curves = self._evaluator.model.curves(points, outcome.best_fit.point)
        except Stopped:
            return  # the save matters more
        except ModelError as error:
            self._progress.say(f"the report's fit will be missing or out of date, since {error}")
        self._refreshed_at = time.monotonic()
        self._seconds_per_draw = (self._refreshed_at - start) / len(points)
