"""Figures of a profile beside the model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..digits import duration, percent
from .style import BLUE, GREY, ORANGE, Mark, new_figure, plain_ticks, shortened, styled

_MOST_TYPES = 20
_BAND = 1.15
_LARGEST_MARK = 500


@styled
def time_by_type(types: pd.DataFrame) -> Figure:
    """Draw `Comparison.types`: the board's time, and under it the model's or the bound."""
    shown = types.head(_MOST_TYPES)
    figure = new_figure(10, 1.2 + 0.3 * len(shown))
    axes, places = figure.subplots(), np.arange(len(shown))
    unit, scale = ("ms", 1000) if shown["time_us"].max() >= 1e4 else ("us", 1)
    hollow: dict[str, Any] = {"facecolor": "none", "edgecolor": ORANGE, "hatch": "////"}
    for column, offset, label, look in (
        ("time_us", -0.2, "board", {"color": GREY}),
        ("predicted_us", 0.2, "model", {"color": BLUE}),
        ("bound_us", 0.2, "only a lower bound", hollow),
    ):
        if (known := shown[column].notna()).any():
            axes.barh(
                places[known] + offset, shown[column][known] / scale, 0.4, label=label, **look
            )
    ends = shown[["time_us", "predicted_us", "bound_us"]].max(axis=1) / scale
    for place, (end, row) in enumerate(zip(ends, shown.to_dict("records"), strict=True)):
        text = f"  {percent(row['share'])} of the time"
        text += f", error {percent(row['error'])}" if row["basis"] == "simulated" else ""
        axes.text(end, place, text, va="center", size=8, color=GREY)
    axes.set_yticks(places, [shortened(name, 36) for name in shown["type"]])
    axes.set(xlabel=f"time of all calls ({unit})", ylim=(len(shown) - 0.4, -0.6))
    axes.set_xlim(0, 1.3 * ends.max())
    if len(rest := types.iloc[_MOST_TYPES:]):
        others = f"Not shown: {len(rest)} more, with {percent(rest['share'].sum())} of the time"
        axes.set_title(others, loc="right", size=8, color=GREY)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def board_against_model(cases: pd.DataFrame) -> Figure:
    """Draw each simulated case of `Comparison.operators`, with an area for its total time."""
    shown = cases[cases["predicted_us"].notna()].sort_values("total_us", ascending=False)
    figure = new_figure(6.5, 5.6)
    axes, times = figure.subplots(), shown[["time_us", "predicted_us"]].to_numpy()
    ends = np.array([times.min() / 1.5, times.max() * 1.5])
    band = f"within {percent(_BAND - 1)}"
    axes.fill_between(ends, ends / _BAND, ends * _BAND, color="#e4e4e4", linewidth=0, label=band)
    areas = 8 + _LARGEST_MARK * shown["total_us"] / shown["total_us"].max()
    on_vector_cores = shown["on_vector_cores"]
    for which, label, colour in (
        (on_vector_cores, "vector cores", BLUE),
        (~on_vector_cores, "cube or AI CPU", ORANGE),
    ):
        if which.any():
            board, model = times[which].T
            axes.scatter(board, model, areas[which], colour, alpha=0.55, linewidths=0)
            axes.scatter([], [], 30, colour, alpha=0.55, linewidths=0, label=label)
    for row in shown.to_dict("records"):
        name = f"{shortened(row['type'] + ' ' + row['inputs'], 300)}\n{row['calls']:,} calls of "
        name += f"{duration(row['time_us'])}, in the model {duration(row['predicted_us'])}"
        figure.marks.append(Mark(axes, row["time_us"], row["predicted_us"], name))
    corner: dict[str, Any] = {"transform": axes.transAxes, "color": GREY}
    axes.text(0.03, 0.96, "overestimates", va="top", **corner)
    axes.text(0.97, 0.04, "savings", ha="right", **corner)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.set(xlabel="board, one call (us)", ylabel="model, one call (us)")
    plain_ticks(axes.xaxis, axes.yaxis)
    figure.legend(loc="outside lower center", ncols=3, title="Area: the time of all calls")
    return figure
