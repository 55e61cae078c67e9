"""How well the best fit matches the data."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.record import Curve


@dataclass(frozen=True)
class ChiSquared:
    """Of one curve. Curves are not summed, since several may show the same data."""

    title: str
    value: float
    points: int


def scaled_residuals(curve: Curve) -> Floats:
    """Of the best fit, in errors. NaN where a point has no error."""
    return np.asarray((curve.y - curve.fitted) / np.where(curve.error > 0, curve.error, np.nan))


def chi_squared(curves: Iterable[Curve]) -> list[ChiSquared]:
    """Points with no value or no error are left out, and so are curves that have only those."""
    found = []
    for number, curve in enumerate(curves, start=1):
        used = np.isfinite(curve.y + curve.error) & (curve.error > 0)
        if used.any():
            residuals = scaled_residuals(curve)[used]
            label = curve.series[0] if len(set(curve.series)) == 1 else ""
            title = ", ".join(filter(None, (curve.title, label))) or f"curve {number}"
            found.append(ChiSquared(title, float(residuals @ residuals), int(used.sum())))
    return found
