"""An eighth ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_h.astronomy import neutrino_flare, obscured_nucleus, scaling_relation
from exact.fresh_h.economics import unit_root, yield_curve
from exact.fresh_h.laboratory import crossdating, fat_water, round_robin
from exact.fresh_h.remote_sensing import all_sky, clutter

FRESH_H = {
    case.__name__: case
    for case in (
        round_robin,
        crossdating,
        fat_water,
        unit_root,
        yield_curve,
        scaling_relation,
        obscured_nucleus,
        neutrino_flare,
        all_sky,
        clutter,
    )
}
