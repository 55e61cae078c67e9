"""A planet seen once a night, so that two periods fit: the true one and its daily alias."""

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model import Model, Periodic, Prediction, gaussian_log_likelihood
from ptmpi.model.priors import LogUniform

TRUE_PERIOD = 2.6
ERROR = 3.0


def velocity(parameters: Floats, times: Floats) -> Floats:
    """For one row of parameters, or for a batch of them."""
    period, amplitude, phase, offset = parameters.T[..., None]
    return np.asarray(offset + amplitude * np.cos(2 * np.pi * times / period + phase))


_rng = np.random.default_rng(0)
# 30 nights out of 60, each within three minutes of midnight.
TIMES = np.sort(_rng.choice(60, 30, replace=False)) - 30 + _rng.uniform(-0.002, 0.002, 30)
OBSERVED = velocity(np.array([TRUE_PERIOD, 12.0, 1.0, 4.0]), TIMES) + _rng.normal(0, ERROR, 30)


model = Model(
    lambda rows: gaussian_log_likelihood(OBSERVED - velocity(rows, TIMES), ERROR),
    priors={
        "period": LogUniform(1.25, 100),
        "amplitude": (0, 50),
        "phase": Periodic(0, 2 * np.pi),
        "offset": (-50, 50),
    },
    vectorized=True,
    units={"period": "d", "amplitude": "m/s", "phase": "rad", "offset": "m/s"},
    predict=Prediction(
        velocity,
        TIMES,
        OBSERVED,
        ERROR,
        y_label="velocity (m/s)",
        period=lambda x: x[0],
        epoch=lambda x: -x[0] * x[2] / (2 * np.pi),
    ),
)
