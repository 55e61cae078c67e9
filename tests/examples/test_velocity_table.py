import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.cli.main import main
from ptmpi.errors import InputError
from ptmpi.examples.velocity_table import read_velocities

ROWS = [[f"{2450000.25 + i}", f"{1.5 * i - 4}", "0.75", "AB"[i % 2]] for i in range(6)]
HEADER = ["time", "rv", "error", "instrument"]


def text(rows, separator=" "):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "velocities.txt"

    def read(content, unit="", **columns):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_velocities(str(path), columns, unit)

    return read


def assert_right(table, scale=1):
    np.testing.assert_array_equal(table.time, 2450000.25 + np.arange(6))
    np.testing.assert_array_equal(table.velocity, scale * (1.5 * np.arange(6) - 4))
    np.testing.assert_array_equal(table.error, scale * 0.75)
    assert [table.instruments[i] for i in table.source] == list("ABABAB")


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    separator=st.sampled_from([" ", "   ", "\t", ",", ", ", ";", " | "]),
    header=st.sampled_from([None, HEADER, ["# BJD_TDB", "RV (m/s)", "e_RV [m/s]", "Tel"]]),
    above=st.sampled_from(
        ["", "\ufeff", "\n", "# from my own notes\n", "Velocities of 51 Peg b\n"]
    ),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\t\n"]),
    rows=st.permutations(ROWS),
    decimal=st.sampled_from(".,"),
)
def test_layouts_read_alike(read, separator, header, above, ending, rows, decimal):
    body = text(rows, separator).replace(".", "." if "," in separator else decimal)
    assert_right(
        read((above + text([header] if header else [], separator) + body).replace("\n", ending))
    )


def test_columns_are_found_by_name_and_an_index_is_ignored(read):
    rows = [[str(i), error, time, tel, rv] for i, (time, rv, error, tel) in enumerate(ROWS)]
    assert_right(read(text([["", "errvel", "t", "tel", "vel"], *rows], ",")))
    assert_right(read(text(rows), time="3", velocity="5", error="2", instrument="4"))
    odd = text([["n", "p", "q", "r", "s"], *rows])
    assert_right(read(odd, time="q", velocity="S", error="p", instrument="r"))


def test_kilometres_a_second(read):
    assert_right(read(text([["bjd", "RV (km/s)", "err", "inst"], *ROWS], ",")), 1000)
    assert_right(read(text([["bjd", "rv_kms", "rv_err_kms", "inst"], *ROWS])), 1000)
    assert_right(read(text([HEADER, ["d", "km/s", "km/s", "-"], *ROWS])), 1000)
    assert_right(read(text(ROWS), unit="km/s"), 1000)


def test_an_rdb_table(read):
    assert_right(read(text([["rjd", "vrad", "svrad", "ins"], ["---"] * 4, *ROWS], "\t")))
    assert_right(read(text([["rjd", "vrad", "svrad", "ins"], ["N", "N", "N", "S"], *ROWS], "\t")))


@pytest.mark.parametrize("form", ["ascii.ecsv", "ascii.mrt", "ascii.ipac"])
def test_tables_that_state_their_units(tmp_path, form):
    from astropy.table import Table

    rows = [(*map(float, row[:3]), row[3]) for row in ROWS]
    Table(rows=rows, names=HEADER, units=["d", "km/s", "km/s", None]).write(
        tmp_path / "t", format=form
    )
    assert_right(read_velocities(str(tmp_path / "t")), 1000)


def test_units_that_differ_or_are_stated_for_small_errors(read):
    rows = [[t, f"{float(rv) / 1000}", "75", tel] for t, rv, _, tel in ROWS]
    assert_right(read(text([["BJD", "RVel [km s⁻¹]", "e_RVel (cm/s)", "Inst"], *rows], "\t")))
    small = text(ROWS).replace("0.75", "0.005")
    assert read(small, unit="m/s").error[0] == 0.005
    assert read("t rv(m/s) err tel\n" + small).error[0] == 0.005


def test_vizier_names_its_columns_above_a_wrapped_header(read):
    above = """#---Details of Columns:
    Inst        (A1)    Spectrograph [ucd=meta.id]
    BJD (d)     (F10.2) [2450000/2450006] Date
    RV (km/s)   (F4.1)  Velocity, 1 of 2 or 3
    e_RV (km/s) (F4.2)  Its error
    Note        (A3)    Often blank
- ---------- ---- ---- ---
I            RV ( e_RV
n            km/s (km/
s BJD (d)    )    s)   Not
- ---------- ---- ---- ---
"""
    rows = [[tel, t, f"{rv:>4}", error] + ["a b"] * (tel == "A") for t, rv, error, tel in ROWS]
    assert_right(read(above + text(rows) + "#END#\n"), 1000)


