"""A fourth ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_d.biology import ancestors, epidemic, pleiotropy
from exact.fresh_d.earth import cyclostratigraphy, joint_inversion
from exact.fresh_d.economics import sunspots, traffic
from exact.fresh_d.physics import astrometry, excitons, saturation

FRESH_D = {
    case.__name__: case
    for case in (
        pleiotropy,
        ancestors,
        epidemic,
        cyclostratigraphy,
        joint_inversion,
        sunspots,
        traffic,
        astrometry,
        excitons,
        saturation,
    )
}
