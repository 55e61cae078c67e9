import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.errors import InputError
from ptmpi.model.loading import load_model

pytest.importorskip("refnx")
from orsopy import fileio

from ptmpi.examples.reflectivity import read_measurement

DATA = Path(__file__).parents[3] / "shared" / "data"
FWHM = 2.354820045
Q = np.linspace(0.02, 0.16, 8)
CURVE = np.c_[Q, 1e-7 / Q**4, 5e-9 / Q**4, 0.04 * Q]
OTHER = CURVE * [1, 0.5, 0.5, 1]
NAMES = ["Q", "R", "dR", "dQ"]


def cells(curve=CURVE):
    return [[f"{value:.12g}" for value in row] for row in curve]


def text(curve=CURVE, separator=" "):
    rows = cells(curve) if isinstance(curve, np.ndarray) else curve
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("curves") / "curve.txt"

    def read(content, **options):
        path.write_bytes(content.encode())
        return read_measurement(str(path), **options)

    return read


def assert_right(found, curve=CURVE):
    columns = np.c_[found.q, found.measured, found.error, found.resolution]
    np.testing.assert_allclose(columns, curve, rtol=1e-9)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    separator=st.sampled_from([" ", "\t", "\t ", "\t\t", ",", ", ", ";", " | "]),
    order=st.none() | st.permutations(range(4)),
    mark=st.sampled_from(["", "# ", "#L ", "#columns ", "% "]),
    above=st.sampled_from(["", "\ufeff", "8\n", "Run 12 at 300 K\n\n", "Angles: 0.6; 31; 32\n"]),
    below=st.sampled_from(["", "\n\n", "End of run 12\n", "# 0.2 1e-7 1e-8 0.01\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\t\n"]),
    decimal=st.sampled_from(".,"),
    quote=st.sampled_from(["", '"']),
    note=st.booleans(),
    step=st.sampled_from([1, -1]),
)
def test_layouts_read_alike(
    read, separator, order, mark, above, below, ending, decimal, quote, note, step
):
    rows = [
        [row[c] for c in order or range(4)] + ["ok"] * note for row in [NAMES, *cells()[::step]]
    ]
    header, *body = text([[quote + c + quote for c in row] for row in rows], separator).split("\n")
    body = "\n".join(body).replace(".", "." if "," in separator and not quote else decimal)
    content = above + (f"{mark}{header}\n" if order else "") + body + below
    assert_right(read(content.replace("\n", ending)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    separator=st.sampled_from(" \t,;"),
    header=st.booleans(),
    row=st.sampled_from([0, 3, 7]),
    column=st.integers(0, 3),
    cell=st.sampled_from(["", "nan", "inf", "n/a", "#DIV/0!", "#N/A", "--", "ca. 1", "1e999", "0"]),
)
def test_a_bad_cell_is_named_with_its_line(read, separator, header, row, column, cell):
    rows = cells()
    rows[row][column] = "?" if (column, cell) == (1, "0") else cell
    with pytest.raises(InputError, match=f"line {row + 1 + header}, data row {row + 1}"):
        read(text([NAMES] * header + rows, separator))


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        ("Q (1/A)\t Ref\t dRef (SD)\t dq(FWHM, 1/A)", [1, 1, 1, 1]),
        ("q refl refl_err q_res (FWHM)", [1, 1, 1, 1]),
        ("# X , Y , E , DX", [1, 1, 1, 1]),
        ("# Q(1/nm) R dR dQ(1/nm)", [10, 1, 1, 10]),
        ("Q [nm⁻¹], R, ΔR, ΔQ", [10, 1, 1, 10]),
        ("q_nm-1 R dR dq(Å^-1)", [10, 1, 1, 1]),
        ("Q / nm^-1  R  dR  dQ", [10, 1, 1, 10]),
        ("Q R dR dQ\n1/nm - - 1/nm", [10, 1, 1, 10]),
        ("Q R dR dQ (1 sigma)", [1, 1, 1, 1 / FWHM]),
        ("Qz R sR sQz", [1, 1, 1, 1 / FWHM]),
        ("Q R sigma_R sigma_Q", [1, 1, 1, 1 / FWHM]),
        ("Q R dR dQ/Q", np.c_[np.ones((8, 3)), 1 / Q]),
        ("Q(1/nm) R dR dQ/Q(%)", np.c_[np.tile([10, 1, 1], (8, 1)), 100 / Q]),
    ],
)
def test_the_header_gives_units_and_widths(read, header, factors):
    assert_right(read(f"{header}\n{text(CURVE * factors)}"))


