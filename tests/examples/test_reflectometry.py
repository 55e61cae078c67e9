import numpy as np
import pytest

from ptmpi.errors import InputError
from ptmpi.model.checking import check_model
from ptmpi.model.loading import load_model

reflect = pytest.importorskip("refnx.reflect")
Q = np.geomspace(0.008, 0.3, 120)
SILICON = reflect.SLD(2.07)


def write_curve(path, structure, scale=1.0, background=0.0, width=0.05):
    """Noiseless data with 1% errors, from refnx's own smearing."""
    model = reflect.ReflectModel(structure, scale, background, threads=1)
    exact = model(Q, x_err=0.05 * Q)
    np.savetxt(path, np.c_[Q, exact, 0.01 * exact, width * Q])
    return str(path)


def worst_residual(model, **values):
    point = np.array([values[name] for name in model.names])
    curves = model.curves(point[None], point)
    return np.abs(np.concatenate([(c.y - c.fitted) / c.error for c in curves])).max()


@pytest.mark.parametrize(
    ("width", "option"), [(0.05, "fwhm"), (0.05 / 2.35482, "sigma"), (0.5, "5%")]
)
def test_a_film_matches_refnx(tmp_path, width, option):
    stack = SILICON | reflect.SLD(3.47)(30, 4) | reflect.SLD(2.4)(250, 8) | reflect.SLD(6.36)(0, 3)
    path = write_curve(tmp_path / "film.txt", stack, 0.9, 4e-7, width)
    words = [path, "layers=2", f"resolution={option}", "sld_1=3.47", "scale=0.9", "background=4e-7"]
    model = load_model("ptmpi.examples.layered_film", words)
    layers = {"thickness_1": 30, "roughness_1": 4, "thickness_2": 250, "roughness_2": 8}
    assert worst_residual(model, sld_2=2.4, roughness_back=3, **layers) < 1e-3


def test_two_spin_states_see_their_own_profiles(tmp_path):
    stacks = [SILICON | reflect.SLD(4 + m)(100, 4) | reflect.SLD(0)(0, 3) for m in (1.5, -1.5)]
    paths = [write_curve(tmp_path / f"{n}.txt", stack) for n, stack in enumerate(stacks)]
    words = ["back=0", "scale=1", "background=0", "roughness_1=4", "roughness_back=3"]
    model = load_model("ptmpi.examples.layered_film", [*paths, *words])
    assert worst_residual(model, thickness_1=100, sld_1=4, magnetic_1=1.5) < 1e-3
    point = np.array([100, 4, 1.5])
    curves = model.curves(point[None], point)
    assert [curve.series[0] for curve in curves] == ["spin up", "spin down"] * 2
    for curve, stack in zip(curves[2:], stacks, strict=True):
        np.testing.assert_allclose(
            curve.predictions[0], stack.sld_profile(curve.grid)[1], atol=0.01
        )


def test_a_curve_without_resolution_or_errors_is_refused(tmp_path):
    path = tmp_path / "film.txt"
    for columns, words in [(np.c_[Q, Q, Q], "resolution=5%"), (np.c_[Q, Q, 0 * Q, Q], "positive")]:
        np.savetxt(path, columns)
        with pytest.raises(InputError, match=words):
            load_model("ptmpi.examples.layered_film", [str(path)])


def test_the_bilayer_matches_refnx_leaflets(tmp_path):
    def leaflet(head, **options):
        return reflect.LipidLeaflet(57, 6.01e-4, 319, head, -2.92e-4, 782, 14, 3, **options)

    oxide = reflect.SLD(3.47)(12, 5, vfsolv=0.1)
    inner = leaflet(10, rough_preceding_mono=3)
    outer = leaflet(6, rough_preceding_mono=0, reverse_monolayer=True)
    paths = [
        write_curve(
            tmp_path / f"{water}.dat",
            SILICON | oxide | inner | outer | reflect.SLD(water)(0, 2),
            *rest,
        )
        for water, *rest in [(6.2, 1.02, 1e-7), (2.07, 1, 2e-7), (-0.56, 1, 3e-7)]
    ]
    model = load_model("ptmpi.examples.lipid_bilayer", paths)
    truth = [12, 5, 0.1, 57, 10, 14, 6, 2, 6.2, 1.02, 1e-7, 2e-7, 3e-7]
    assert worst_residual(model, **dict(zip(model.names, truth, strict=True))) < 1e-3
    squeezed = [*truth[:5], 13.5, *truth[6:]]
    assert (
        model.evaluate(model.to_latent(np.array([truth, squeezed])), nan_is_zero=False).calls == 1
    )


def test_specular_data_see_the_spin_but_not_the_azimuth():
    from ptmpi.examples.protein_orientation import TRUTH, model

    def at(**changes):
        return model.log_likelihood(np.array(list((TRUTH | changes).values())))

    assert at(azimuth=7) == pytest.approx(at())
    assert at(spin=TRUTH["spin"] - 360) == pytest.approx(at())
    assert at(spin=90) < at() - 20
    assert check_model(model, nan_is_zero=False).best_log_likelihood < at()
