"""A sixth ten posteriors from applied modelling, written without running the sampler on them."""

from exact.fresh_f.astronomy import dark_energy, dwarf_galaxy, inspiral, microlensing
from exact.fresh_f.biology import heritability, outbreaks, screening
from exact.fresh_f.physics import buried_film, model_free, neutrinos

FRESH_F = {
    case.__name__: case
    for case in (
        microlensing,
        inspiral,
        dark_energy,
        dwarf_galaxy,
        buried_film,
        model_free,
        neutrinos,
        screening,
        heritability,
        outbreaks,
    )
}