def test_options_override_the_header(read):
    shuffled = text((CURVE * [10, 1, 1, 10 / FWHM])[:, [3, 0, 2, 1]])
    options = {"q": "2", "r": "4", "dr": "3", "dq": "1", "unit": "1/nm", "resolution": "sigma"}
    assert_right(read(shuffled, **options))
    assert_right(read("a b c d\n" + shuffled, **options | {"q": "b"}))
    assert_right(read("Q R dR sQ\n" + text(), resolution="fwhm"))
    assert_right(read(text(CURVE * [1, 1, 1, np.nan]), resolution="4%"))
    with pytest.raises(InputError, match="resolution must be"):
        read(text(), resolution="0%")


def reductus(state, curve):
    header = {
        "polarization": state,
        "columns": ["Qz", "counts per incident count", "uncertainty", "resolution"],
        "units": ["1/nm", None, None, "1/nm"],
    }
    lines = "".join(f'# "{key}": {json.dumps(value)}\n' for key, value in header.items())
    return lines + text(curve * [10, 1, 1, 10 / FWHM]) + "\n\n"


INTERLEAVED = cells(np.hstack([OTHER, CURVE]).reshape(-1, 4))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (reductus("--", OTHER) + reductus("++", CURVE), "++"),
        (text(OTHER) + "Q dQ R dR\n" + text(CURVE[:, [0, 3, 1, 2]]), "2"),
        (text(OTHER * 1.01) + "\n" + text(), "2"),
        (text(OTHER) + text(), "2"),
        (text(INTERLEAVED), "2"),
        ("Q R dR dQ spin\n" + text([[*r, "du"[i % 2]] for i, r in enumerate(INTERLEAVED)]), "u"),
    ],
    ids=["reductus", "headers", "gap", "repeat", "interleaved", "labels"],
)
def test_several_curves_are_not_merged_unasked(read, content, name):
    for wrong in ("", "third"):
        with pytest.raises(InputError, match="2 datasets") as caught:
            read(content, dataset=wrong)
        assert f"dataset={name} (8 rows)" in str(caught.value)
    assert_right(read(content, dataset=name))
    assert len(read(content, dataset="all").q) == 16


def test_overlapping_angles_are_one_curve(read):
    assert_right(read(text(CURVE[:5]) + text(CURVE[3:])), CURVE[[0, 1, 2, 3, 3, 4, 4, 5, 6, 7]])


