"""Pictures of a sweep: a heat map of two knobs, and scaling along one."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..digits import rounded
from ..errors import Error, one_of
from ..explore.results import knob_columns
from ..explore.table import knob_text, require_runs, setting_text, varied_knobs
from .style import (
    COLOURS,
    GREY,
    MARKERS,
    YELLOW,
    caption,
    enough_ticks,
    new_figure,
    plain_ticks,
    shortened,
    styled,
)
from .subject import subject_of

SCALING_KNOBS = ("cores", "core.count", "shape", "shapes")
_MOST_LABELLED = 14
_MOST_LINES = 12
_LINE_COLOURS = [each for each in COLOURS if each != YELLOW]


@styled
def heatmap(table: pd.DataFrame, x: str | None = None, y: str | None = None) -> Figure:
    """Colour each pair of values by its best time over the other knobs."""
    spare = [name for name in varied_knobs(table) if name not in (x, y)]
    if len(spare) < [x, y].count(None) or (x and x == y):
        raise Error("a heat map needs a sweep over two knobs. For one, plot its scaling.")
    x = one_of("swept knob", x or spare.pop(0), knob_columns(table))
    y = one_of("swept knob", y or spare.pop(0), knob_columns(table))
    across, down = table[x].map(knob_text), table[y].map(knob_text)
    columns, rows = list(across.unique()), list(down.unique())
    best = table["time_us"].where(table["status"] == "ok").groupby([down, across]).min()
    times = best.unstack().reindex(index=rows, columns=columns).to_numpy(float)
    statuses = table["status"].groupby([down, across]).first()
    figure = new_figure(min(3 + 0.75 * len(columns), 12), min(1.8 + 0.45 * len(rows), 9))
    caption(figure, subject_of(table))
    axes = figure.subplots()
    least, most = (best.min(), best.max()) if best.notna().any() else (1, 2)
    norm = LogNorm(least, most * 1.001)  # a range, even if all the times are equal
    image = axes.imshow(times, cmap="cividis_r", norm=norm, aspect="auto")
    for (row, column), time_us in np.ndenumerate(times):
        if np.isnan(time_us):
            _hatch(axes, column, row)
            text, colour = statuses.get((rows[row], columns[column]), "not run"), GREY
        else:
            text, colour = rounded(time_us), "white" if norm(time_us) > 0.5 else "black"
        if max(times.shape) <= _MOST_LABELLED:
            weight = "bold" if time_us == least else "normal"
            axes.text(
                column, row, text, ha="center", va="center", size=8, color=colour, weight=weight
            )
    name_ticks(axes.xaxis, columns)
    name_ticks(axes.yaxis, rows)
    axes.set(xlabel=x, ylabel=y)
    best_over = f", best over {', '.join(spare)}" if spare else ""
    axes.set_title(shortened(f"Time in us{best_over}", 70), loc="left")
    bar = figure.colorbar(image, ax=axes, label="us", ticks=np.geomspace(least, most, 4))
    bar.minorticks_off()
    plain_ticks(bar.ax.yaxis)
    return figure


def _hatch(axes: Axes, column: int, row: int) -> None:
    corner = column - 0.5, row - 0.5
    axes.add_patch(
        Rectangle(corner, 1, 1, fill=False, hatch="///", edgecolor="#cccccc", linewidth=0)
    )


def name_ticks(axis: Axis, names: list[str], most: int = _MOST_LABELLED, letters: int = 24) -> None:
    """Label positions 0, 1, ... with as many of their names as fit."""
    step = math.ceil(len(names) / most)
    is_crowded = isinstance(axis, XAxis) and max(map(len, names)) > 7
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    labels = [shortened(name, letters) for name in names[::step]]
    axis.set_ticks(range(0, len(names), step), labels, **(slant if is_crowded else {}))


@styled
def scaling(table: pd.DataFrame, x: str | None = None) -> Figure:
    """Plot time against cores, size or another knob, with a line for each setting of the rest."""
    varied = varied_knobs(table)
    if not varied:
        raise Error("a scaling plot needs a sweep over at least one knob.")
    usual = next((name for name in varied if name in SCALING_KNOBS), varied[0])
    x = one_of("swept knob", x or usual, varied)
    runs = require_runs(table[table["status"] == "ok"]).reset_index(drop=True)
    others = [name for name in varied if name != x]
    figure = new_figure(10, 4)
    caption(figure, subject_of(runs))
    axes = figure.subplots()
    is_size = x in ("shape", "shapes")
    positions = runs[x].map(_elements) if is_size else runs[x]
    is_numeric = positions.dtype.kind in "iuf" and (positions > 0).all()
    if is_numeric:
        axes.set_xscale("log", base=10 if is_size else 2)
        plain_ticks(axes.xaxis)
    else:
        codes, names = pd.factorize(runs[x].map(knob_text))
        positions = pd.Series(codes)
        name_ticks(axes.xaxis, list(names))
        axes.set_xlim(-0.5, len(names) - 0.5)
    lines = runs["time_us"].groupby(_line_names(runs, others), sort=False)
    for (name, times), colour, marker in zip(
        lines, itertools.cycle(_LINE_COLOURS), itertools.cycle(MARKERS), strict=False
    ):
        best = times.groupby(positions).min()
        axes.plot(
            best.index,
            best.to_numpy(),
            marker=marker,
            markersize=4,
            color=colour,
            linestyle="-" if is_numeric else "",
            label=shortened(str(name), 60),
        )
    _scale_times(axes, runs["time_us"])
    axes.set(xlabel="elements" if is_size and is_numeric else x, ylabel="time (us)")
    title = f"Time against {'size' if is_size else x}"
    axes.set_title(shortened(title, 70), loc="left")
    if others:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7.5)
    return figure


def _line_names(runs: pd.DataFrame, knobs: list[str]) -> pd.Series:
    """Name the line of each run by its `knobs`, or put all on one line if there are too many."""
    names = pd.Series([setting_text(run, knobs) for run in runs.to_dict("records")], runs.index)
    if names.nunique() > _MOST_LINES:
        return pd.Series(f"best over {', '.join(knobs)}", runs.index)
    return names


def _scale_times(axes: Axes, times: pd.Series) -> None:
    if times.max() > 10 * times.min():
        axes.set_yscale("log")
        enough_ticks(axes.yaxis)
        plain_ticks(axes.yaxis)
    else:
        axes.set_ylim(bottom=0, top=times.max() * 1.08)


def _elements(label: Any) -> int:
    """Return the size of the largest tensor that a label such as ``64x8 [8]`` names."""
    shapes = (word.strip("[]") or "1" for word in str(label).replace(", ", "x").split())
    return max(math.prod(int(float(size)) for size in shape.split("x")) for shape in shapes)
