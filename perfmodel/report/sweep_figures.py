"""Pictures of a sweep: a heat map of two knobs, and scaling along one."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..digits import rounded
from ..errors import Error, one_of
from ..explore.results import knob_columns
from .style import COLOURS, GREY, MARKERS, new_figure, plain_ticks, shortened, styled

SCALING_KNOBS = ("cores", "core.count", "shape", "shapes")
_MOST_LABELLED = 14
_MOST_LINES = 12


def varied_knobs(table: pd.DataFrame) -> list[str]:
    """Return the knobs that take several values, the one with most first."""
    counts = {name: table[name].astype(str).nunique() for name in knob_columns(table)}
    return sorted((name for name in counts if counts[name] > 1), key=lambda name: -counts[name])


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) and value < 1e6 else shortened(str(value), 24)


def _times(table: pd.DataFrame) -> pd.Series:
    return table["time_us"].where(table["status"] == "ok")


@styled
def heatmap(table: pd.DataFrame, x: str | None = None, y: str | None = None) -> Figure:
    """Colour each pair of values by its best time over the other knobs."""
    spare = [name for name in varied_knobs(table) if name not in (x, y)]
    if len(spare) < [x, y].count(None):
        raise Error("a heat map needs a sweep over two knobs. For one, plot its scaling.")
    x = one_of("swept knob", x or spare.pop(0), knob_columns(table))
    y = one_of("swept knob", y or spare.pop(0), knob_columns(table))
    across, down = table[x].map(_text), table[y].map(_text)
    columns, rows = list(dict.fromkeys(across)), list(dict.fromkeys(down))
    times = (
        _times(table)
        .groupby([down, across])
        .min()
        .unstack()
        .reindex(index=rows, columns=columns)
        .to_numpy(float)
    )
    statuses = table["status"].groupby([down, across]).first()
    figure = new_figure(min(3 + 0.75 * len(columns), 12), min(1.4 + 0.45 * len(rows), 9))
    axes = figure.subplots()
    finite = times[np.isfinite(times)]
    norm = LogNorm(finite.min(), finite.max() * 1.001) if finite.size else LogNorm(1, 2)
    image = axes.imshow(times, cmap="cividis_r", norm=norm, aspect="auto")
    is_labelled = max(times.shape) <= _MOST_LABELLED
    for row, column in itertools.product(range(len(rows)), range(len(columns))):
        time_us = times[row, column]
        if np.isnan(time_us):
            axes.add_patch(
                Rectangle(
                    (column - 0.5, row - 0.5),
                    1,
                    1,
                    fill=False,
                    hatch="///",
                    edgecolor="#cccccc",
                    linewidth=0,
                )
            )
            text, colour = statuses.get((rows[row], columns[column]), "not run"), GREY
        else:
            text, colour = rounded(time_us), "white" if norm(time_us) > 0.5 else "black"
        if is_labelled:
            weight = "bold" if finite.size and time_us == finite.min() else "normal"
            axes.text(
                column, row, text, ha="center", va="center", size=8, color=colour, weight=weight
            )
    for axis, names in ((axes.xaxis, columns), (axes.yaxis, rows)):
        step = math.ceil(len(names) / _MOST_LABELLED)
        is_long = axis is axes.xaxis and max(map(len, names)) > 7
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_long else {}
        axis.set_ticks(range(0, len(names), step), names[::step], **slant)
    axes.set(xlabel=x, ylabel=y)
    best_over = f", best over {', '.join(spare)}" if spare else ""
    axes.set_title(shortened(f"{table['kernel'].iloc[0]}: time in us{best_over}", 70), loc="left")
    bar = figure.colorbar(image, ax=axes, label="us")
    bar.set_ticks(list(np.geomspace(norm.vmin or 1, norm.vmax or 2, 4)))
    plain_ticks(bar.ax.yaxis)
    return figure


@styled
def scaling(table: pd.DataFrame, x: str | None = None) -> Figure:
    """Plot time against cores, size or another knob, with a line for each setting of the rest."""
    varied = varied_knobs(table)
    if not varied:
        raise Error("a scaling plot needs a sweep over at least one knob.")
    x = one_of(
        "swept knob",
        x or next((name for name in varied if name in SCALING_KNOBS), varied[0]),
        varied,
    )
    runs = table[_times(table).notna()]
    if runs.empty:
        raise Error(
            "no run in this table finished, so there is nothing to plot. See its reason column."
        )
    others = [name for name in varied if name != x]
    is_size = x in ("shape", "shapes")
    positions = runs[x].map(_elements) if is_size else runs[x]
    is_numeric = pd.api.types.is_numeric_dtype(positions) and (positions > 0).all()
    names = (
        runs[others]
        .map(_text)
        .apply(lambda row: ", ".join(f"{name}={row[name]}" for name in others), axis=1)
        if others
        else pd.Series("", runs.index)
    )
    if names.nunique() > _MOST_LINES:
        names = pd.Series(f"best over {', '.join(others)}", runs.index)
    figure = new_figure(10, 3.8)
    axes = figure.subplots()
    styles = zip(itertools.cycle(COLOURS[:6]), itertools.cycle(MARKERS), strict=False)
    for (name, times), (colour, marker) in zip(
        runs["time_us"].groupby(names, sort=False), styles, strict=False
    ):
        best = times.groupby(
            positions if is_numeric else runs[x].map(_text), sort=bool(is_numeric)
        ).min()
        axes.plot(
            best.index,
            best.to_numpy(),
            marker=marker,
            markersize=4,
            color=colour,
            linestyle="-" if is_numeric else "",
            label=shortened(str(name), 60),
        )
    if is_numeric:
        axes.set_xscale("log", base=10 if is_size else 2)
        plain_ticks(axes.xaxis)
    if runs["time_us"].max() > 10 * runs["time_us"].min():
        axes.set_yscale("log")
        plain_ticks(axes.yaxis)
    else:
        axes.set_ylim(bottom=0, top=runs["time_us"].max() * 1.08)
    axes.set(xlabel="elements" if is_size else x, ylabel="time (us)")
    axes.set_title(
        shortened(f"{runs['kernel'].iloc[0]}: time against {'size' if is_size else x}", 70),
        loc="left",
    )
    if others:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7.5)
    return figure


def _elements(label: Any) -> int:
    """Return the size of the largest tensor that a label such as ``64x8 [8]`` names."""
    shapes = (word.strip("[]") or "1" for word in str(label).replace(", ", "x").split())
    return max(math.prod(int(float(size)) for size in shape.split("x")) for shape in shapes)
