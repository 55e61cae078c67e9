"""When two values of a log-likelihood differ enough to matter."""

from dataclasses import dataclass

import numpy as np

from ptmpi.arrays import Bools, Floats

TOLERANCE = 0.01  # nats of error in a log-likelihood, which change no weight by more than 1%
# The error of a solver or a float32 sum grows with the depth below the peak, and is harmless there.
_SHARE_OF_DEPTH = 1e-3
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Tolerance:
    peak: float  # the highest log-likelihood in the posterior
    deepest: float = np.inf  # points count as no further below the peak than this

    @staticmethod
    def without_peak(values: Floats) -> Tolerance:
        """Depth is measured from zero, but a constant that all `values` share is not depth."""
        finite = values[np.isfinite(values)]
        return Tolerance(0.0, float(np.ptp(finite)) if len(finite) > 2 else np.inf)

    def exceeded(self, first: Floats, second: Floats) -> Bools:
        """Where two values cannot both be right. NaN is unknown, and agrees with anything."""
        higher = np.nan_to_num(np.maximum(first, second), neginf=0)
        depth = np.minimum(np.abs(self.peak - higher), self.deepest)
        allowed = 2 * TOLERANCE + _SHARE_OF_DEPTH * depth + _ROUNDING * np.abs(higher)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.abs(first - second) > allowed)
