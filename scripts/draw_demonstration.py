"""Sample the demonstration and redraw docs/demonstration.png. Needs the extra [report]."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import ptmpi
from ptmpi.examples.demonstration import ERROR, OBSERVED, TIMES, model, velocity
from ptmpi.report.plots.canvas import INK, mode_colour

NIGHTS = 11

result = ptmpi.sample(model, seed=1, ess=20_000, progress=False)
if not result.converged:
    raise SystemExit(result.summary())
panels = [["data", *(mode.number for mode in result.modes)]]
widths = [3] + [1] * len(result.modes)
figure, axes = plt.subplot_mosaic(
    panels, figsize=(8.6, 2.3), width_ratios=widths, layout="constrained"
)

start = max(TIMES, key=lambda first: np.sum((first <= TIMES) & (first + NIGHTS > TIMES)))
nights = np.linspace(-0.4, NIGHTS - 0.6, 600)
for mode in result.modes:
    colour, axis = mode_colour(mode.number), axes[mode.number]
    axes["data"].plot(nights, velocity(mode.best_point, start + nights), color=colour, lw=1.2)
    axis.hist(result.samples[result.mode_numbers == mode.number, 0], 30, color=colour)
    axis.set(xlabel="period (d)", yticks=[])
    axis.set_title(f"Mode {mode.number}: {mode.weight:.0%}", fontsize=10)
    axis.locator_params(axis="x", nbins=3)
    axis.spines["left"].set_visible(False)
axes["data"].errorbar(TIMES - start, OBSERVED, ERROR, fmt="o", ms=4, color=INK)
axes["data"].set(xlim=nights[[0, -1]], xlabel="night", ylabel="velocity (m/s)")
axes["data"].set_title("Two orbits fit the same nightly velocities", fontsize=10)
for axis in axes.values():
    axis.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parents[1] / "docs" / "demonstration.png", dpi=100)
