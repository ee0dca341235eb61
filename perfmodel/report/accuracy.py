"""Predicted against measured."""

from __future__ import annotations

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..digits import counted, duration
from .style import COLOURS, GREY, MARKERS, new_figure, plain_ticks, styled

_BAND = 1.1
_LONGEST_US = 2e4
"""The few longer timings would squeeze the rest of their panel into a corner."""
_PANELS_ACROSS = 4
_TITLE_WIDTH = 36


@styled
def predicted_against_measured(rows: pd.DataFrame) -> Figure:
    """Draw a panel for each suite of the table that `validate` makes."""
    shown = rows[rows["predicted_us"].notna()]
    suites, chips = list(dict.fromkeys(shown["suite"])), sorted(set(shown["chip"]))
    across = min(len(suites), _PANELS_ACROSS) or 1
    down = math.ceil(len(suites) / across) or 1
    figure = new_figure(max(3.1 * across, 6), 3.1 * down + 0.5)
    panels = figure.subplots(down, across, squeeze=False).reshape(-1)
    for axes, suite in zip(panels, suites, strict=False):
        _panel(axes, shown[shown["suite"] == suite], chips)
        axes.set_title(textwrap.fill(suite, _TITLE_WIDTH), loc="left", size=8.5)
    for axes in panels[len(suites) :]:
        axes.set_axis_off()
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        title="the grey band is 10 % either way",
    )
    return figure


def _panel(axes: Axes, rows: pd.DataFrame, chips: list[str]) -> None:
    label = "measured (us)"
    is_long = rows["measured_us"] > _LONGEST_US
    if is_long.any() and not is_long.all():
        label += f"\nnot shown: {counted(is_long.sum(), 'timing')} above {duration(_LONGEST_US)}"
        rows = rows[~is_long]
    times = rows[["measured_us", "predicted_us"]].to_numpy()
    ends = np.array([times.min() / 1.5, times.max() * 1.5])
    axes.fill_between(ends, ends / _BAND, ends * _BAND, color="#dddddd", linewidth=0)
    axes.plot(ends, ends, color=GREY, linewidth=0.6)
    for number, chip in enumerate(chips):
        # When the colours come round again, each gets another marker.
        turn, place = divmod(number, len(COLOURS))
        colour, marker = COLOURS[place], MARKERS[(place + turn) % len(MARKERS)]
        points = rows[rows["chip"] == chip]
        axes.scatter(
            points["measured_us"],
            points["predicted_us"],
            14,
            marker=marker,
            facecolors="none",
            edgecolors=colour,
            linewidths=0.8,
            label=chip,
        )
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.set(xlabel=label, ylabel="predicted (us)")
    plain_ticks(axes.xaxis, axes.yaxis)
