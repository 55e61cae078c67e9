"""What a model predicts beside its data, for the report's fit plots."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import reduce
from itertools import compress
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ptmpi.arrays import Floats
from ptmpi.errors import InputError
from ptmpi.model.declaration import read_list
from ptmpi.record import Curve

GRID_POINTS = 300


@dataclass(frozen=True)
class Prediction:
    """One panel: data, and `function(parameters, x) -> y` for one array of parameters."""

    function: Callable[[Floats, Floats], ArrayLike]
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike
    _: KW_ONLY
    title: str = ""
    x_label: str = "x"
    y_label: str = "y"
    log_y: bool = False
    grid: ArrayLike | None = None  # where to draw the band; evenly across the data if None
    series: Sequence[str] = ()  # a name for each point, such as its instrument

    def __post_init__(self) -> None:
        shape = np.shape(self.x)
        if len(shape) != 1 or np.shape(self.y) != shape or np.shape(self.error) not in (shape, ()):
            raise InputError("a Prediction needs x, y and error of one length")

    def curve(self, draws: Floats, best: Floats) -> Curve:
        columns = np.broadcast_arrays(*(np.asarray(a, float) for a in (self.x, self.y, self.error)))
        masks = (np.ma.getmask(each) for each in (self.x, self.y, self.error))
        kept = ~reduce(np.logical_or, masks, np.zeros(len(columns[0]), bool))
        x, y, error = (column[kept] for column in columns)
        even = np.linspace(x.min(), x.max(), GRID_POINTS)
        grid = even if self.grid is None else np.asarray(self.grid, float)
        return Curve(
            title=self.title,
            x_label=self.x_label,
            y_label=self.y_label,
            x=x,
            y=y,
            error=error,
            fitted=self._at(best, columns[0])[kept],
            grid=grid,
            predictions=np.reshape([self._at(draw, grid) for draw in draws], (-1, len(grid))),
            log_y=self.log_y,
            series=tuple(map(str, compress(self.series, kept))),
        )

    def _at(self, parameters: Floats, x: Floats) -> Floats:
        y = np.asarray(self.function(parameters.copy(), x.copy()), float)
        return np.broadcast_to(y, x.shape).copy()


# A function receives the best fit, for panels that depend on it, such as folded velocities.
Predict = Prediction | Sequence[Prediction] | Callable[[Floats], Sequence[Prediction]]


def read_predict(predict: Any) -> Predict:
    if callable(predict):
        return cast(Predict, predict)
    panels = read_list("predict", predict, alone=lambda given: isinstance(given, Prediction))
    if not all(isinstance(panel, Prediction) for panel in panels):
        raise InputError("predict must be one or more Predictions, or a function that returns them")
    return panels


def make_curves(predict: Predict, draws: Floats, best: Floats) -> tuple[Curve, ...]:
    panels = predict(best.copy()) if callable(predict) else predict
    panels = [panels] if isinstance(panels, Prediction) else panels
    return tuple(panel.curve(draws, best) for panel in panels)
