"""A fifth ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_e.cells import nucleosomes, ploidy, signalling
from exact.fresh_e.engineering import breakdown, methane, sensors
from exact.fresh_e.medicine import diagnostics, file_drawer
from exact.fresh_e.physics import surface_code, wilson

FRESH_E = {
    case.__name__: case
    for case in (
        ploidy,
        signalling,
        nucleosomes,
        methane,
        sensors,
        breakdown,
        file_drawer,
        diagnostics,
        wilson,
        surface_code,
    )
}
