"""A third ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_c.astronomy import baselines, common_noise, pulsar, time_delay, transit
from exact.fresh_c.field import gompertz, landslide, radiocarbon
from exact.fresh_c.laboratory import formula, multilayer

FRESH_C = {
    case.__name__: case
    for case in (
        pulsar,
        common_noise,
        time_delay,
        transit,
        baselines,
        landslide,
        radiocarbon,
        gompertz,
        formula,
        multilayer,
    )
}
