"""Plots of how the run went: its ladder, its history and its time."""

from itertools import groupby
from typing import Any

import numpy as np

from ptmpi.analysis.posterior import Posterior
from ptmpi.errors import InputError
from ptmpi.record import Milestone
from ptmpi.report.numbers import counted, duration
from ptmpi.report.plots.canvas import PALETTE
from ptmpi.report.plots.layout import WIDTH, Figure, Margins, grid
from ptmpi.report.sections import time_shares

SHADED_PHASES = {"anneal": ("tempered SMC", "#fbe3c3"), "warm-up": ("warm-up", "#e6e6e6")}
MOST_TICKS = 5
LINE: dict[str, Any] = {"marker": "o", "ms": 3, "linewidth": 1, "color": PALETTE[0]}


def ladder(result: Posterior) -> Figure:
    """Each rung's beta, and the swap rate between neighbours."""
    outcome = result.record.outcome
    if not outcome.betas:
        raise InputError("There is no ladder to plot yet")
    figure, ((left, right),) = grid(1, 2, (WIDTH, 2.9), Margins())
    betas = np.array(outcome.betas)
    draw_line(left, np.flatnonzero(betas > 0), betas[betas > 0], "log")
    prior = ", the last at beta = 0" if betas[-1] == 0 else ""
    set_title(left, f"{counted(len(betas), 'temperature')}{prior}")
    left.set_ylabel("beta = 1/T")
    right.bar(np.arange(len(outcome.swap_rates)) + 0.5, outcome.swap_rates, color=PALETTE[0])
    right.set(ylabel="swap rate", ylim=(0, 1))
    set_title(right, f"Swaps between neighbours: {counted(outcome.round_trips, 'round trip')}")
    for axis in (left, right):
        axis.set(xlabel="rung, from cold to hot", xlim=(-0.5, len(betas) - 0.5))
        axis.locator_params(axis="x", integer=True)
    return figure


def history(result: Posterior) -> Figure:
    """Progress by evaluations, the dynamic temperature, and the latest reweighting's passes."""
    outcome = result.record.outcome
    rounds = outcome.history
    if not rounds:
        raise InputError("There is no history to plot yet")
    likelihood = np.array([each.mean_log_likelihood for each in rounds])
    top = likelihood[np.isfinite(likelihood)].max(initial=-np.inf)
    panels = [
        ("Beta of the coldest rung", [each.beta or np.nan for each in rounds], "log"),
        ("Mean log-likelihood, less its highest", likelihood - top, "symlog"),
        ("Acceptance rate", [each.acceptance for each in rounds], "linear"),
        ("Effective sample size", [each.ess for each in rounds], "linear"),
    ]
    if any(each.boost != 1 for each in rounds):
        panels.append(("Dynamic temperature (1: none)", [each.boost for each in rounds], "linear"))
    figure, axes = grid(2, 3, (WIDTH, 5.0), Margins(top=0.65))
    for axis, (title, values, scale) in zip(axes.flat, panels, strict=False):
        draw_line(axis, [each.evaluations for each in rounds], values, scale)
        axis.set_xlabel("evaluations")
        axis.xaxis.set_major_formatter("{x:,.0f}")
        axis.locator_params(axis="x", nbins=3)
        phases = shade_phases(axis, rounds)
        set_title(axis, title)
    axes[0, 2].set_ylim(0, 1)
    axes[1, 0].set_ylim(0, 1.05 * max(1, *(each.ess for each in rounds)))
    recursion, *unused = axes.flat[len(panels) :]
    draw_recursion(recursion, outcome.recursion)
    for axis in unused:
        axis.remove()
    figure.legend(phases.values(), phases, loc="upper center", ncols=2, frameon=False)
    return figure


def shade_phases(axis: Any, rounds: tuple[Milestone, ...]) -> dict[str, Any]:
    start = 0
    spans: dict[str, Any] = {}
    for phase, group in groupby(rounds, lambda each: each.phase):
        end = list(group)[-1].evaluations
        if phase in SHADED_PHASES:
            label, colour = SHADED_PHASES[phase]
            spans[label] = axis.axvspan(start, end, color=colour, linewidth=0)
        start = end
    return spans


def draw_recursion(axis: Any, changes: tuple[float, ...]) -> None:
    set_title(axis, "Reweighting: change in each pass")
    positive = {number: change for number, change in enumerate(changes, start=1) if change > 0}
    if not positive:
        axis.text(0.5, 0.5, "no change" if changes else "not run", ha="center", va="center")
        axis.set(xticks=[], yticks=[])
        return
    draw_line(axis, list(positive), list(positive.values()), "log")
    axis.set_xlabel("pass")
    axis.locator_params(axis="x", integer=True, nbins=4)


def time_spent(result: Posterior) -> Figure:
    """Each activity's share of the time, summed over ranks."""
    effort = result.record.outcome.effort
    shares = time_shares(effort)
    if not shares:
        raise InputError("No time has been measured yet")
    figure, ((axis,),) = grid(1, 1, (WIDTH, 1.7), Margins(left=0.9, bottom=0.05, top=0.05))
    bars = axis.barh(list(shares), list(shares.values()), color=PALETTE[0])
    labels = [f"{share:.0%}, {duration(getattr(effort, name))}" for name, share in shares.items()]
    axis.bar_label(bars, labels, padding=4, fontsize=9)
    axis.set(xlim=(0, 1.2), xticks=[])
    axis.tick_params(labelsize=9)
    axis.spines["bottom"].set_visible(False)
    axis.invert_yaxis()
    return figure


def set_title(axis: Any, title: str) -> None:
    axis.set_title(title, fontsize=9, loc="left", y=1)


def draw_line(axis: Any, x: Any, y: Any, scale: str) -> None:
    """With few and plain ticks: powers set as mathematics would double the time."""
    axis.set_yscale(scale)
    axis.plot(x, y, **LINE)
    axis.minorticks_off()
    axis.yaxis.set_major_formatter("{x:g}")
    if scale == "linear":
        axis.locator_params(axis="y", nbins=MOST_TICKS)
    else:
        axis.locator_params(axis="y", numticks=MOST_TICKS)
    if scale == "log":  # down to a power of ten, so that there is a tick
        axis.set_ylim(bottom=10 ** np.floor(np.log10(axis.get_ylim()[0])))
