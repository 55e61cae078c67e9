"""Modes too light to hold a draw, and hundreds of symmetric ones."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from synthetic_records import light_modes, normal_points, result_of, symmetric_modes

from ptmpi.analysis import thinning
from ptmpi.errors import InputError
from ptmpi.record import ModeWeight
from ptmpi.report.optional import require

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.mark.parametrize(
    ("weight", "error", "text"),
    [
        (1.234e-5, 3.1e-7, "1.234e-05 +/- 3.1e-07"),
        (2.38e-4, 2e-5, "0.000238 +/- 0.000020"),
        (1.234e-5, 0.002, "1.23e-05 +/- 0.002"),
        (1.234e-5, np.nan, "1.23e-05 (error unknown)"),
    ],
)
def test_a_small_weight_keeps_its_digits(weight, error, text):
    modes = (ModeWeight(0, 1 - weight, error), ModeWeight(5, weight, error))
    assert f"2 {text} 0 no draws" in " ".join(
        result_of(normal_points(), modes=modes).summary().split()
    )


def test_modes_without_draws_are_weighed_everywhere(tmp_path):
    result = light_modes()
    assert result.summary().count("95% interval") == 1
    last = json.loads(json.dumps(result.to_dict()))["modes"][-1]
    assert (last["weight"], last["draws"], last["best_point"]) == (1.2e-5, 0, None)
    table = result.export(tmp_path / "table.tex")[0].read_text()
    assert r"$1.200\times10^{-5} \pm 3.0\times10^{-7}$ \\" in table
    assert table.count("& -- & --") == 2
    page = result.report(tmp_path / "report.html").read_text()
    assert "1.200e-05 +/- 3.0e-07" in page
    assert "Mode 1 alone" not in page
    with pytest.raises(InputError, match="no draws to plot in mode 3"):
        result.plot_corner(mode=3)


def test_each_symmetric_copy_has_its_own_draws():
    result = symmetric_modes()
    for mode, data in zip(result.modes, result.to_dict()["modes"], strict=True):
        own = result.mode_numbers == mode.number
        assert data["draws"] == own.sum()
        if own.any():
            assert data["intervals"]["x3"]["median"] == pytest.approx(
                np.median(result.samples[own, 3])
            )
            assert mode.best_log_likelihood == result.log_likelihood[own].max()


def test_hundreds_of_modes_give_a_short_summary_and_no_intervals_from_a_few_draws(tmp_path):
    result = symmetric_modes()
    text = result.summary()
    assert "695 more, of total weight 0.965" in text
    assert text.count("95% interval") == 1
    assert len(text.splitlines()) < 70
    assert "Over all 720 modes" in result.export(tmp_path / "table.tex")[0].read_text()
    figure = result.plot_corner(["x0", "x1"])
    assert len(figure.legends[0].texts) <= 7
    low, high = figure.axes[1].get_xlim()
    assert low < 0 < 100 < high
    require("matplotlib.pyplot").close(figure)


def test_memory_is_bounded_with_hundreds_of_modes(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_VALUES", 0)
    monkeypatch.setattr(thinning, "FEWEST_DRAWS", 500)
    record = symmetric_modes(8, 1500).record
    rounds = list(record.read_draws())

    def peak(repeats):
        tracemalloc.start()
        thinning.thin(replace(record, read_draws=lambda: iter(rounds * repeats)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < 1.5 * peak(10)
