from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptmpi import Prediction
from ptmpi.errors import InputError

TIMES = 2_455_000 + np.sort(np.random.default_rng(0).uniform(0, 100, 30))
BEST = np.array([7.0, 2_455_051.0])


def wave(x, times):
    return np.cos(2 * np.pi * (times - x[1]) / x[0])


def folded(**keywords):
    return Prediction(wave, TIMES, wave(BEST, TIMES), 0.1, period=lambda x: x[0], **keywords)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(0.5, 300), st.floats(-1e6, 3e6), st.floats(-2, 2))
def test_data_and_every_draw_fold_onto_one_curve(period, epoch, start):
    grid = np.linspace(start, start + 1, 20)
    curve = folded(epoch=lambda x: x[1], grid=grid).curve(np.array([[period, epoch]]), BEST)
    np.testing.assert_allclose(curve.predictions[0], np.cos(2 * np.pi * grid), atol=1e-6)
    np.testing.assert_allclose(curve.y, np.cos(2 * np.pi * curve.x), atol=1e-6)
    np.testing.assert_allclose(curve.fitted, curve.y)
    assert (np.abs(curve.x - grid.mean()) <= 0.5 + 1e-9).all()


def test_a_distant_epoch_does_not_blur_the_band():
    curve = folded().curve(np.array([BEST, [7.001, BEST[1]]]), BEST)
    np.testing.assert_allclose(curve.x, TIMES / 7 % 1, atol=1e-9)
    np.testing.assert_allclose(*curve.predictions, atol=0.01)
    np.testing.assert_allclose(
        np.interp(curve.x, curve.grid, curve.predictions[0]), curve.y, atol=1e-3
    )
    assert (curve.title, curve.x_label) == ("Folded on 7", "phase")


def test_labelled_curves_share_a_panel_and_a_band_needs_no_data():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    from synthetic_records import normal_points, result_of

    band = Prediction(lambda x, z: x[0] * z, grid=[0, 1], title="profile")
    panels = [folded(label="up"), replace(band, label="a"), folded(label="down"), folded(), band]
    curves = tuple(each.curve(BEST[None], BEST) for each in panels)
    assert curves[1].predictions.tolist() == [[0, 7]]
    axes = result_of(normal_points(), curves=curves).plot_fit().axes
    pyplot.close()
    assert [bool(axis.get_title("left")) for axis in axes] == [True, False, True, True, False, True]
    assert [text.get_text() for text in axes[0].get_legend().texts] == [" up", " down"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Prediction(wave), "needs a grid"),
        (lambda: Prediction(wave, grid=[0, 1], period=2), "cannot be folded"),
        (lambda: folded(epoch="t0"), "number or a function"),
        (lambda: folded().curve([], np.zeros(2)), "period of 0"),
    ],
)
def test_what_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


@pytest.mark.parametrize(
    "keywords", [{"series": ["a", "b"]}, {"series": "HARPS"}, {"grid": 300}, {"grid": []}]
)
def test_what_could_not_be_drawn_is_refused_before_the_run(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        folded(**keywords)


@pytest.mark.parametrize("period", [None, 7.0])
def test_a_point_with_no_x_spoils_no_other(period):
    times = np.append(TIMES, np.nan)
    panels = (Prediction(wave, x, wave(BEST, x), 0.1, period=period) for x in (times, TIMES))
    found, clean = (panel.curve([BEST], BEST) for panel in panels)
    np.testing.assert_array_equal(found.x, clean.x)
    np.testing.assert_array_equal(found.predictions, clean.predictions)