def test_only_rows_with_no_counts_are_left_out(read):
    curve = CURVE.copy()
    curve[2, 1:], curve[5, 1], curve[6, 1] = 0, 0, -1e-7
    found = read(text(curve))
    assert_right(found, np.delete(curve, 2, axis=0))
    assert "7 rows, and 1 with no counts left out" in found.summary


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text(CURVE * [10, 1, 1, 10]), "too large for 1/Å: say unit="),
        ("# Q is given here in 1/nm\n" + text(), "mentions 1/nm"),
        ("# the resolution is 1 sigma here\n" + text(), "resolution=sigma"),
        ("Q(deg) R dR dQ\n" + text(), "unit of column"),
        ("# theta R dR dQ\n" + text(), "q=NAME"),
        ("Q R dR wavelength\n" + text(), "resolution=5%"),
        ("Q R dR(%) dQ\n" + text(), "plain R"),
        ("Q R++ dR++ R-- dR--\n" + text(np.c_[CURVE[:, :3], OTHER[:, 1:3]]), "r=NAME"),
        (text(CURVE[:, [0, 3, 1, 2]]), "q=1 dq=2"),
        (text(np.c_[CURVE[:, :3], np.full(8, 5)]), "dQ exceeds Q"),
        (text(np.c_[range(8), CURVE]), "q=2"),
        (text(CURVE * [1, 1, -1, 1]), "dR in line 1"),
        (text(CURVE * [1, 0, 0, 1]), "no row has counts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_curve_is_refused_with_the_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def orso(path, curves, unit="1/angstrom", **width):
    datasets = []
    for name, curve in curves.items():
        header = fileio.Orso.empty()
        header.data_set = name
        header.columns = [fileio.Column("Qz", unit), fileio.Column("R")]
        header.columns += [fileio.ErrorColumn("R"), fileio.ErrorColumn("Qz", **width)]
        datasets.append(fileio.OrsoDataset(header, curve))
    (fileio.save_nexus if path.suffix == ".orb" else fileio.save_orso)(datasets, str(path))
    return str(path)


@pytest.mark.parametrize("name", ["a.ort", "a.orb"])
@pytest.mark.parametrize(
    ("width", "factor"),
    [
        ({}, 1 / FWHM),
        ({"value_is": "FWHM"}, 1),
        ({"value_is": "FWHM", "distribution": "uniform"}, 12**0.5 / FWHM),
    ],
)
def test_an_orso_file_states_its_own_resolution(tmp_path, name, width, factor):
    path = orso(tmp_path / name, {"a": CURVE * [10, 1, 1, 10 * factor]}, "1/nm", **width)
    for option in ("", "fwhm", "sigma"):
        assert_right(read_measurement(path, option))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_orso_file(tmp_path, read):
    path = orso(tmp_path / "a.ort", {"low": CURVE[:3], "high": CURVE[3:]}, value_is="FWHM")
    content = Path(path).read_text()
    saved = "\ufeff" + content.replace("\n", " \r\n").replace("is: ", "is:\N{NO-BREAK SPACE}")
    assert_right(read(saved, dataset="all"))
    cell, line = f"{CURVE[-1, 2]:.16e}", content.count("\n")
    for old, new, words in [
        ("", "", "dataset=high"),
        ("# data_set: low\n", "", "data_set: NAME"),
        ("FWHM", "HWHM", "HWHM"),
        (cell, "", f"and {line} differ"),
        (cell, "1,5e-6", f"line {line},"),
    ]:
        with pytest.raises(InputError, match=words):
            read(content.replace(old, new))
    with pytest.raises(InputError, match=f"line {line}, data row 5 has 'nan'"):
        read(content.replace(cell, "nan"), dataset="high")


def test_refnx_xml(tmp_path):
    from refnx.dataset import ReflectDataset

    ReflectDataset(tuple(CURVE.T)).save_xml(str(tmp_path / "a.xml"))
    found = read_measurement(str(tmp_path / "a.xml"))
    np.testing.assert_allclose([found.q, found.resolution], CURVE.T[[0, 3]])


def test_the_models_take_the_options_and_carry_the_summary(tmp_path):
    path = orso(tmp_path / "a.ort", {"d": CURVE, "m": CURVE[:7], "h": CURVE[:6]}, value_is="FWHM")
    film = load_model("ptmpi.examples.layered_film", [path, "dataset=d", "q=Qz", "unit=1/nm"])
    assert film.data_summary.splitlines()[:2] == [
        f"{path}, dataset d of 3: 8 rows",
        "  Q: column 'Qz (1/angstrom)', 0.002 to 0.016 1/Å",
    ]
    bilayer = load_model("ptmpi.examples.lipid_bilayer", [path] * 3 + ["dataset=d,m,h"])
    assert [line[-6:] for line in bilayer.data_summary.splitlines()[::5]] == [
        f"{count} rows" for count in (8, 7, 6)
    ]


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the public data sets")
@pytest.mark.parametrize(
    "name",
    [
        "refl_dmpc/c_PLP0016601.dat",
        "refl_polymer_film/c_PLP0011859_q.txt",
        "refl_ncnr/n6hd2002E.refl",
    ],
)
def test_measured_curves_match_numpy(name):
    rows = np.loadtxt(DATA / name)
    found = read_measurement(str(DATA / name), "" if rows.shape[1] == 4 else "5%")
    assert_right(found, np.c_[rows, 0.05 * rows[:, 0]][np.argsort(rows[:, 0], kind="stable"), :4])