def test_tables_in_one_file_are_chosen_or_get_an_offset_each(tmp_path):
    path = tmp_path / "two.txt"
    path.write_text("t rv err\n1.5 2 3\n2.5 3 4\n\n# rv(km/s) err t\n7 0.5 3.5\n")
    assert read_velocities(str(path), dataset="2").velocity.tolist() == [7000]
    both = read_velocities(str(path), dataset="all")
    assert (both.error.tolist(), both.source.tolist()) == ([3, 4, 500], [0, 0, 1])
    assert read_velocities(str(path), {"instrument": "none"}, dataset="all").instruments == ("",)


def test_check_prints_what_was_read(tmp_path, capsys):
    path = tmp_path / "star.csv"
    path.write_text(text([["bjd", "RV (km/s)", "err", "inst"], *ROWS], ","))
    assert main(["check", "ptmpi.examples.radial_velocity", str(path), "planets=0"]) == 0
    assert capsys.readouterr().out.splitlines()[:5] == [
        f"{path}: 6 rows",
        "  time: column 'bjd', 2450000.25 to 2450005.25 d",
        "  velocity: column 'RV (km/s)', -4000 to 3500 m/s",
        "  error: column 'err', 750 to 750 m/s",
        "  instruments: A (3 rows), B (3 rows)",
    ]


def test_spellings_of_one_instrument_are_merged(read):
    assert_right(read(text(ROWS).replace("A", "a.", 1)))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no row"),
        (text(ROWS).encode("utf-16"), "UTF-8"),
        (text(ROWS).replace("-4.0", "nan"), "row 1 has 'nan'"),
        (text(ROWS).replace("-2.5 0.75", "-2.5 0"), "row 2 is 0"),
        (text(ROWS).replace("-2.5 ", ""), "row 2, .* 4 columns"),
        (text(ROWS).replace("-4.0 ", ""), "columns"),
        (text(ROWS, ",").replace("-4.0", ""), "row 1 has nothing"),
        (text(ROWS, ",").replace("2450000.25", "#DIV/0!"), "row 1 has '#DIV/0!'"),
        (text(ROWS, ";").replace("-4.0", "-33,258"), "row 1 has '-33,258'"),
        (text(ROWS).replace("A", "1").replace("B", "2"), "instrument=4 or instrument=none"),
        (text([[str(i), *row] for i, row in enumerate(ROWS)]), "time=2"),
        (text([["bjd", "rv", "err", "mjd"], *ROWS]), "time=NAME"),
        (text([["bjd", "rv", "err", "site"], *ROWS]), "instrument=site"),
        (text([["# phase", "err", "flux", "site"], *ROWS]), "time"),
        (text([["time (yr)", *HEADER[1:]], *ROWS], ","), "in days"),
        (text([HEADER[:3], *ROWS]), "header"),
        (text([["# rv", "time", "error"], *ROWS]), "header in line 1"),
        (text(ROWS).replace("0.75", "0.00075"), "too small for m/s: say unit="),
        (text(ROWS).replace("0.75 B", "0.02 B"), "errors of 0.02"),
        ("# velocities are all in km/s\n" + text(ROWS), "mentions km/s"),
        (text([["t", "rv", "err(km/s)", "tel"], *ROWS]), "mentions km/s"),
        (text([["t", "rv (km/h)", "err", "tel"], *ROWS], ","), "unit of column 'rv \\(km/h"),
        (text([["t", "rv (10 m/s)", "err", "tel"], *ROWS], ","), "unit of column"),
        (text([HEADER, *ROWS, HEADER, *ROWS]), "dataset=2 \\(6 rows"),
        (text([*ROWS[:3], ["HARPS"], *ROWS[3:]]), "line 4"),
        (text([*ROWS, ["2450"]]), "line 7"),
        (text([*ROWS, ["Total", "-1.5", "4.5", ""]], ","), "line 7"),
        (text([list("0123"), *ROWS], ","), "number the columns"),
        (text(ROWS, ",").replace(".", ","), "semicolons"),
        (text(ROWS, ";").replace(".", ",").replace("-4,0", "-4.000"), "'-4.000'"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, content, words):
    with pytest.raises(InputError, match=words) as caught:
        read(content)
    assert "\n" not in str(caught.value)
