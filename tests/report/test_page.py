from html.parser import HTMLParser
from itertools import combinations

import numpy as np
import pytest
from synthetic_records import (
    AWKWARD_NAMES,
    annealing,
    normal_points,
    parameter,
    result_of,
    two_modes,
)

from ptmpi.errors import InputError
from ptmpi.record import Check, Curve, Event
from ptmpi.report.optional import require
from ptmpi.report.plots.view import notable_names

pyplot = require("matplotlib.pyplot")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.pictures, self.links = set(), [], [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.pictures += [value for key, value in attrs if key == "alt"]
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def report(result, folder):
    return Page(result.report(folder / "report.html").read_text(encoding="utf-8"))


def line():
    """The data lie two errors above the fit, and the predictions are normal about it."""
    x = np.linspace(1, 2, 10)
    predictions = x + np.random.default_rng(0).standard_normal((4000, 1))
    series = ("_a", "$\\b{$") * 5
    return Curve("$\\no{$", "x", "y", x, x + 1, np.full(10, 0.5), x, x, predictions, False, series)


def test_the_page_is_complete_and_self_contained(tmp_path):
    page = report(two_modes(curves=(line(),)), tmp_path)
    posterior = ["Fit", "Posterior", "Mode 1 alone", "Mode 2 alone", "Traces"]
    assert page.pictures == [*posterior, "Ladder", "History", "Where the time went"]
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert {"Converged", "seed", "7", f"numpy {np.__version__}", "bulk ESS"} <= set(page.texts)
    assert not pyplot.get_fignums()


def test_users_text_stays_text(tmp_path):
    columns = [parameter(name, unit="<i>") for name in AWKWARD_NAMES]
    checks = (Check("drift", False, "<script>x</script> moved."),)
    result = result_of(normal_points(len(columns), 4, 50), columns, checks=checks)
    for page in (report(result, tmp_path), Page(result._repr_html_())):
        assert set(AWKWARD_NAMES) <= set(page.texts)
        assert not page.tags & {"b", "i", "script"}


def test_a_label_may_be_mathematics_but_a_name_is_not():
    columns = [parameter("$a$"), parameter("b", label=r"$\beta$"), parameter("c", label=r"$\no$")]
    figure = result_of(normal_points(3), columns).plot_marginals()
    figure.canvas.draw()
    assert [axis.get_xlabel() for axis in figure.axes] == [r"\$a\$", r"$\beta$", r"\$\no\$"]


def test_an_annealing_run_has_a_report(tmp_path):
    page = report(annealing(), tmp_path)
    assert page.pictures == ["History", "Where the time went"]
    assert "Not finished" in page.texts
    assert "Phases" not in page.texts


@pytest.mark.parametrize("length", [1, 400])
def test_frozen_and_undefined_columns_are_drawn(tmp_path, length):
    points = normal_points(2, 4, length) * [1e-9, 0] + 1
    derived = {"nothing": np.full((4, length), np.nan)}
    result = result_of(points, derived=derived, rounds=1, history=(), betas=(1.0,))
    assert report(result, tmp_path).pictures == ["Posterior", "Traces", "Where the time went"]


def test_a_mode_is_drawn_on_its_own_axes_and_in_one_piece():
    pair = two_modes().plot_corner(np.array(["period", "phase"]), mode=2).axes[1]
    assert pair.get_xlim() == pytest.approx((2.9965, 3.0035), abs=1e-3)
    assert np.ptp(pair.get_ylim()) < 1


def test_modes_past_the_palette_share_one_colour():
    points = normal_points(1)
    mode = np.arange(4000).reshape(8, 500) % 10
    result = result_of(points + 10 * mode[..., None], mode=mode)
    legends = (result.plot_corner(mode=number).legends[0] for number in (None, 9))
    together, alone = ([text.get_text() for text in legend.texts] for legend in legends)
    assert together == [*(f"mode {number}: 10%" for number in range(1, 7)), "other draws"]
    assert alone == ["mode 9: 10%"]


def test_many_parameters_are_cut_down_to_the_telling_ones():
    points = normal_points(50)
    mode = (points[..., 0] > 0.5) * 1
    points[..., 41] += 30 * mode
    points[..., 17] += 3 * points[..., 33]
    names = notable_names(result_of(points, mode=mode), 8)
    assert len(names) == 8
    assert {"x17", "x33", "x41"} <= set(names)


def test_the_fit_shows_the_band_and_scaled_residuals():
    main, below = result_of(normal_points(), curves=(line(),)).plot_fit().axes
    x, y = main.collections[0].get_paths()[0].vertices.T
    assert np.abs(y - x) == pytest.approx(1.96, abs=0.15)
    assert below.lines[0].get_ydata() == pytest.approx(2)
    assert main.get_title("right") == "rms residual: 2.00 errors"


@pytest.mark.parametrize(
    ("plot", "cause"),
    [
        (lambda: two_modes().plot_corner(["mass"]), "no parameter 'mass'"),
        (lambda: two_modes().plot_corner(mode=0), "numbered 1 to 2"),
        (lambda: two_modes().plot_fit(), "no fit"),
        (lambda: annealing().plot_trace(), "no draws"),
        (lambda: two_modes().report("checkpoint.h5"), "must end with .html"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why(plot, cause):
    with pytest.raises(InputError, match=cause):
        plot()


def test_whole_numbers_get_a_bin_and_a_tick_each():
    points = np.random.default_rng(0).integers(3, size=(4, 50, 1)).astype(float)
    (axis,) = result_of(points, [parameter("k", 0, 3)]).plot_marginals().axes
    counts, edges, _ = axis.patches[0].get_data()
    assert counts.tolist() == np.unique(points, return_counts=True)[1].tolist()
    assert (edges.tolist(), axis.get_xticks().tolist()) == ([-0.5, 0.5, 1.5, 2.5], [0, 1, 2])


@pytest.mark.parametrize(("slope", "width"), [(0.3, 1), (0.6, 0.8), (-5, 1e-3)])
def test_contours_hold_their_shares_of_a_correlated_gaussian(slope, width):
    points = normal_points(2, 16, 2000) @ [[1, slope], [0, width]]
    (contours,) = result_of(points).plot_corner().axes[1].collections
    shares = [path.contains_points(points.reshape(-1, 2)).mean() for path in contours.get_paths()]
    assert shares == pytest.approx([0.95, 0.68], abs=0.025)


def test_a_multiple_of_a_parameter_gets_no_contours():
    points = normal_points(1)
    pair = result_of(points, derived={"twice": 2 * points[..., 0]}).plot_corner().axes[1]
    assert (len(pair.lines), len(pair.collections)) == (1, 0)


def test_changes_of_phase_are_listed(tmp_path):
    events = (
        Event(9000, "warm-up", "Beta reached 1."),
        Event(21_500, "sampling", "<b> is steady."),
    )
    result = annealing(events=events, history=())
    texts = report(result, tmp_path).texts
    assert texts[texts.index("21,500") :][:3] == ["21,500", "sampling", "<b> is steady."]
    first = {"evaluations": 9000, "phase": "warm-up", "reason": "Beta reached 1."}
    assert result.to_dict()["events"][0] == first


@pytest.mark.parametrize("plot", ["corner", "marginals", "trace", "ladder", "history", "time"])
def test_fixed_margins_hold_long_ticks_and_a_full_legend(plot):
    mode = np.arange(400).reshape(8, 50) % 10
    points = -2459000.5 + 1e-5 * (normal_points(2, 8, 50) + 10 * mode[..., None])
    figure = getattr(result_of(points, mode=mode, betas=(1, 1e-3, 1e-12, 0)), f"plot_{plot}")()
    boxes = [each.get_tightbbox() for each in (*figure.axes, *figure.legends)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.get_points())
    if plot != "corner":  # whose slanted ticks lie side by side
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_dynamic_temperature_is_drawn_only_if_it_was_used():
    def titles(result):
        return " ".join(axis.get_title("left") for axis in result.plot_history().axes)

    assert "Dynamic" in titles(annealing())
    assert "Dynamic" not in titles(annealing(history=annealing().record.outcome.history[:1]))
