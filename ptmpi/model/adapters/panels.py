"""Fit plots for curves whose theory another package computes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ptmpi.arrays import Floats
from ptmpi.model.prediction import Prediction

PROFILE_POINTS = 600
PROFILE_MARGIN = 0.1  # of the best fit's depth, for draws that are thicker


def measured_panel(
    theory: Callable[[Floats], Any],
    data: Iterable[Any],
    title: str,
    reflectivity: bool = True,
    spin: str = "",
) -> Prediction:
    """For a theory that is known only at the measured points, whose resolution it includes.

    `data` are x, y and the error. The `spin` states of one title are drawn together.
    """
    x, y, error = np.broadcast_arrays(*(np.asarray(column, dtype=float) for column in data))
    order = np.argsort(x, kind="stable")
    return Prediction(
        lambda parameters, _: np.asarray(theory(parameters))[order],
        x[order],
        y[order],
        error[order],
        grid=x[order],
        title=title,
        x_label="Q (1/Å)" if reflectivity else "x",
        y_label="reflectivity" if reflectivity else "y",
        log_y=reflectivity,
        label=spin,
    )


def profile_panel(profile: Callable[[Floats], Any], best: Floats, label: str) -> Prediction:
    """`profile` gives rising depths, and the SLD at each. All profiles are drawn together."""
    depths, _ = profile(best)
    far = depths[-1] + PROFILE_MARGIN * (depths[-1] - depths[0])
    return Prediction(
        lambda parameters, grid: np.interp(grid, *profile(parameters)),
        grid=np.linspace(depths[0], far, PROFILE_POINTS),
        title="SLD profile",
        x_label="depth (Å)",
        y_label="SLD (1e-6/Å²)",
        label=label,
    )


def distinct_titles(names: Iterable[object]) -> list[str]:
    """A title that recurs gets its curve's number."""
    titles = [str(name or "") for name in names]
    return [
        title if titles.count(title) == 1 else f"{title or 'curve'} {number}"
        for number, title in enumerate(titles, 1)
    ]


def profiles_of(parts: Sequence[Any], title: str, flag: str) -> Iterator[tuple[Any, bool, str]]:
    """(part, magnetic, label) for each profile of a sample. A magnetic part has `flag` set."""
    for number, part in enumerate(parts, 1):
        for magnetic in [False, True] if getattr(part, flag, False) else [False]:
            words = (title, f"part {number}" * (len(parts) > 1), "magnetic" * magnetic)
            yield part, magnetic, ", ".join(filter(None, words)) or "nuclear"
