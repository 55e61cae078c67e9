"""The likelihood and the predicted velocities of a star with planets."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from ptmpi.arrays import Bools, Floats
from ptmpi.examples.kepler import orbital_velocity
from ptmpi.examples.velocity_table import Velocities
from ptmpi.model import GaussianProcess, Prediction, gaussian_log_likelihood

ORBIT = ("period", "amplitude", "longitude", "e_cos_omega", "e_sin_omega")
ACTIVITY = ("gp_amplitude", "gp_decay", "gp_period", "gp_smoothness")
CACHED_VALUES = 12_000  # velocities computed at once: few enough to stay in the processor's cache


@dataclass(frozen=True)
class System:
    """A row of parameters holds each planet's ORBIT, the offsets, the jitters, then ACTIVITY."""

    data: Velocities
    planets: int
    activity: bool = False
    fixed_activity: tuple[float, ...] = ()  # if known, which saves a factorisation on each call

    @cached_property
    def epoch(self) -> float:
        """Longitudes refer to the middle of the data, where they depend least on the period."""
        return float(np.round(self.data.time.mean()))

    @cached_property
    def _process(self) -> GaussianProcess:
        def kernel(lags: Floats, *free: float) -> Floats:
            return GaussianProcess.quasi_periodic(lags, *(free or self.fixed_activity))

        return GaussianProcess(self.data.time, self.data.error, kernel)

    def orbit(self, rows: Floats, planet: int) -> list[Floats]:
        """The columns of ORBIT, each (n, 1)."""
        return [rows[:, [len(ORBIT) * planet + i]] for i in range(len(ORBIT))]

    def is_bound(self, rows: Floats) -> Bools:
        """Whether every eccentricity is below one."""
        orbits = rows[:, : len(ORBIT) * self.planets].reshape(len(rows), self.planets, len(ORBIT))
        return np.asarray((np.hypot(orbits[..., -2], orbits[..., -1]) < 1).all(axis=1))

    def log_likelihood(self, rows: Floats) -> Floats:
        """(n, parameters) -> (n,)"""
        values, chosen = np.full(len(rows), -np.inf), np.flatnonzero(self.is_bound(rows))
        size = max(1, CACHED_VALUES // len(self.data.time))
        for start in range(0, len(chosen), size):
            piece = chosen[start : start + size]
            values[piece] = self._piece(rows[piece])
        return values

    def _piece(self, rows: Floats) -> Floats:
        residuals, jitter = self._residuals(rows)
        if not self.activity:
            return np.asarray(gaussian_log_likelihood(residuals, self.data.error, jitter))
        free = () if self.fixed_activity else rows[:, -len(ACTIVITY) :].T
        return np.asarray(self._process.log_likelihood(residuals, *free, jitter=jitter))

    def _residuals(self, rows: Floats) -> tuple[Floats, Floats]:
        """Residuals, (n, m), and jitters that broadcast against them."""
        first, count = len(ORBIT) * self.planets, len(self.data.instruments)
        source = self.data.source if count > 1 else np.zeros(1, int)
        residuals = self.data.velocity - rows.take(first + source, axis=1)
        for planet in range(self.planets):
            residuals -= orbital_velocity(self.data.time - self.epoch, *self.orbit(rows, planet))
        return residuals, rows.take(first + count + source, axis=1)

    def panels(self, best: Floats) -> list[Prediction]:
        """Each planet folded on its period, less the offsets and the other planets."""
        data = self.data
        (residuals,), (jitter,) = self._residuals(best[None])
        panel = partial(
            Prediction,
            error=np.hypot(data.error, jitter),
            y_label="velocity (m/s)",
            series=[data.instruments[i] for i in data.source] if data.instruments[1:] else (),
        )
        panels = []
        for planet in range(self.planets):
            own, period = partial(self._velocity, planet), itemgetter(len(ORBIT) * planet)
            title = f"Planet {planet + 1}, folded on {period(best):.7g} d"
            signal, epoch = residuals + own(best, data.time), partial(self._zero_longitude, planet)
            panels.append(panel(own, data.time, signal, title=title, period=period, epoch=epoch))
        title = "Residuals in time" + (", activity included" if self.activity else "")
        rest = panel(lambda row, x: 0.0, data.time, residuals, title=title, x_label="time (d)")
        return panels if panels and not self.activity else [*panels, rest]

    def _velocity(self, planet: int, row: Floats, time: Floats) -> Floats:
        return orbital_velocity(time - self.epoch, *self.orbit(row[None], planet)).ravel()

    def _zero_longitude(self, planet: int, row: Floats) -> float:
        period, _, longitude, *_ = row[len(ORBIT) * planet :]
        return float(self.epoch - period * longitude / (2 * np.pi))
