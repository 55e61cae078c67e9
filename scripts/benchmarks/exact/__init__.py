"""Posteriors whose evidence and draws are known exactly, by suite and by name."""

from functools import partial

import numpy as np

from exact import (
    discrete,
    first,
    fresh_a,
    fresh_b,
    fresh_c,
    fresh_d,
    fresh_e,
    fresh_f,
    fresh_g,
    fresh_h,
    gradients,
    hierarchies,
    peaks,
    ridges,
    scales,
    shapes,
    signals,
)
from exact.target import Target

__all__ = ["SUITES", "VARIED", "Target", "make"]

WIDE = {
    "eggbox2": peaks.eggbox,
    "eggbox4": partial(peaks.eggbox, 4),
    "rosenbrock2": partial(ridges.hybrid_rosenbrock, 1, 1),
    "rosenbrock5": ridges.hybrid_rosenbrock,
    "rosenbrock5_mild": partial(ridges.hybrid_rosenbrock, a=1.0),
    "rosenbrock9": partial(ridges.hybrid_rosenbrock, 1, 8),
    "manywell8": peaks.many_well,
    "manywell32": partial(peaks.many_well, 32),
    "manywell16_rotated": partial(peaks.many_well, 16, True),
    "alps5": partial(peaks.alps, 5),
    "magnet40": discrete.three_spin_magnet,
    "ising36": discrete.ising,
    "product2": ridges.unidentified_product,
    "product5": partial(ridges.unidentified_product, 5),
    "exponentials3": signals.exponentials,
    "exponentials3_overfit": partial(signals.exponentials, 3, (0.5, 3.0)),
    "sinusoids2": signals.sinusoids,
    "sinusoids3": signals.loud_sinusoids,
    "labels3": partial(peaks.label_switching, 3),
    "labels5": partial(peaks.label_switching, 5),
    "selection15": partial(discrete.variable_selection, 15, True),
    "schools8": hierarchies.centred_schools,
    "schools8_loguniform": partial(hierarchies.centred_schools, 8, True),
    "schools30": partial(hierarchies.centred_schools, 30),
    "intercepts89": hierarchies.varying_intercepts,
    "student8": scales.student_tails,
    "rough3": scales.rough_gaussian,
    "tail50": partial(scales.prior_tail, 50.0),
    "precise": scales.precise,
    "ephemeris": scales.ephemeris,
    "curve_1e-3": ridges.thin_curve,
    "rates300": scales.many_rates,
}

# These may end unconverged, but never converged and wrong.
EXTREME = {
    "manywell32_rotated": partial(peaks.many_well, 32, True),
    "eggbox5": partial(peaks.eggbox, 5),
    "curve_1e-5": partial(ridges.thin_curve, 1e-5),
}

SUITES = {
    "first": first.FIRST,
    "shapes": shapes.SHAPES,
    "wide": WIDE,
    "extreme": EXTREME,
    "gradients": gradients.GRADIENTS,
    "fresh_a": fresh_a.FRESH_A,
    "fresh_b": fresh_b.FRESH_B,
    "fresh_c": fresh_c.FRESH_C,
    "fresh_d": fresh_d.FRESH_D,
    "fresh_e": fresh_e.FRESH_E,
    "fresh_f": fresh_f.FRESH_F,
    "fresh_g": fresh_g.FRESH_G,
    "fresh_h": fresh_h.FRESH_H,
}
VARIED = first.FIRST | shapes.SHAPES


def make(name: str, variant: int = 0) -> Target:
    """Build a target. Each variant of those in `VARIED` is moved, turned and scaled afresh."""
    if name in VARIED:
        return VARIED[name](np.random.default_rng(variant))
    return {key: build for suite in SUITES.values() for key, build in suite.items()}[name]()
