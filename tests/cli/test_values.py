from argparse import ArgumentTypeError

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi.cli import values


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("0.5", 0.5),
        ("1e3", 1000),
        ("15m", 900),
        ("1.5h", 5400),
        ("10:30", 630),
        ("02:30:00", 9000),
        ("1-12", 129_600),
        ("0-01:30", 5400),
        ("2-00:00:01", 172_801),
    ],
)
def test_times(text, seconds):
    assert values.duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5", "nan", "inf", "1:2:3:4", "soon", "1-", "1,5"])
def test_what_is_no_time(text):
    with pytest.raises(ArgumentTypeError):
        values.duration(text)


@settings(derandomize=True)
@given(st.integers(0, 2**128))
def test_counts_are_exact_however_spelled(number):
    assert {values.count(f"{number:{style}}") for style in ("", ",", "_")} == {number}


def test_counts_with_exponents():
    assert values.count("2.5e6") == 2_500_000
    for text in ("1.5", "1,5", "-1", "nan", "1e-3"):
        with pytest.raises(ArgumentTypeError):
            values.count(text)


def test_moves():
    assert values.moves("mixture=3, dream") == [("mixture", 3), ("dream", None)]
