"""The star's velocity due to one Keplerian orbit, with no iteration."""

import numpy as np

from ptmpi.arrays import Floats


def orbital_velocity(
    times: Floats,
    period: Floats,
    amplitude: Floats,
    longitude: Floats,
    e_cos: Floats,
    e_sin: Floats,
) -> Floats:
    """K (cos(f + omega) + e cos omega) for n orbits, each argument (n, 1), at times (m,).

    `longitude` is the mean longitude at time zero; `e_cos` and `e_sin` are e cos omega and
    e sin omega. Unlike the mean anomaly and omega, these stay well measured as e goes to zero.
    """
    e = np.hypot(e_cos, e_sin)
    omega = np.arctan2(e_sin, e_cos)
    turns = times / period + (longitude - omega) / (2 * np.pi)
    turns -= np.rint(turns)
    tangent = half_anomaly_tangent(2 * np.pi * turns, e) * np.sqrt((1 + e) / (1 - e))  # tan(f / 2)
    cosine, sine = amplitude * np.cos(omega), amplitude * np.sin(omega)
    velocity: Floats = (2 * cosine - 2 * sine * tangent) / (1 + tangent * tangent)
    velocity += cosine * (e - 1)
    return velocity


def half_anomaly_tangent(mean_anomaly: Floats, e: Floats) -> Floats:
    """tan(E / 2), where E - e sin E is the mean anomaly, in [-pi, pi]. E is good to 1e-9."""
    start = _markley_start(mean_anomaly, e)
    tangent = np.tan(start / 2)
    scaled = 2 * e / (1 + tangent * tangent)
    e_sin, slope = scaled * tangent, (1 + e) - scaled
    excess = start - e_sin - mean_anomaly
    half_step = excess / (excess * e_sin / slope - 2 * slope)  # Halley's
    corrected: Floats = (tangent + half_step) / (1 - tangent * half_step)
    return corrected


def _markley_start(mean_anomaly: Floats, e: Floats) -> Floats:
    """E to 5e-4, from the cubic of Markley (1995). Single precision is ample, and much faster."""
    m, gap, e32 = mean_anomaly.astype(np.float32), (1 - e).astype(np.float32), e.astype(np.float32)
    alpha = (np.pi - np.abs(m)) * (1.6 * np.pi / (np.pi**2 - 6) / (1 + e32))
    alpha += 3 * np.pi**2 / (np.pi**2 - 6)
    d = 3 * gap + alpha * e32
    alpha *= d
    square = m * m
    q = 2 * gap * alpha - square
    r = (3 * alpha * (d - gap) + square) * m
    w = np.cbrt(np.abs(r) + np.sqrt(q * q * q + r * r)) ** 2
    start: Floats = ((2 * r * w / (w * (w + q) + q * q) + m) / d).astype(float)
    return start
