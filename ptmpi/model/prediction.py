"""What a model predicts beside its data, for the report's fit plots."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from itertools import compress
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.declaration import read_list
from ptmpi.record import Curve

GRID_POINTS = 300
Value = float | Callable[[Any], Any]  # a number, or a function of the parameters


@dataclass(frozen=True)
class Prediction:
    """One panel: data, and `function(parameters, x) -> y` for one set of parameters.

    With no data it shows the band alone, on `grid`. With a `period`, the data are folded on the
    best fit's period and each draw's curve on its own, and `grid` holds phases in turns.
    """

    function: Callable[[Any, Floats], ArrayLike]
    x: ArrayLike = ()
    y: ArrayLike = ()
    error: ArrayLike = ()
    _: KW_ONLY
    title: str = ""
    x_label: str = ""  # "x" or "phase" if empty
    y_label: str = "y"
    log_y: bool = False
    grid: ArrayLike | None = None  # where to draw the band; evenly across the data if None
    series: Sequence[str] = ()  # a name for each point, such as its instrument
    label: str = ""  # of the whole curve; labelled curves with one title and axes share a panel
    period: Value | None = None
    epoch: Value = 0.0  # an x at which the phase is zero

    def __post_init__(self) -> None:
        shape = np.shape(self.x)
        if len(shape) != 1 or np.shape(self.y) != shape or np.shape(self.error) not in (shape, ()):
            raise InputError("a Prediction needs x, y and error of one length")
        if shape == (0,) and (self.grid is None or self.period is not None):
            raise InputError("a Prediction with no data needs a grid, and cannot be folded")
        if len(self.series) not in (0, *shape):
            raise InputError("a Prediction's series needs a name for each point: or give one label")
        if self.grid is not None and not (np.ndim(self.grid) == 1 and np.size(self.grid)):
            raise InputError("a Prediction's grid must be a list of values")
        for given in (self.epoch, 1 if self.period is None else self.period):
            if not (callable(given) or isinstance(given, Real)):
                raise InputError(
                    "a Prediction's period and epoch must each be a number or a function of the "
                    f"parameters, not {given!r}"
                )

    def curve(self, draws: Iterable[Any], best: Any) -> Curve:
        columns = np.broadcast_arrays(*(np.asarray(a, float) for a in (self.x, self.y, self.error)))
        masks = (np.ma.getmask(each) for each in (self.x, self.y, self.error))
        kept = ~reduce(np.logical_or, masks, ~np.isfinite(columns[0]))
        x, y, error = (column[kept] for column in columns)
        low, high = (x.min(), x.max()) if self.period is None and len(x) else (0, 1)
        even = np.linspace(low, high, GRID_POINTS)
        grid = even if self.grid is None else np.asarray(self.grid, float)
        title, x_label = self.title, self.x_label or "x"
        if self.period is None:
            predictions = [self._at(draw, grid) for draw in draws]
        else:
            epoch, period = self._cycle(best, x.mean() if len(x) else 0)
            predictions = [self._folded(draw, grid, epoch) for draw in draws]
            first = (grid.min() + grid.max() - 1) / 2
            x = first + ((x - epoch) / period - first) % 1
            title, x_label = title or f"Folded on {period:.7g}", self.x_label or "phase"
        series = [self.label] * max(len(x), 1) if self.label else compress(self.series, kept)
        return Curve(
            title=title,
            x_label=x_label,
            y_label=self.y_label,
            x=x,
            y=y,
            error=error,
            fitted=self._at(best, columns[0])[kept] if len(x) else x,
            grid=grid,
            predictions=np.reshape(predictions, (-1, len(grid))),
            log_y=self.log_y,
            series=tuple(map(str, series)),
        )

    def _cycle(self, parameters: Any, near: float) -> tuple[float, float]:
        """The time of phase zero that is nearest to `near`, and the period."""
        epoch, period = (
            float(each(parameters.copy()) if callable(each) else cast(float, each))
            for each in (self.epoch, self.period)
        )
        if not 0 < abs(period) < np.inf:
            raise InputError(f"a Prediction cannot be folded on a period of {period}")
        return epoch + period * np.rint((near - epoch) / period), period

    def _folded(self, parameters: Any, phases: Floats, best_epoch: float) -> Floats:
        """One cycle amid the data. From a distant fixed epoch, the period's error would add up."""
        epoch, period = self._cycle(parameters, best_epoch)
        start = epoch if callable(self.epoch) else best_epoch
        return self._at(parameters, start + period * phases)

    def _at(self, parameters: Any, x: Floats) -> Floats:
        y = np.asarray(self.function(parameters.copy(), x.copy()), float)
        return np.broadcast_to(y, x.shape).copy()


# A function receives the best fit, for panels that depend on it, such as folded velocities.
Predict = Prediction | Sequence[Prediction] | Callable[[Any], Sequence[Prediction]]


def read_predict(predict: Any) -> Predict:
    if callable(predict):
        return cast(Predict, predict)
    panels = read_list("predict", predict, alone=lambda given: isinstance(given, Prediction))
    if not all(isinstance(panel, Prediction) for panel in panels):
        raise InputError("predict must be one or more Predictions, or a function that returns them")
    return panels


def make_curves(predict: Predict, draws: Iterable[Any], best: Any) -> tuple[Curve, ...]:
    panels = predict(best.copy()) if callable(predict) else predict
    panels = [panels] if isinstance(panels, Prediction) else panels
    return tuple(panel.curve(draws, best) for panel in panels)
