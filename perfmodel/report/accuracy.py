"""Predicted against measured."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .style import COLOURS, GREY, MARKERS, new_figure, plain_ticks, styled

_BAND = 1.1
_LONGEST_US = 2e4


@styled
def predicted_against_measured(rows: pd.DataFrame) -> Figure:
    """Draw a panel for each suite of the table that `validate` makes."""
    shown = rows[rows["predicted_us"].notna()]
    suites = list(dict.fromkeys(shown["suite"]))
    across = min(len(suites), 4) or 1
    down = -(-len(suites) // across) or 1
    figure = new_figure(max(3.1 * across, 6), 3.1 * down + 0.5)
    panels = figure.subplots(down, across, squeeze=False).reshape(-1)
    chips, keys = sorted(set(shown["chip"])), {}
    for axes in panels[len(suites) :]:
        axes.set_axis_off()
    for axes, suite in zip(panels, suites, strict=False):
        own = shown[shown["suite"] == suite]
        longer = int((own["measured_us"] > _LONGEST_US).sum())
        own = own[own["measured_us"] <= _LONGEST_US] if longer < len(own) else own
        times = own[["measured_us", "predicted_us"]].to_numpy()
        ends = np.array([times.min() / 1.5, times.max() * 1.5])
        axes.fill_between(ends, ends / _BAND, ends * _BAND, color="#dddddd", linewidth=0)
        axes.plot(ends, ends, color=GREY, linewidth=0.6)
        for chip, colour, marker in zip(chips, COLOURS, MARKERS, strict=False):
            points = own[own["chip"] == chip]
            keys[chip] = axes.scatter(
                points["measured_us"],
                points["predicted_us"],
                14,
                marker=marker,
                facecolors="none",
                edgecolors=colour,
                linewidths=0.8,
            )
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, ylabel="predicted (us)")
        axes.set_xlabel(
            f"measured (us); {longer} longer rows left out" if longer else "measured (us)"
        )
        axes.set_title(suite, loc="left", size=8.5)
        plain_ticks(axes.xaxis, axes.yaxis)
    figure.legend(
        list(keys.values()),
        list(keys),
        loc="outside lower center",
        ncols=6,
        title="the grey band is 10 % either way",
    )
    return figure
