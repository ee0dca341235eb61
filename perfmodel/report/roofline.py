"""The roofline: each run against the HBM, L2, vector and cube roofs of its chip."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..digits import percent, rounded
from ..errors import Error
from ..explore.results import knob_columns
from ..explore.table import knob_text, require_runs, varied_knobs
from ..isa.dtypes import Array
from .numbering import number_points
from .style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    enough_ticks,
    new_figure,
    plain_ticks,
    shortened,
    styled,
)

CHIP_COLUMNS = ["chip", "hbm_peak_gb_s", "l2_peak_gb_s"]
"""Runs that agree in these share their sloping roofs, and so a panel."""
MOST_CHIPS = 6

_NEEDED = (
    *CHIP_COLUMNS,
    *("flops", "gflops", "peak_gflops", "roof", "percent_of_roof"),
    *("hbm_bytes", "hbm_gb_s", "l2_bytes", "l2_gb_s"),
)
_MOST_PANELS = 2 * MOST_CHIPS
_MOST_LISTED = 72
_ROWS_IN_A_COLUMN = 24
_LEVELS = (("hbm", "HBM", BLUE, "o"), ("l2", "L2", ORANGE, "s"))
_DASHES = ("-", "--", ":")


@styled
def draw_roofline(table: pd.DataFrame) -> Figure:
    """Draw a panel for each chip. Runs with no arithmetic get a panel of bandwidths instead."""
    runs = require_runs(table[table["time_us"].notna()])
    missing = [name for name in _NEEDED if name not in runs]
    if missing:
        raise Error(f"a roofline needs {', '.join(missing)}. Keep all the columns of the sweep.")
    runs = runs.assign(label=_labels(runs))
    panels = [
        (has_arithmetic, group)
        for _, chip in runs.groupby(CHIP_COLUMNS, sort=False)
        for has_arithmetic in (True, False)
        if len(group := chip[(chip["flops"] > 0) == has_arithmetic])
    ]
    if len(panels) > _MOST_PANELS:
        raise Error(f"the table has more than {MOST_CHIPS} different chips. Plot a part of it.")
    heights = [
        4.8 if has_arithmetic else 1.3 + 0.22 * min(len(group), _MOST_LISTED)
        for has_arithmetic, group in panels
    ]
    columns = max(_list_columns(group) if has_arithmetic else 1 for has_arithmetic, group in panels)
    figure = new_figure(8 + 2 * columns, sum(heights))
    parts = figure.subfigures(len(panels), 1, squeeze=False, height_ratios=heights)[:, 0]
    for part, (has_arithmetic, group) in zip(parts, panels, strict=True):
        (_roofline_panel if has_arithmetic else _bandwidth_panel)(part, group)
    return figure


def _labels(runs: pd.DataFrame) -> list[str]:
    """Name each run by what sets it apart from the others in its panel."""
    varied = varied_knobs(runs)
    knobs = [name for name in knob_columns(runs) if name in varied and name != "hw"]
    is_named = runs["kernel"].nunique() > 1 or not knobs
    labels = []
    for row in runs.to_dict("records"):
        settings = [f"{name}={knob_text(row[name])}" for name in knobs]
        labels.append(shortened(" ".join([row["kernel"], *settings] if is_named else settings), 52))
    return labels


def _share(run: Any) -> str:
    return f"{percent(run['percent_of_roof'] / 100)} of {run['roof']}"


def _list_columns(runs: pd.DataFrame) -> int:
    """Return the columns that the list of runs takes. One run needs none, and too many get none."""
    return math.ceil(len(runs) / _ROWS_IN_A_COLUMN) if 1 < len(runs) <= _MOST_LISTED else 0


def _roofline_panel(part: SubFigure, runs: pd.DataFrame) -> None:
    columns, first = _list_columns(runs), runs.iloc[0]
    widths = [3.15 if columns > 1 else 1.55] + [1] * columns
    axes, *lists = part.subplots(1, len(widths), squeeze=False, width_ratios=widths)[0]
    rates = runs["gflops"].to_numpy(float)
    intensities = {
        key: (runs["flops"] / runs[f"{key}_bytes"].replace(0, np.nan)).to_numpy(float)
        for key, *_ in _LEVELS
    }
    _draw_roofs(axes, runs, np.concatenate(list(intensities.values())))
    for key, name, colour, marker in _LEVELS:
        axes.scatter(
            intensities[key],
            rates,
            24,
            marker=marker,
            facecolors=colour if key == "hbm" else "none",
            edgecolors=colour,
            zorder=3,
            label=f"run, by {name} traffic",
        )
    # Below the axes, because slow runs lie in the only corner that the roofs leave free.
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, fontsize=8)
    title = f"Roofline of {first['chip']}"
    if len(runs) == 1:
        title += f": {first['label']}, at {_share(first)}"
    elif lists:
        by_hbm, by_l2 = (np.column_stack([each, rates]) for each in intensities.values())
        number_points(axes, np.where(np.isnan(by_hbm), by_l2, by_hbm), avoiding=by_l2)
        _list_runs(lists, runs)
    else:
        shares = runs["percent_of_roof"].to_numpy(float)
        dots = axes.scatter(
            intensities["hbm"], rates, 24, shares, cmap="cividis", vmin=0, vmax=100, zorder=4
        )
        part.colorbar(dots, ax=axes, label="percent of its roof")
    axes.set_title(title, loc="left")


def _draw_roofs(axes: Axes, runs: pd.DataFrame, intensities: Array) -> None:
    """Draw the roofs, on axes wide enough for their corners and for every run."""
    first, peaks = runs.iloc[0], sorted(set(runs["peak_gflops"]), reverse=True)
    spread = np.append(intensities, peaks[0] / first["hbm_peak_gb_s"])
    left, right = np.nanmin(spread) / 3, np.nanmax(spread) * 4
    for key, name, colour, _ in _LEVELS:
        bandwidth = first[f"{key}_peak_gb_s"]
        ends = np.array([left, peaks[0] / bandwidth])
        label = f"{name} roof, {rounded(bandwidth)} GB/s"
        axes.plot(ends, ends * bandwidth, color=colour, label=label)
    teraflops = [rounded(peak / 1000) for peak in peaks]
    of_cube = set(runs.loc[runs["cube_flops"] > 0, "peak_gflops"]) if "cube_flops" in runs else ()
    units = ["cube" if peak in of_cube else "vector" for peak in peaks]
    labels = [f"{unit} roof, {each} TFLOP/s" for unit, each in zip(units, teraflops, strict=True)]
    if len(peaks) > len(_DASHES):
        labels = [
            f"{' and '.join(sorted(set(units)))} roofs, {teraflops[-1]} to {teraflops[0]} TFLOP/s"
        ]
    for (peak, label), dashes in zip(
        itertools.zip_longest(peaks, labels), itertools.cycle(_DASHES), strict=False
    ):
        axes.plot(
            [peak / first["l2_peak_gb_s"], right], [peak, peak], dashes, color=RED, label=label
        )
    lowest = min(runs["gflops"].min(), left * first["hbm_peak_gb_s"])
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(lowest / 1.5, peaks[0] * 2))
    axes.set(xlabel="operations per byte of simulated traffic", ylabel="GFLOP/s")
    for axis in (axes.xaxis, axes.yaxis):
        enough_ticks(axis)
        plain_ticks(axis)


def _list_runs(columns: list[Axes], runs: pd.DataFrame) -> None:
    for axes in columns:
        axes.set_axis_off()
    for number, run in enumerate(runs.to_dict("records")):
        column, line = divmod(number, _ROWS_IN_A_COLUMN)
        axes, height = columns[column], 1 - line / _ROWS_IN_A_COLUMN
        text = (
            f"{number + 1:>2} {run['percent_of_roof']:>3.0f} % of {run['roof']:<6} {run['label']}"
        )
        axes.text(0, height, text, va="top", size=7, family="monospace", transform=axes.transAxes)


def _bandwidth_panel(part: SubFigure, runs: pd.DataFrame) -> None:
    axes, first, total = part.subplots(), runs.iloc[0], len(runs)
    runs = runs.nlargest(_MOST_LISTED, "percent_of_roof") if total > _MOST_LISTED else runs
    places = np.arange(len(runs))
    for offset, (key, name, colour, _) in zip((-0.2, 0.2), _LEVELS, strict=True):
        peak = first[f"{key}_peak_gb_s"]
        axes.barh(
            places + offset,
            runs[f"{key}_gb_s"],
            0.4,
            color=colour,
            label=f"{name}, peak {rounded(peak)} GB/s",
        )
        axes.axvline(peak, color=colour, linestyle="--")
    names = [f"{run['label']} ({_share(run)})" for run in runs.to_dict("records")]
    axes.set_yticks(places, names, size=7.5, color=GREY)
    axes.set(xlabel="GB/s achieved", ylim=(len(runs) - 0.4, -0.6))
    some = f": the best {len(runs)} of {total}" if total > len(runs) else ""
    axes.set_title(f"Runs with no arithmetic on {first['chip']}{some}", loc="left")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7.5)
