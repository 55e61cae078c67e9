"""A seventh ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_g.biology import fishery, fossil_clock, motif, psychometric
from exact.fresh_g.physics import dipolar_couplings, isochrone
from exact.fresh_g.regression import box_cox, feedback_loop, penalised_spline, relu_network

FRESH_G = {
    case.__name__: case
    for case in (
        isochrone,
        dipolar_couplings,
        fishery,
        fossil_clock,
        psychometric,
        motif,
        box_cox,
        penalised_spline,
        feedback_loop,
        relu_network,
    )
}
